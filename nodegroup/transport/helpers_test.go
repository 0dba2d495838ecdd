package transport

import (
	"context"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// cloudURL is only ever given to an in-memory cloud.
const cloudURL = "https://cloud.invalid/pools?filter=private-query"

var unlimited = Limits{Rate: math.Inf(1)}

type answer func(*http.Request) (*http.Response, error)

// cloud is an in-memory RoundTripper that records when requests arrive.
type cloud struct {
	answer answer
	start  time.Time

	mu       sync.Mutex
	arrivals []time.Duration
}

func (c *cloud) RoundTrip(req *http.Request) (*http.Response, error) {
	c.mu.Lock()
	c.arrivals = append(c.arrivals, time.Since(c.start))
	c.mu.Unlock()
	return c.answer(req)
}

func (c *cloud) times() []time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.arrivals)
}

func (c *cloud) count() int { return len(c.times()) }

func newClient(t *testing.T, config Config, answer answer) (*Client, *cloud) {
	t.Helper()
	cloud := &cloud{answer: answer, start: time.Now()}
	config.HTTPClient = &http.Client{Transport: cloud}
	client, err := New(config)
	require.NoError(t, err)
	return client, cloud
}

// reply answers with a status, a body and pairs of header name and value.
func reply(status int, body string, header ...string) answer {
	return func(*http.Request) (*http.Response, error) {
		resp := &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body))}
		for pair := range slices.Chunk(header, 2) {
			resp.Header.Set(pair[0], pair[1])
		}
		return resp, nil
	}
}

func status(code int, header ...string) answer { return reply(code, "", header...) }

func stream(code int, body io.Reader) answer {
	return func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: code, Body: io.NopCloser(body)}, nil
	}
}

func broken(err error) answer {
	return func(*http.Request) (*http.Response, error) { return nil, err }
}

func hang(req *http.Request) (*http.Response, error) {
	<-req.Context().Done()
	return nil, req.Context().Err()
}

func after(latency time.Duration, next answer) answer {
	return func(req *http.Request) (*http.Response, error) {
		time.Sleep(latency)
		return next(req)
	}
}

// script gives the answers in turn, and then repeats the last.
func script(answers ...answer) answer {
	var mu sync.Mutex
	return func(req *http.Request) (*http.Response, error) {
		mu.Lock()
		next := answers[0]
		if len(answers) > 1 {
			answers = answers[1:]
		}
		mu.Unlock()
		return next(req)
	}
}

func request(ctx context.Context, replay Replay) *http.Request {
	method, body := http.MethodPatch, `{"size":5}`
	if replay == Read {
		method, body = http.MethodGet, ""
	}
	req, _ := http.NewRequestWithContext(WithOp(ctx, "test op", replay), method, cloudURL, strings.NewReader(body))
	return req
}

func do(ctx context.Context, client *Client, replay Replay) error {
	resp, err := client.Do(request(ctx, replay))
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

func failureOf(t *testing.T, err error) *Error {
	t.Helper()
	var failure *Error
	require.ErrorAs(t, err, &failure)
	return failure
}

func within(t *testing.T, timeout time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	t.Cleanup(cancel)
	return ctx
}

// bubble runs a subtest on synctest's clock, where a sleep takes no real time.
func bubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func parallel(callers int, work func()) {
	var wg sync.WaitGroup
	for range callers {
		wg.Go(work)
	}
	wg.Wait()
}
