package transport

import (
	"encoding/binary"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These tests are about net/http's own behaviour, so they use it over loopback.

func loopbackClient(t *testing.T, base *http.Transport, config Config) *Client {
	t.Cleanup(base.CloseIdleConnections)
	config.HTTPClient = &http.Client{Transport: base}
	config.Retry.MinWait = time.Nanosecond
	client, err := New(config)
	require.NoError(t, err)
	return client
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func newRequest(t *testing.T, method, url, body string) *http.Request {
	req, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	require.NoError(t, err)
	return req
}

func TestARedirectIsNotFollowedEvenInsideAnHTTPClient(t *testing.T) {
	var requests atomic.Int64
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		http.Redirect(w, r, "/elsewhere", http.StatusFound)
	})
	outer := &http.Client{Transport: loopbackClient(t, &http.Transport{}, Config{})}
	_, err := outer.Do(newRequest(t, "DELETE", url, ""))
	assert.Equal(t, 302, failureOf(t, err).Status)
	assert.EqualValues(t, 1, requests.Load())
}

func TestAReplyThatIsCutOffIsReadAgain(t *testing.T) {
	var requests atomic.Int64
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "5")
		_, _ = io.WriteString(w, "whole"[:min(3*requests.Add(1), 5)])
	})
	resp, err := loopbackClient(t, &http.Transport{}, Config{}).Do(newRequest(t, "GET", url, ""))
	require.NoError(t, err)
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	assert.Equal(t, "whole", string(body))
}

func TestAFailedCallKeepsItsConnection(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Request-Id", r.RemoteAddr)
		w.WriteHeader(http.StatusNotFound)
	})
	client := loopbackClient(t, &http.Transport{}, Config{})
	_, first := client.Do(newRequest(t, "GET", url, ""))
	_, next := client.Do(newRequest(t, "GET", url, ""))
	assert.Equal(t, failureOf(t, first).RequestID, failureOf(t, next).RequestID)
}

func TestAFailedHandshakeIsUnsent(t *testing.T) {
	untrusted := httptest.NewUnstartedServer(http.NotFoundHandler())
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	t.Cleanup(untrusted.Close)
	hangsUp := listen(t, func(net.Conn) {})

	for url, want := range map[string]int{untrusted.URL: 1, "https://" + hangsUp: 3} {
		attempts := 0
		client := loopbackClient(t, &http.Transport{}, Config{Retry: Policy{Attempts: 3}, Observe: func(a Attempt) { attempts = a.Number }})
		_, err := client.Do(newRequest(t, "POST", url, "{}"))
		assert.False(t, failureOf(t, err).MaybeApplied)
		assert.Equal(t, want > 1, failureOf(t, err).Retryable)
		assert.Equal(t, want, attempts)
	}
}

// dropsReusedConnection returns a client with an idle connection, on which the
// server will take one more request and hang up.
func dropsReusedConnection(t *testing.T, config Config) (*Client, string, *atomic.Int64) {
	var requests atomic.Int64
	url := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/warm" && requests.Add(1) == 1 {
			panic(http.ErrAbortHandler)
		}
	})
	client := loopbackClient(t, &http.Transport{}, config)
	_, err := client.Do(newRequest(t, "GET", url+"/warm", ""))
	require.NoError(t, err)
	return client, url, &requests
}

func TestHTTP1DoesNotResendAWrite(t *testing.T) {
	for _, body := range []string{"", "{}"} {
		client, url, requests := dropsReusedConnection(t, Config{})
		req := newRequest(t, "POST", url, body)
		req.Header.Set("Idempotency-Key", "1")
		_, err := client.Do(req)
		assert.True(t, failureOf(t, err).MaybeApplied)
		assert.EqualValues(t, 1, requests.Load())
	}
}

func TestAReadThatHTTP1ResendsIsCharged(t *testing.T) {
	client, url, requests := dropsReusedConnection(t, Config{Limits: Limits{Rate: 0.001, Burst: 3}})
	_, err := client.Do(newRequest(t, "GET", url, ""))
	require.NoError(t, err)
	_, err = client.Do(newRequest(t, "GET", url, ""))
	assert.ErrorIs(t, err, errNoTurn)
	assert.EqualValues(t, 2, requests.Load())
}

func TestHTTP2DoesNotResendAWrite(t *testing.T) {
	for _, body := range []string{"", "{}"} {
		var requests atomic.Int64
		address := listen(t, func(conn net.Conn) { resetEveryStream(conn, &requests) })
		base := &http.Transport{Protocols: new(http.Protocols)}
		base.Protocols.SetUnencryptedHTTP2(true)
		_, err := loopbackClient(t, base, Config{}).Do(newRequest(t, "DELETE", "http://"+address, body))
		assert.True(t, failureOf(t, err).MaybeApplied)
		assert.EqualValues(t, 1, requests.Load())
	}
}

// resetEveryStream speaks just enough HTTP/2 to answer with PROTOCOL_ERROR.
func resetEveryStream(conn net.Conn, requests *atomic.Int64) {
	const prefaceSize, headers, reset, settings, protocolError = 24, 1, 3, 4, 1
	_, _ = io.CopyN(io.Discard, conn, prefaceSize)
	_, _ = conn.Write([]byte{0, 0, 0, settings, 0, 0, 0, 0, 0})
	for {
		var frame [9]byte
		if _, err := io.ReadFull(conn, frame[:]); err != nil {
			return
		}
		_, _ = io.CopyN(io.Discard, conn, int64(binary.BigEndian.Uint32(frame[:])>>8))
		if frame[3] == headers {
			requests.Add(1)
			_, _ = conn.Write([]byte{0, 0, 4, reset, 0, frame[5], frame[6], frame[7], frame[8], 0, 0, 0, protocolError})
		}
	}
}

func listen(t *testing.T, handle func(net.Conn)) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return listener.Addr().String()
}
