package sim

import (
	"context"
	"io"
	"maps"
	"net/http"
	"testing/iotest"
)

// URL is where a cloud seems to be when it is reached through [Wire.HTTPClient].
const URL = "http://127.0.0.1:1"

// maxBody is far above any request of a driver.
const maxBody = 8 << 20

// ServeHTTP serves the cloud on a real listener.
func (w *Wire) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBody))
	if err != nil {
		return
	}
	reply, _ := w.exchange(r.WithContext(context.WithoutCancel(r.Context())), body)
	if reply == nil {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(out.Header(), reply.Header())
	out.WriteHeader(reply.Code)
	// The server ends the connection itself if this falls short of Content-Length.
	_, _ = out.Write(reply.Body.Bytes())
}

// HTTPClient returns a client that reaches the cloud without a socket, whatever
// the URL, as testing/synctest needs.
func (w *Wire) HTTPClient() *http.Client { return &http.Client{Transport: direct{w}} }

// Drain waits for the requests of HTTPClient that are still on their way.
func (w *Wire) Drain() { w.serving.Wait() }

type direct struct{ wire *Wire }

func (d direct) RoundTrip(r *http.Request) (*http.Response, error) {
	var body []byte
	if r.Body != nil {
		defer r.Body.Close() //nolint:errcheck // It is in memory.
		var err error
		if body, err = io.ReadAll(r.Body); err != nil {
			return nil, err
		}
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	replies := make(chan *http.Response, 1)
	served := r.Clone(context.WithoutCancel(r.Context()))
	d.wire.serving.Go(func() {
		defer close(replies)
		reply, cut := d.wire.exchange(served, body)
		if reply == nil {
			return
		}
		var content io.Reader = reply.Body
		if cut {
			content = io.MultiReader(content, iotest.ErrReader(io.ErrUnexpectedEOF))
		}
		replies <- &http.Response{
			StatusCode: reply.Code, Status: http.StatusText(reply.Code), Header: reply.Header(),
			Body: io.NopCloser(content), ContentLength: -1, Request: r,
		}
	})
	select {
	case reply := <-replies:
		if reply == nil {
			return nil, io.EOF
		}
		return reply, nil
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
}
