package datacrunch

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/datacrunchsim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

func TestDeletingWhileProvisioningWaits(t *testing.T) {
	for _, face := range []sim.Face{datacrunchsim.Face, variant("lagging lists")} {
		inWorld(t, face, Group{}, func(w *world) {
			w.grow(1)
			time.Sleep(max(10*time.Second, face.Behavior.ListLag))
			nodes := w.nodes()
			deletions, err := w.client.DeleteNodes(w.within(3*time.Second), gpu, refsOf(nodes))
			require.ErrorIs(w, err, nodegroup.ErrBusy)
			assert.Equal(w, nodegroup.OutcomeKept, deletions[0].Outcome)
			assert.Equal(w, nodegroup.OutcomeAccepted, w.delete(nodes...)[0].Outcome)
			assert.Empty(w, w.machines())
		})
	}
}

func TestDeletingAnEvictedInstanceSucceeds(t *testing.T) {
	for _, face := range datacrunchsim.Variants() {
		inWorld(t, face, Group{Purchase: Spot, Volumes: []Volume{{SizeGB: 60}}}, func(w *world) {
			nodes := w.boot(2)
			w.cloud.Inject(sim.Fault{Match: deletes, Before: func() { w.cloud.Evict(nodes[0].ID) }})
			_, err := w.client.DeleteNodes(w.Context(), gpu, []nodegroup.NodeRef{{ProviderID: nodes[0].ProviderID}})
			require.NoError(w, err)
			group, err := w.client.Group(w.Context(), gpu)
			require.NoError(w, err)
			assert.Equal(w, 1, group.TargetSize)
			w.settle()
			assert.Equal(w, nodes[1:], w.nodes())
			assert.Len(w, w.account.Volumes(), 2, "the evicted machine's volumes remain")
		})
	}
}

func TestADeleteTakesOurVolumesAndLeavesTheUsers(t *testing.T) {
	inWorld(t, variant("stock fails late"), Group{Volumes: []Volume{{SizeGB: 60}, {SizeGB: 70, Type: "NVMe"}}}, func(w *world) {
		nodes := w.boot(1)
		data := w.account.AddVolume("data", nodes[0].ID)
		w.delete(nodes...)
		w.settle()
		require.Len(w, w.account.Volumes(), 1)
		assert.Equal(w, data, w.account.Volumes()[0].ID)
		assert.Equal(w, "detached", w.account.Volumes()[0].Status)
		assert.Empty(w, w.nodes(), "a discontinued instance is no member")
	})
}

func TestRepliesToADelete(t *testing.T) {
	for body, want := range map[string]struct {
		status  int
		outcome nodegroup.Outcome
		left    int
	}{
		`[{"status":"error","error":"Not allowed","statusCode":403}]`:              {http.StatusMultiStatus, nodegroup.OutcomeKept, 1},
		`[{"status":"error","error":"Oops","statusCode":500}]`:                     {http.StatusMultiStatus, nodegroup.OutcomeUnknown, 1},
		`[{"status":"error","error":"Can't discontinue a provisioning instance"}]`: {http.StatusMultiStatus, nodegroup.OutcomeAccepted, 0},
		`<html>Sign in</html>`:   {http.StatusOK, nodegroup.OutcomeUnknown, 1},
		`<html>Not found</html>`: {http.StatusNotFound, nodegroup.OutcomeKept, 1},
		`{"code":"not_found","message":"Cannot PUT /v1/instances"}`:                        {http.StatusNotFound, nodegroup.OutcomeKept, 1},
		`{"code":"not_found","message":"Instance not found"}`:                              {http.StatusNotFound, nodegroup.OutcomeGoing, 1},
		`{"code":"not_found","message":"Volume ID doesn't exist"}`:                         {http.StatusNotFound, nodegroup.OutcomeAccepted, 0},
		`{"code":"invalid_request","message":["Invalid instance id","and another fault"]}`: {http.StatusBadRequest, nodegroup.OutcomeGoing, 1},
	} {
		inWorld(t, datacrunchsim.Face, Group{}, func(w *world) {
			nodes := w.boot(1)
			w.cloud.Inject(answer(deletes, want.status, body))
			deletions, _ := w.client.DeleteNodes(w.Context(), gpu, refsOf(nodes))
			assert.Equal(w, want.outcome, deletions[0].Outcome, body)
			assert.Len(w, w.machines(), want.left, body)
		})
	}
}

func TestDeletingByHostnameAMachineWhoseReplyWasLost(t *testing.T) {
	inWorld(t, variant("lagging lists"), Group{}, func(w *world) {
		w.cloud.Inject(sim.Fault{Match: creates, Effect: sim.LoseReply})
		_, err := w.client.Resize(w.within(3*time.Second), gpu, nodegroup.By(1))
		require.ErrorIs(w, err, nodegroup.ErrOutcomeUnknown)
		deletions, err := w.client.DeleteNodes(w.within(2*lag), gpu, []nodegroup.NodeRef{{Name: w.nodes()[0].Name}})
		require.NoError(w, err)
		assert.Equal(w, nodegroup.OutcomeAccepted, deletions[0].Outcome)
		assert.Empty(w, w.machines())
	})
}
