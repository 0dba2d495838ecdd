package exoscale

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	v3 "github.com/exoscale/egoscale/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/exoscalesim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

const quotaReport = "Usage of resource 'instance' has been exceeded"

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
	{429, `{"error":"Rate limit has been exceeded"}`, nodegroup.ErrThrottled, transport.ByStatus, "Rate limit has been exceeded"},
	{502, `{"message":"` + quotaReport + `"}`, nodegroup.ErrUnavailable, transport.ByStatus, quotaReport},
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

// No report says where a shortage shows, or with which status. So each text is tried in each place.
func TestReportedShortages(t *testing.T) {
	refusing := []int{400, 403, 409}
	for _, c := range []struct {
		source, text string
		want         error
		statuses     []int
	}{
		{"a user, on creating an instance", quotaReport, nodegroup.ErrQuota, []int{400, 403, 404, 409, 422, 429, 500, 503}},
		{
			"CloudStack, in a recording of Apache jclouds",
			"Maximum number of resources of type 'volume' for account name=a in domain id=1 has been exceeded.", nodegroup.ErrQuota, []int{400, 403, 409, 534},
		},
		{"CloudStack's error 533, in users' logs", "Unable to create a deployment for VM[User|i-2-3-TEST]", nodegroup.ErrNoCapacity, refusing},
		{"egoscale v0.102.4, error 532", "AccountResourceLimitError", nodegroup.ErrQuota, refusing},
		{"egoscale v0.102.4, error 533", "InsufficientCapacityError", nodegroup.ErrNoCapacity, refusing},
		{"egoscale v0.102.4, error 4335", "InsufficientServerCapacityException", nodegroup.ErrNoCapacity, refusing},
	} {
		grow := func(place string, arrange func(bench)) {
			on(t, exoscalesim.Pools.Vary(place, func(b *sim.Behavior) { b.Shortage = sim.ShortageLeavesSlots }), workers(1), func(t *testing.T, b bench) {
				b.SetStock("workers", 0, sim.ErrNoStock)
				arrange(b)
				client := b.connect(naming("workers"))
				_, err := client.Resize(t.Context(), "workers", nodegroup.By(1))
				if err == nil {
					_, err = nodegroup.Wait(t.Context(), client, "workers")
				}
				require.ErrorIs(t, err, c.want, c.source)
				require.ErrorContains(t, err, c.text)
				assert.Len(t, b.Requests(sim.Writes), 1, c.source)
			})
		}
		for _, status := range c.statuses {
			grow(fmt.Sprint(status), func(b bench) { b.answer(sim.Writes, status, `{"message":"`+c.text+`"}`) })
		}
		failure := `{"id":"1","state":"failure","reason":"forbidden","message":"` + c.text + `"}`
		grow("operation that fails at once", func(b bench) { b.answer(sim.Writes, http.StatusOK, failure) })
		grow("operation that fails later", func(b bench) {
			b.answer(sim.Writes, http.StatusOK, `{"id":"1","state":"pending"}`)
			b.answer(under("/v2/operation/1"), http.StatusOK, failure)
		})
		grow("error-reason", func(b bench) { b.set(b.Truth("workers").ID, "error-reason", sim.Object{"cause": c.text}) })
	}
}

func TestAPoolsErrorTypeGoesBeforeItsWords(t *testing.T) {
	g := group{pool: v3.InstancePool{ErrorReason: &v3.InstancePoolErrorReason{Type: "InsufficientCapacityError", Cause: "no host, though within the quota"}}}
	assert.Equal(t, nodegroup.ReasonNoCapacity, g.failure().Reason)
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
