package exoscale

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

var errorShapes = []struct {
	status  int
	body    string
	kind    error
	verdict transport.Verdict
	text    string
}{
	{400, `{"message":"Bad size","errors":[{"message":"below 0"}]}`, nodegroup.ErrInvalid, transport.ByStatus, "Bad size: below 0"},
	{400, `{"title":"Bad request","detail":"no\nway","errors":["x"]}`, nodegroup.ErrInvalid, transport.ByStatus, "Bad request: no way"},
	{400, `{"message":"The nodepool is already being updated."}`, nodegroup.ErrBusy, transport.ByStatus, "The nodepool is already being updated."},
	{403, `{"message":"Invalid request signature"}`, nodegroup.ErrDenied, transport.Rejected, "Invalid request signature"},
	{403, `{"message":"Forbidden by role policy: get-quota"}`, nodegroup.ErrDenied, transport.ByStatus, "Forbidden by role policy: get-quota"},
	{403, `{"message":"Quota exceeded"}`, nodegroup.ErrQuota, transport.ByStatus, "Quota exceeded"},
	{404, `{"message":"No such pool"}`, nodegroup.ErrNotFound, transport.ByStatus, "No such pool"},
	{404, `<html>`, nodegroup.ErrUnavailable, transport.ByStatus, "HTTP 404"},
	{429, `{"error":"Request quota exceeded"}`, nodegroup.ErrThrottled, transport.ByStatus, "Request quota exceeded"},
	{503, `{"message":"Over capacity"}`, nodegroup.ErrUnavailable, transport.ByStatus, "Over capacity"},
	{500, `[1]`, nodegroup.ErrUnavailable, transport.ByStatus, "HTTP 500"},
}

func TestEveryShapeOfError(t *testing.T) {
	for _, c := range errorShapes {
		verdict, err := decodeError(transport.Reply{Status: c.status, Body: []byte(c.body)})
		require.ErrorIs(t, err, c.kind, c.body)
		typed, _ := errors.AsType[*nodegroup.Error](err)
		assert.Equal(t, c.text, typed.Message)
		assert.Equal(t, c.verdict, verdict, c.body)
	}
}

func FuzzReplies(f *testing.F) {
	for _, c := range errorShapes {
		f.Add([]byte(c.body))
	}
	f.Add([]byte(`{"id":"1","state":"failure","reason":"busy","retry_after":1e300}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		// No body makes a server's failure pass for a refusal, which would allow a resend.
		verdict, err := decodeError(transport.Reply{Status: 502, Body: body})
		assert.Equal(t, transport.ByStatus, verdict)
		require.ErrorIs(t, err, nodegroup.ErrUnavailable)

		_, err = decodeError(transport.Reply{Status: 429, Body: body})
		limited, _ := errors.AsType[throttled](err)
		assert.GreaterOrEqual(t, limited.RetryDelay().Seconds(), 0.0)

		receipt, err := scaling(t, replaying(t, body))
		assert.False(t, err != nil && receipt.Operation != nil)
	})
}
