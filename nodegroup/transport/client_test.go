package transport

import (
	"io"
	"math"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNewRefusesBadSettings(t *testing.T) {
	for name, config := range map[string]Config{
		"negative rate":        {Limits: Limits{Rate: -1}},
		"NaN rate":             {Limits: Limits{Rate: math.NaN()}},
		"NaN write rate":       {Limits: Limits{WriteRate: math.NaN()}},
		"negative burst":       {Limits: Limits{Burst: -1}},
		"negative write burst": {Limits: Limits{WriteBurst: -1}},
		"negative attempts":    {Retry: Policy{Attempts: -1}},
		"negative timeout":     {Retry: Policy{CallTimeout: -1}},
		"zero limiter":         {Limiter: &Limiter{}},
	} {
		_, err := New(config)
		assert.Error(t, err, name)
	}
}

func TestDefaultTransportIsOurOwnAndUsesProxies(t *testing.T) {
	given := &http.Client{}
	client, err := New(Config{HTTPClient: given})
	require.NoError(t, err)
	assert.Nil(t, given.Transport)
	assert.NotSame(t, http.DefaultTransport, client.base)
	assert.NotNil(t, client.base.(*http.Transport).Proxy)
}

func TestMalformedRequestsAreFinalAndUnsent(t *testing.T) {
	for name, spoil := range map[string]func(*http.Request){
		"no scheme":            func(req *http.Request) { req.URL.Scheme = "" },
		"no URL":               func(req *http.Request) { req.URL = nil },
		"newline in the token": func(req *http.Request) { req.Header.Set("X-Auth-Token", "hunter2\n") },
		"endless body":         func(req *http.Request) { req.Body = io.NopCloser(endless{}) },
	} {
		client, cloud := newClient(t, Config{}, status(200))
		req := request(t.Context(), Once)
		spoil(req)
		_, err := client.Do(req)
		assert.Equal(t, Final, failureOf(t, err).Verdict, name)
		assert.NotContains(t, err.Error(), "hunter2", name)
		assert.Zero(t, cloud.count(), name)
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestAReplyWithTooManyItemsIsRefused(t *testing.T) {
	list := func(item string, n int) string { return "[" + strings.Repeat(item+",", n-1) + item + "]" }
	object := "{" + strings.Repeat(`"":0,`, 90_000) + `"":0}`
	for name, c := range map[string]struct {
		body    string
		refused bool
	}{
		"the longest list": {list("{}", maxInOneList), false},
		"commas in text":   {list(`"\",`+strings.Repeat("[,", 1000)+`\\"`, 1000), false},
		"one list":         {`{"items":` + list("{}", maxInOneList+1) + "}", true},
		"many lists":       {list(list("0", 1000), 1000), true},
		"many keys":        {list(object, 50), true},
	} {
		client, _ := newClient(t, Config{}, stream(200, strings.NewReader(c.body)))
		if err := do(t.Context(), client, Read); c.refused {
			assert.ErrorIs(t, err, errOversized, name)
		} else {
			assert.NoError(t, err, name)
		}
	}
}

func TestAnOversizedReplyIsNotRetried(t *testing.T) {
	client, cloud := newClient(t, Config{}, stream(200, endless{}))
	failure := failureOf(t, do(t.Context(), client, Idempotent))
	assert.ErrorIs(t, failure, errOversized)
	assert.True(t, failure.MaybeApplied)
	assert.False(t, failure.Retryable)
	assert.Equal(t, 1, cloud.count())
}

func TestUserAgent(t *testing.T) {
	for _, tc := range []struct{ configured, authorization, want string }{
		{"", "", "nodegroupkit/devel"},
		{"mine/1", "Bearer abc", "mine/1"},
		{"mine/1", "SDK-HMAC-SHA256 SignedHeaders=host;user-agent, Signature=abc", "sdk/2"},
	} {
		var signed string
		sign := func(req *http.Request, _ []byte) error { signed = req.UserAgent(); return nil }
		client, _ := newClient(t, Config{UserAgent: tc.configured, Sign: sign}, status(200))
		req := request(t.Context(), Read)
		req.Header.Set("User-Agent", "sdk/2")
		req.Header.Set("Authorization", tc.authorization)
		_, err := client.Do(req)
		require.NoError(t, err)
		assert.Equal(t, tc.want, signed)
	}
}

func TestEveryAttemptIsObserved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var seen []Attempt
		config := Config{Cloud: "acme", Limits: Limits{Rate: 0.25, Burst: 1}, Retry: Policy{Attempts: 1}, Observe: func(a Attempt) { seen = append(seen, a) }}
		client, _ := newClient(t, config, after(time.Second, script(status(200), status(429))))
		require.NoError(t, do(t.Context(), client, Read))
		require.Error(t, do(t.Context(), client, Read))
		assert.Equal(t, []Attempt{
			{Cloud: "acme", Op: "test op", Number: 1, Status: 200, Duration: time.Second},
			{Cloud: "acme", Op: "test op", Number: 1, Status: 429, Duration: time.Second, Waited: 3 * time.Second, Throttled: true, Failed: true},
		}, seen)
	})
}
