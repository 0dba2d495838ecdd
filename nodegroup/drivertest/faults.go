package drivertest

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

func faultScenarios() []scenario {
	scenarios := []scenario{
		{name: "a write that cannot be read back is unknown, and happens once", run: unknownOutcome},
		{name: "a process that dies after its write is counted by the next", run: diesAfterWrite},
		{name: "a 429 pauses every caller", run: pausesAll},
		{name: "a rotated credential is picked up", run: rotates},
	}
	for name, fault := range map[string]sim.Fault{
		"throttled":  {Effect: sim.Refuse, Status: http.StatusTooManyRequests},
		"empty":      {Effect: sim.Refuse, Status: http.StatusOK},
		"hollow":     {Effect: sim.Refuse, Status: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: "{}"},
		"null":       {Effect: sim.Refuse, Status: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: "null"},
		"a web page": {Effect: sim.Refuse, Status: http.StatusOK, Header: http.Header{"Content-Type": {"text/html"}}, Body: "<html>Sign in</html>"},
		"redirected": {Effect: sim.Refuse, Status: http.StatusFound, Header: http.Header{"Location": {"/elsewhere"}}},
		"cut off":    {Effect: sim.CutBody},
	} {
		scenarios = append(scenarios, scenario{name: "a read that is " + name + " is never a number", run: func(w *world) { badReads(w, fault) }})
	}
	// A write may take several requests, so each of the first few is struck in turn.
	for _, effect := range []sim.Effect{sim.LoseReply, sim.FailAfter, sim.Drop, sim.Refuse} {
		for skip := range 3 {
			fault := sim.Fault{Match: sim.Writes, Skip: skip, Effect: effect, Status: http.StatusBadGateway}
			scenarios = append(scenarios, scenario{
				name: fmt.Sprintf("changes happen once despite %q on write %d", effect, skip+1),
				run:  func(w *world) { happensOnce(w, fault) },
			})
		}
	}
	return scenarios
}

func badReads(w *world, fault sim.Fault) {
	nodes := w.nodes(work)
	fault.Match, fault.Times = sim.Reads, sim.Always
	w.cloud.Inject(fault)
	require.Error(w.t, w.noted(w.client.Refresh(w.brief())))
	_, err := w.resize(w.brief(), work, nodegroup.By(4))
	require.Error(w.t, err)
	require.NotErrorIs(w.t, err, nodegroup.ErrNotFound)
	deletions, err := w.client.DeleteNodes(w.brief(), work, refs(nodes[:1]))
	require.Error(w.t, w.noted(err))
	assert.Equal(w.t, nodegroup.OutcomeKept, deletions[0].Outcome)
	assert.Equal(w.t, workSize, w.target(work), "the last good snapshot")

	w.restart()
	groups, err := w.client.Groups(w.brief())
	require.Error(w.t, err)
	assert.Empty(w.t, groups)
	w.wroteNothing()
}

func happensOnce(w *world, fault sim.Fault) {
	w.cloud.Inject(fault)
	w.mustGrow(5, 7)
	w.endsWith(work, 7)

	w.cloud.Heal()
	w.cloud.Inject(fault)
	victims := w.nodes(work)[4:6]
	w.mustDelete(work, victims...)
	w.endsWith(work, 5, victims...)
}

// changed returns a test of whether the cloud has taken a write to the group since now.
func (w *world) changed(group string) func() bool {
	before := w.cloud.Truth(group).Target
	return func() bool { truth := w.cloud.Truth(group); return truth.Target != before || truth.Changing }
}

// loseChange fails the reply of the write that changes a group, and every request
// from then on, until restore is called.
func (w *world) loseChange(group string) (restore func()) {
	changed, face := w.changed(group), w.cloud.Face()
	w.cloud.Serve(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		reply := httptest.NewRecorder()
		if !changed() {
			face.ServeHTTP(reply, r)
		}
		if changed() {
			out.WriteHeader(http.StatusBadGateway)
			return
		}
		maps.Copy(out.Header(), reply.Header())
		out.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(out) // The wire's recorder does not fail.
	}))
	return func() { w.cloud.Serve(face) }
}

func unknownOutcome(w *world) {
	w.refresh()
	restore := w.loseChange(work)
	_, err := w.resize(w.brief(), work, nodegroup.To(6))
	require.ErrorIs(w.t, err, nodegroup.ErrOutcomeUnknown)
	require.NotErrorIs(w.t, err, nodegroup.ErrUnavailable, "that would invite a blind retry")
	restore()
	w.mustResize(work, nodegroup.To(6))
	w.endsWith(work, 6)
}

func diesAfterWrite(w *world) {
	w.refresh()
	restore := w.loseChange(work)
	_, err := w.resize(w.brief(), work, nodegroup.By(1))
	require.Error(w.t, err)
	restore()
	time.Sleep(w.shown())
	w.restart()
	assert.Equal(w.t, 6, w.target(work))
	w.mustResize(work, nodegroup.To(6))
	w.endsWith(work, 6)
}

func pausesAll(w *world) {
	const pause = 2 * time.Second
	w.refresh()
	w.cloud.ClearLog()
	w.cloud.Inject(sim.Fault{Effect: sim.Refuse, Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"2"}}})
	began := time.Now()
	require.ErrorIs(w.t, w.client.Refresh(w.within(pause/2)), nodegroup.ErrThrottled)
	time.Sleep(margin)
	w.cloud.ClearLog()

	_, err := w.resize(w.within(pause/4), work, nodegroup.By(1))
	var typed *nodegroup.Error
	require.ErrorAs(w.t, err, &typed)
	require.ErrorIs(w.t, err, nodegroup.ErrThrottled)
	assert.Positive(w.t, typed.RetryAfter)

	w.mustResize(work, nodegroup.By(1))
	assert.False(w.t, w.cloud.Requests(nil)[0].Time.Before(began.Add(pause)), "a request was sent during the pause")
	w.endsWith(work, workSize+1)
}

func rotates(w *world) {
	w.refresh()
	w.cloud.Rotate()
	w.secrets = append(w.secrets, w.cloud.Secret())
	ctx := w.patient()
	together(20, func(int) { assert.NoError(w.t, w.noted(w.client.Refresh(ctx))) })
	w.mustResize(work, nodegroup.By(1))
	w.endsWith(work, workSize+1)

	wrong := "0badc0de-0000-4000-8000-000000000000"
	w.secrets = append(w.secrets, wrong)
	client, err := w.h.Connect(w.cloud, nodegroup.SecretValue(wrong), nodegroup.WithHTTPClient(w.cloud.HTTPClient()))
	require.NoError(w.t, err)
	require.ErrorIs(w.t, w.noted(client.Refresh(ctx)), nodegroup.ErrDenied)
}
