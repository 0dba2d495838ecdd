package datacrunch

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/datacrunchsim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// editInstances changes each instance in every list.
func (w *world) editInstances(edit func(sim.Object)) {
	w.cloud.Serve(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if !lists(sim.Request{Method: r.Method, Path: r.URL.Path}) {
			w.account.ServeHTTP(out, r)
			return
		}
		reply := httptest.NewRecorder()
		w.account.ServeHTTP(reply, r)
		var instances []sim.Object
		assert.NoError(w, json.Unmarshal(reply.Body.Bytes(), &instances))
		for _, i := range instances {
			edit(i)
		}
		sim.WriteJSON(out, reply.Code, instances)
	}))
}

func TestMachinesWhoseTagsCannotBeReadAreNotBoughtAgain(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(sim.Object)
		// adopting says that it is told apart in a list of the whole project too.
		adopting bool
	}{
		"missing":        {func(i sim.Object) { delete(i, "tags") }, true},
		"null":           {func(i sim.Object) { i["tags"] = nil }, true},
		"a string":       {func(i sim.Object) { i["tags"] = "a=b" }, true},
		"an object":      {func(i sim.Object) { i["tags"] = sim.Object{clusterTag: datacrunchsim.ClusterName} }, true},
		"strings":        {func(i sim.Object) { i["tags"] = []string{clusterTag + "=" + datacrunchsim.ClusterName} }, true},
		"without values": {func(i sim.Object) { i["tags"] = []sim.Object{{"key": clusterTag}, {"key": groupTag}} }, true},
		"empty":          {func(i sim.Object) { i["tags"] = []string{} }, false},
	} {
		for _, adopt := range []bool{false, c.adopting} {
			inWorld(t, datacrunchsim.Face, Group{}, func(w *world) {
				w.config.Adopt = adopt
				w.boot(3)
				w.editInstances(c.edit)
				time.Sleep(2 * lag)
				w.restart()
				_, err := w.resize(nodegroup.To(3))
				require.ErrorIs(w, err, nodegroup.ErrUnavailable, name)
				assert.ErrorContains(w, err, "does not show its tags", name)
				assert.Len(w, w.machines(), 3, name)
			})
		}
	}
}

func TestAnUntaggedInstanceInAListThatIsNotFilteredIsLeftOut(t *testing.T) {
	inWorld(t, variant("volumes left behind"), Group{}, func(w *world) {
		nodes := w.boot(2)
		w.account.Change(nodes[0].ID, func(i *datacrunchsim.Instance) { i.Tags = nil })
		w.restart()
		assert.Equal(w, refsOf(nodes[1:]), refsOf(w.nodes()))
		w.cloud.ClearLog()
		w.nodes()
		assert.Len(w, w.cloud.Requests(nil), 1, "the filter is tried only once")
	})
}

func TestADiscontinuedInstanceIsNotRunning(t *testing.T) {
	for _, status := range []string{"discontinued", "DISCONTINUED", "notfound"} {
		// Within the lag, a machine that a list lacks may still be there.
		for _, later := range []time.Duration{0, lag} {
			inWorld(t, datacrunchsim.Face, Group{}, func(w *world) {
				nodes := w.boot(2)
				time.Sleep(later)
				w.account.Change(nodes[0].ID, func(i *datacrunchsim.Instance) { i.Status = status })
				assert.Equal(w, nodes[1:], slices.DeleteFunc(w.nodes(), func(n nodegroup.Node) bool { return n.State == nodegroup.StateDeleting }))
				assert.Equal(w, refsOf(nodes[1:]), refsOf(w.nodes()))
				_, err := w.client.Locate(w.Context(), nodegroup.NodeRef{ProviderID: nodes[0].ProviderID})
				assert.ErrorIs(w, err, nodegroup.ErrNotFound)
			})
		}
	}
}

// The sample has the tags and names that the first release stores for the group gpu of the cluster simulated.
func TestWhatTheFirstReleaseStoredIsRead(t *testing.T) {
	content, err := os.ReadFile("testdata/released.json")
	require.NoError(t, err)
	var sample struct {
		Instances json.RawMessage
		Volumes   []string
		Script    string
	}
	require.NoError(t, json.Unmarshal(content, &sample))
	inWorld(t, datacrunchsim.Face, Group{}, func(w *world) {
		w.cloud.Inject(answer(lists, http.StatusOK, string(sample.Instances)))
		var providerIDs []string
		for _, node := range w.nodes() {
			providerIDs = append(providerIDs, node.ProviderID)
		}
		assert.ElementsMatch(w, []string{"verdacloud://fin-01/gpu-fin-01-3fa85f6457", "datacrunch://gpu-fin-03-9c01d7be22"}, providerIDs)
	})
	g := newGroup(datacrunchsim.ClusterName, Group{Name: gpu})
	for _, name := range sample.Volumes {
		assert.Equal(t, "3fa85f6457", g.volumeSerial(name))
	}
	assert.True(t, g.ownsScript(sample.Script))
}
