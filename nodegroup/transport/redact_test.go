package transport

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEchoedCredentialsAreBlanked(t *testing.T) {
	for _, tc := range []struct{ header, value, echo string }{
		{"Authorization", "Bearer hunter2", "Bearer hunter2"},
		{"Authorization", "Bearer hunter2", "hunter2"},
		{"Authorization", "Bearer token-abc:hunter2", "hunter2"},
		{"Authorization", "Basic dXNlcjpodW50ZXIy", "hunter2"},
		{"Authorization", "EXO2-HMAC-SHA256 credential=EXOabc,expires=1,signature=ab/cd+e=", `ab\/cd+e=`},
		{"X-Auth-Token", "a<b>c", `a\u003cb\u003ec`},
		{"X-Security-Token", "ab/cd+e", "ab%2Fcd%2Be"},
	} {
		config := Config{
			Sign:   func(req *http.Request, _ []byte) error { req.Header.Set(tc.header, tc.value); return nil },
			Decode: func(r Reply) (Verdict, error) { return ByStatus, errors.New(string(r.Body)) },
		}
		client, _ := newClient(t, config, reply(403, "bad key "+tc.echo+".", "X-Request-Id", tc.echo))
		failure := failureOf(t, do(t.Context(), client, Read))
		assert.EqualError(t, failure.Err, "bad key [redacted].", tc.value)
		assert.Equal(t, blank, failure.RequestID, tc.value)
	}
}

func TestLogsAndErrorsRevealNothingOfTheRequest(t *testing.T) {
	for name, answer := range map[string]answer{
		"reply":     reply(500, "private-body"),
		"redirect":  status(302, "Location", "/?private-target"),
		"url.Error": broken(fmt.Errorf("wrapped: %w", &url.Error{Op: "Get", URL: cloudURL, Err: io.EOF})),
		"echo":      broken(errors.New(`malformed HTTP response "filter=private-query private-token"`)),
	} {
		bubble(t, name, func(t *testing.T) {
			var log strings.Builder
			logger := slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
			client, _ := newClient(t, Config{Logger: logger}, answer)
			req := request(t.Context(), Read)
			req.Header.Set("X-Auth-Token", "private-token")
			_, err := client.Do(req)
			assert.Contains(t, log.String(), `op="test op" attempt=1`)
			assert.NotContains(t, log.String()+err.Error(), "private")
			assert.NotContains(t, log.String()+err.Error(), "/pools")
		})
	}
}
