package rancher

import (
	"context"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/ranchersim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

const work = "work"

// rig is a simulated Rancher with a client. Its pool "work" has the machines work-1
// and up, oldest first.
type rig struct {
	*testing.T
	cloud  *sim.Cloud
	server *ranchersim.Server
	config Config
	client *nodegroup.Client
}

func withPool(t *testing.T, size int, test func(*rig)) {
	t.Helper()
	withRig(t, ranchersim.Face, []sim.GroupSpec{{Name: work, Size: size, Max: 10_000}, {Name: "other", Size: 1, Max: 10}}, test)
}

func withRig(t *testing.T, face sim.Face, groups []sim.GroupSpec, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		cloud := face.Open(groups...)
		r := &rig{T: t, cloud: cloud, server: ranchersim.Of(cloud)}
		r.config = Config{URL: sim.URL, Token: nodegroup.SecretValue(cloud.Secret()), ClusterName: ranchersim.ClusterName}
		r.restart()
		test(r)
		time.Sleep(2 * aftercareTime)
	})
}

func (r *rig) restart(opts ...nodegroup.Option) {
	r.Helper()
	client, err := New(r.config, append(opts, nodegroup.WithHTTPClient(r.cloud.HTTPClient()))...)
	require.NoError(r, err)
	r.client = client
}

func (r *rig) within(timeout time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(r.Context(), timeout)
	r.Cleanup(cancel)
	return ctx
}

func (r *rig) group(name string) nodegroup.Group {
	r.Helper()
	require.NoError(r, r.client.Refresh(r.Context()))
	group, err := r.client.Group(r.Context(), name)
	require.NoError(r, err)
	return group
}

func (r *rig) nodes() []nodegroup.Node {
	r.Helper()
	require.NoError(r, r.client.Refresh(r.Context()))
	nodes, err := r.client.Nodes(r.Context(), work)
	require.NoError(r, err)
	return nodes
}

func (r *rig) states() map[nodegroup.State]int {
	states := map[nodegroup.State]int{}
	for _, node := range r.nodes() {
		states[node.State]++
	}
	return states
}

func (r *rig) machine(name string) sim.Machine {
	r.Helper()
	for _, m := range r.cloud.Truth(work).Machines {
		if m.Name == name {
			return m
		}
	}
	require.FailNow(r, "no machine "+name)
	return sim.Machine{}
}

func named(names ...string) (refs []nodegroup.NodeRef) {
	for _, name := range names {
		refs = append(refs, nodegroup.NodeRef{Name: name})
	}
	return refs
}

// patience outlasts the marks of a process that has died.
const patience = markGrace + time.Minute

func (r *rig) mustDelete(names ...string) nodegroup.Outcome {
	r.Helper()
	deletions, err := r.client.DeleteNodes(r.within(patience), work, named(names...))
	require.NoError(r, err)
	return deletions[0].Outcome
}

func (r *rig) mustResize(change nodegroup.Change) {
	r.Helper()
	_, err := r.client.Resize(r.within(patience), work, change)
	require.NoError(r, err)
}

// run has the client poll and sweep for a while.
func (r *rig) run(d time.Duration) { r.client.Run(r.within(d)) }

// dieAfterMarking leaves what a process does that is killed before it lowers the quantity.
func (r *rig) dieAfterMarking(names ...string) {
	r.Helper()
	ctx, die := context.WithCancel(r.Context())
	r.cloud.Inject(sim.Fault{Match: quantityWrites, Effect: sim.Drop, Before: die})
	_, err := r.client.DeleteNodes(ctx, work, named(names...))
	require.Error(r, err)
	synctest.Wait()
	require.ElementsMatch(r, names, r.marked())
	r.restart()
}

func (r *rig) marked() (names []string) {
	for _, m := range r.cloud.Truth(work).Live() {
		if m.Marked {
			names = append(names, m.Name)
		}
	}
	return names
}

// endsWith lets Rancher catch up, and checks the pool's size and which of the machines
// that had run were lost.
func (r *rig) endsWith(size int, lost ...string) {
	r.Helper()
	r.cloud.Heal()
	r.server.Stall(false)
	r.server.StallDeployments(false)
	r.cloud.Freeze(false)
	time.Sleep(5 * time.Minute)
	var casualties []string
	for _, m := range r.cloud.Casualties() {
		casualties = append(casualties, m.Name)
	}
	assert.ElementsMatch(r, lost, casualties, "the machines that were lost")
	assert.Equal(r, size, r.group(work).TargetSize, "the quantity")
	assert.Len(r, r.cloud.Truth(work).Machines, size)
	assert.Empty(r, r.marked(), "marks were left")
}

func (r *rig) annotatePool(annotations sim.Object) {
	r.server.EditPool(work, func(pool sim.Object) { pool["machineDeploymentAnnotations"] = annotations })
}

func (r *rig) setMachineConfig(kind string, fields sim.Object) {
	fields["kind"], fields["metadata"] = kind, sim.Object{"name": "vm"}
	r.server.SetMachineConfig(work, fields)
}

// configure sets the fields of the Cluster's rkeConfig that the JSON has.
func (r *rig) configure(fields string) {
	r.server.EditSpec(func(spec sim.Object) {
		config := spec["rkeConfig"].(sim.Object)
		require.NoError(r, json.Unmarshal([]byte(fields), &config))
	})
}

func quantityWrites(r sim.Request) bool { return r.Write && strings.Contains(r.Path, "/clusters/") }
func machineWrites(r sim.Request) bool  { return r.Write && strings.Contains(r.Path, "/machines/") }
func machineLists(r sim.Request) bool   { return strings.HasSuffix(r.Path, "/machines") }
func deletes(r sim.Request) bool        { return r.Method == http.MethodDelete }

// answer has every matching request answered with this body.
func (r *rig) answer(match func(sim.Request) bool, status int, body string) {
	r.cloud.Inject(sim.Fault{Match: match, Times: sim.Always, Effect: sim.Refuse, Status: status, Body: body})
}

func (r *rig) template() nodegroup.Template {
	r.Helper()
	require.NoError(r, r.client.Refresh(r.Context()))
	template, err := r.client.Template(r.Context(), work)
	require.NoError(r, err)
	return template
}

func transportTo(cloud *sim.Cloud) transport.Config {
	return transport.Config{HTTPClient: cloud.HTTPClient()}
}

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
