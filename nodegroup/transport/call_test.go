package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var errDial = &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}

func TestRetryTable(t *testing.T) {
	type sends struct{ replayable, once int }
	always, ifReplayable, twice, never := sends{3, 3}, sends{3, 1}, sends{2, 2}, sends{1, 1}
	for _, tc := range []struct {
		name               string
		answer             answer
		sends              sends
		verdict            Verdict
		applied, retryable bool
	}{
		{"dial", broken(errDial), always, Ambiguous, false, true},
		{"429", status(429), always, Throttled, false, true},
		{"401", status(401), twice, Rejected, false, false},
		{"408", status(408), ifReplayable, Ambiguous, true, true},
		{"503", status(503), ifReplayable, Ambiguous, true, true},
		{"EOF", broken(io.EOF), ifReplayable, Ambiguous, true, true},
		{"reset", broken(&net.OpError{Op: "read", Err: syscall.ECONNRESET}), ifReplayable, Ambiguous, true, true},
		{"timeout", hang, ifReplayable, Ambiguous, true, true},
		{"cut off", stream(200, iotest.ErrReader(io.ErrUnexpectedEOF)), ifReplayable, Ambiguous, true, true},
		{"404", status(404), never, Final, false, false},
		{"501", status(501), never, Final, false, false},
		{"certificate", broken(&tls.CertificateVerificationError{Err: errors.New("expired")}), never, Final, false, false},
		{"redirect", status(302, "Location", "/elsewhere"), never, Ambiguous, true, false},
	} {
		for replay, want := range map[Replay]int{Read: tc.sends.replayable, Idempotent: tc.sends.replayable, Once: tc.sends.once, Overwrite: 1} {
			bubble(t, fmt.Sprintf("%s, replay %d", tc.name, replay), func(t *testing.T) {
				client, cloud := newClient(t, Config{Retry: Policy{Attempts: 3}}, tc.answer)
				resp, err := client.RoundTrip(request(t.Context(), replay))
				assert.Nil(t, resp)
				failure := failureOf(t, err)
				assert.Equal(t, want, cloud.count())
				assert.Equal(t, "test op", failure.Op)
				assert.Equal(t, tc.verdict, failure.Verdict)
				assert.Equal(t, tc.applied && replay != Read, failure.MaybeApplied)
				assert.Equal(t, tc.retryable || tc.verdict == Rejected && replay == Overwrite, failure.Retryable)
				assert.NotErrorIs(t, err, context.DeadlineExceeded)
			})
		}
	}
}

func TestUndeclaredRequestsAreReplayedOnlyIfTheyRead(t *testing.T) {
	for method, want := range map[string]int{"GET": 2, "HEAD": 2, "PUT": 1, "DELETE": 1, "POST": 1} {
		bubble(t, method, func(t *testing.T) {
			client, cloud := newClient(t, Config{Retry: Policy{Attempts: 2}}, status(500))
			req, err := http.NewRequest(method, cloudURL, nil)
			require.NoError(t, err)
			_, err = client.Do(req)
			assert.Equal(t, method, failureOf(t, err).Op)
			assert.Equal(t, want, cloud.count())
		})
	}
}

func TestAnEarlierAmbiguousAttemptIsRemembered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := newClient(t, Config{}, script(status(500), status(404, "X-Request-Id", "req-7")))
		err := do(t.Context(), client, Idempotent)
		assert.Equal(t, &Error{Op: "test op", Status: 404, Verdict: Final, MaybeApplied: true, RequestID: "req-7"}, err)
		assert.EqualError(t, err, "test op: HTTP 404 Not Found (may have been applied)")
	})
}

func TestDecodeOverrulesTheStatus(t *testing.T) {
	decode := func(r Reply) (Verdict, error) {
		return map[string]Verdict{"no stock": Final, "slow down": Throttled}[string(r.Body)], errors.New(string(r.Body))
	}
	for _, tc := range []struct {
		status, sends int
		body          string
		verdict       Verdict
	}{{503, 1, "no stock", Final}, {400, 2, "slow down", Throttled}, {503, 2, "other", Ambiguous}} {
		bubble(t, tc.body, func(t *testing.T) {
			client, cloud := newClient(t, Config{Decode: decode, Retry: Policy{Attempts: 2}}, reply(tc.status, tc.body))
			failure := failureOf(t, do(t.Context(), client, Read))
			assert.Equal(t, tc.verdict, failure.Verdict)
			assert.Equal(t, tc.status, failure.Status)
			assert.EqualError(t, failure.Err, tc.body)
			assert.Equal(t, tc.sends, cloud.count())
		})
	}
}

type delayError time.Duration

func (delayError) Error() string               { return "come back later" }
func (e delayError) RetryDelay() time.Duration { return time.Duration(e) }

func TestRetryAfter(t *testing.T) {
	for _, code := range []int{429, 500, 503} {
		bubble(t, fmt.Sprint("is honoured on ", code), func(t *testing.T) {
			client, cloud := newClient(t, Config{}, script(status(code, "Retry-After", "56.5"), status(200)))
			require.NoError(t, do(t.Context(), client, Read))
			assert.Equal(t, []time.Duration{0, 56500 * time.Millisecond}, cloud.times())
		})
	}
	bubble(t, "can come from the body", func(t *testing.T) {
		decode := func(Reply) (Verdict, error) { return ByStatus, fmt.Errorf("cloud: %w", delayError(7*time.Second)) }
		client, cloud := newClient(t, Config{Decode: decode}, script(status(429), status(200)))
		require.NoError(t, do(t.Context(), client, Once))
		assert.Equal(t, []time.Duration{0, 7 * time.Second}, cloud.times())
	})
	bubble(t, "of zero still backs off", func(t *testing.T) {
		client, cloud := newClient(t, Config{}, script(status(503, "Retry-After", "0"), status(200)))
		require.NoError(t, do(t.Context(), client, Read))
		assert.Positive(t, cloud.times()[1])
	})
	for name, policy := range map[string]Policy{"the cap": {MaxWait: time.Second}, "the deadline": {CallTimeout: time.Second}} {
		bubble(t, "beyond "+name+" fails at once", func(t *testing.T) {
			client, cloud := newClient(t, Config{Retry: policy}, status(503, "Retry-After", "30"))
			failure := failureOf(t, do(t.Context(), client, Read))
			assert.Equal(t, 30*time.Second, failure.RetryAfter)
			assert.Equal(t, 503, failure.Status)
			assert.Zero(t, time.Since(cloud.start))
		})
	}
}

func TestAnEndedContextKeepsTheLastFailure(t *testing.T) {
	errCloud := errors.New("maintenance")
	config := Config{Decode: func(Reply) (Verdict, error) { return ByStatus, errCloud }}
	slowLimit := config
	slowLimit.Limits = Limits{Rate: 0.1, Burst: 1}
	for name, tc := range map[string]struct {
		config Config
		answer answer
	}{
		"in the back-off": {config, status(503, "Retry-After", "10")},
		"in the limiter":  {slowLimit, status(503)},
		"on the wire":     {config, script(status(503), hang)},
	} {
		bubble(t, name, func(t *testing.T) {
			client, cloud := newClient(t, tc.config, tc.answer)
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(time.Second, cancel)
			err := do(ctx, client, Idempotent)
			assert.ErrorIs(t, err, context.Canceled)
			assert.ErrorIs(t, err, errCloud)
			assert.Equal(t, 503, failureOf(t, err).Status)
			assert.True(t, failureOf(t, err).MaybeApplied)
			assert.Equal(t, time.Second, time.Since(cloud.start))
		})
	}
}

func TestNothingIsSentForACallerThatGaveUp(t *testing.T) {
	client, cloud := newClient(t, Config{}, status(200))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err := do(ctx, client, Overwrite)
	assert.ErrorIs(t, err, context.Canceled)
	assert.False(t, failureOf(t, err).MaybeApplied)
	assert.Zero(t, cloud.count())
}

func TestTimeouts(t *testing.T) {
	bubble(t, "the call timeout spans attempts", func(t *testing.T) {
		client, cloud := newClient(t, Config{Retry: Policy{AttemptTimeout: 4 * time.Second, CallTimeout: 10 * time.Second}}, hang)
		assert.ErrorIs(t, do(t.Context(), client, Read), context.DeadlineExceeded)
		assert.Equal(t, 3, cloud.count())
		assert.Equal(t, 10*time.Second, time.Since(cloud.start))
	})
	bubble(t, "the attempt timeout starts after the limiter wait", func(t *testing.T) {
		config := Config{Limits: Limits{Rate: 0.1, Burst: 1}, Retry: Policy{AttemptTimeout: time.Second}}
		client, cloud := newClient(t, config, script(status(200), hang))
		require.NoError(t, do(t.Context(), client, Once))
		assert.ErrorIs(t, do(t.Context(), client, Once), errAttemptTimeout)
		assert.Equal(t, 11*time.Second, time.Since(cloud.start))
	})
}

func TestEachAttemptIsLimitedThenSignedAndCarriesTheWholeBody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		sign := func(req *http.Request, body []byte) error {
			req.Header.Add("Authorization", fmt.Sprintf("%v %s", time.Since(start), body))
			return nil
		}
		var seen []string
		client, _ := newClient(t, Config{Sign: sign, Limits: Limits{Rate: 1, Burst: 1}, Retry: Policy{Attempts: 3}}, func(req *http.Request) (*http.Response, error) {
			body, _ := io.ReadAll(req.Body)
			seen = append(seen, fmt.Sprint(req.Header.Values("Authorization"), " ", req.ContentLength, " ", string(body)))
			return status(500)(req)
		})
		req := request(t.Context(), Idempotent)
		req.Body, req.GetBody, req.ContentLength = io.NopCloser(strings.NewReader("abc")), nil, 0
		_, err := client.Do(req)
		require.Error(t, err)
		assert.Equal(t, []string{"[0s abc] 3 abc", "[1s abc] 3 abc", "[2s abc] 3 abc"}, seen)
		assert.Empty(t, req.Header, "the caller's request is unchanged")
		assert.Zero(t, req.ContentLength)
	})
}

func TestASigningErrorIsFinal(t *testing.T) {
	errNoKey := errors.New("no key")
	client, cloud := newClient(t, Config{Sign: func(*http.Request, []byte) error { return errNoKey }}, status(200))
	err := do(t.Context(), client, Once)
	assert.ErrorIs(t, err, errNoKey)
	assert.False(t, failureOf(t, err).Retryable)
	assert.False(t, failureOf(t, err).MaybeApplied)
	assert.Zero(t, cloud.count())
}

func TestRotatedCredentialsArePickedUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var version, refreshes atomic.Int64
		config := Config{
			Sign: func(req *http.Request, _ []byte) error {
				req.Header.Set("Authorization", fmt.Sprint("Bearer v", version.Load()))
				return nil
			},
			Reauth: func(rejected *http.Request) {
				if rejected.Header.Get("Authorization") == "Bearer v0" && version.CompareAndSwap(0, 1) {
					refreshes.Add(1)
				}
			},
		}
		client, cloud := newClient(t, config, after(time.Second, func(req *http.Request) (*http.Response, error) {
			if req.Header.Get("Authorization") == "Bearer v0" {
				return status(401)(req)
			}
			return status(200)(req)
		}))
		parallel(20, func() { assert.NoError(t, do(t.Context(), client, Once)) })
		assert.EqualValues(t, 1, refreshes.Load())
		assert.Equal(t, 40, cloud.count())
	})
}

func TestQueueing(t *testing.T) {
	bubble(t, "holds a request back without its place at the limiter", func(t *testing.T) {
		client, cloud := newClient(t, Config{Limits: Limits{WriteRate: 0.1}}, status(200))
		held := make(chan error)
		go func() {
			held <- do(WithQueueing(t.Context(), func(Queued) { time.Sleep(time.Second) }), client, Once)
		}()
		time.Sleep(time.Millisecond)
		require.NoError(t, do(t.Context(), client, Once))
		assert.Len(t, cloud.times(), 1)
		require.NoError(t, <-held)
		assert.Len(t, cloud.times(), 2)
	})
}

func TestGate(t *testing.T) {
	errLeft := errors.New("the caller left")
	closesAfter := func(t *testing.T, open time.Duration) context.Context {
		start := time.Now()
		return WithGate(t.Context(), func() error {
			if time.Since(start) >= open {
				return errLeft
			}
			return nil
		})
	}
	bubble(t, "is asked after the wait and spends no token", func(t *testing.T) {
		client, cloud := newClient(t, Config{Limits: Limits{WriteRate: 0.1}}, status(200))
		ctx := closesAfter(t, time.Second)
		require.NoError(t, do(ctx, client, Once))
		err := do(ctx, client, Once)
		assert.ErrorIs(t, err, errLeft)
		assert.False(t, failureOf(t, err).MaybeApplied)
		assert.ErrorIs(t, do(ctx, client, Overwrite), errLeft)
		require.NoError(t, do(WithGate(ctx, nil), client, Once))
		require.NoError(t, do(ctx, client, Read))
		assert.Equal(t, []time.Duration{0, 10 * time.Second, 10 * time.Second}, cloud.times())
	})
	bubble(t, "stops a retry", func(t *testing.T) {
		client, cloud := newClient(t, Config{}, status(503, "Retry-After", "2"))
		err := do(closesAfter(t, time.Second), client, Idempotent)
		assert.ErrorIs(t, err, errLeft)
		assert.True(t, failureOf(t, err).MaybeApplied)
		assert.Equal(t, 1, cloud.count())
	})
	bubble(t, "is asked after slow signing", func(t *testing.T) {
		client, cloud := newClient(t, Config{Sign: slowSign}, status(200))
		assert.ErrorIs(t, do(closesAfter(t, time.Second), client, Once), errLeft)
		assert.Zero(t, cloud.count())
	})
}

func slowSign(*http.Request, []byte) error {
	time.Sleep(5 * time.Second)
	return nil
}
