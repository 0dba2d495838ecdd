package huaweicloud

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sdkcall"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/huaweicloudsim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

const work = "work"

const incomplete = "the reply lacks the data that was asked for"

type quirks = huaweicloudsim.Quirks

// world is a simulated cloud with a client, on a simulated clock.
type world struct {
	*testing.T
	ctx    context.Context
	face   sim.Face
	cloud  *sim.Cloud
	client *nodegroup.Client
}

func sized(size int) []sim.GroupSpec { return []sim.GroupSpec{{Name: work, Size: size, Max: 300}} }

func simulate(t *testing.T, face sim.Face, groups []sim.GroupSpec, test func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		w := &world{T: t, ctx: ctx, face: face, cloud: face.Open(groups...)}
		defer w.cloud.Drain()
		w.connect(func(*Config) {})
		test(w)
	})
}

// simulateBoth runs a test on CCE and on AS.
func simulateBoth(t *testing.T, q quirks, groups []sim.GroupSpec, test func(*world)) {
	t.Helper()
	for _, face := range []sim.Face{q.CCE(), q.AS()} {
		t.Run(face.Name, func(t *testing.T) { simulate(t, face, groups, test) })
	}
}

func (w *world) connect(change func(*Config), opts ...nodegroup.Option) {
	w.Helper()
	config := configFor(w.face, w.cloud, nodegroup.SecretValue(w.cloud.Secret()))
	change(&config)
	client, err := New(config, append(opts, nodegroup.WithHTTPClient(w.cloud.HTTPClient()))...)
	require.NoError(w, err)
	w.client = client
}

func (w *world) group() nodegroup.Group {
	w.Helper()
	group, err := w.client.Group(w.ctx, work)
	require.NoError(w, err)
	return group
}

func (w *world) nodes() []nodegroup.Node {
	w.Helper()
	nodes, err := w.client.Nodes(w.ctx, work)
	require.NoError(w, err)
	return nodes
}

func (w *world) template() nodegroup.Template {
	w.Helper()
	template, err := w.client.Template(w.ctx, work)
	require.NoError(w, err)
	return template
}

func (w *world) resize(delta int) error {
	_, err := w.client.Resize(w.ctx, work, nodegroup.By(delta))
	return err
}

func (w *world) delete(nodes ...nodegroup.Node) error {
	_, err := w.client.DeleteNodes(w.ctx, work, refs(nodes))
	return err
}

func refs(nodes []nodegroup.Node) (all []nodegroup.NodeRef) {
	for _, node := range nodes {
		all = append(all, node.Ref())
	}
	return all
}

// endsWith lets the cloud settle, and checks the group's size and how many running machines were lost.
func (w *world) endsWith(size, lost int) {
	w.Helper()
	time.Sleep(5 * time.Minute)
	truth := w.cloud.Truth(work)
	require.Equal(w, size, truth.Target)
	require.Len(w, truth.Machines, size)
	require.Len(w, w.cloud.Casualties(), lost)
}

func (w *world) writes() []sim.Request { return w.cloud.Requests(sim.Writes) }

// answer has every request whose path holds the text answered with this body.
func (w *world) answer(path, body string) {
	w.cloud.Inject(sim.Fault{
		Match: func(r sim.Request) bool { return strings.Contains(r.Path, path) },
		Times: sim.Always, Effect: sim.Refuse, Status: http.StatusOK, Body: body,
	})
}

// decoded reads JSON into one of the SDK's types.
func decoded[T any](text string) T { return sdkcall.Decode[T](format, text) }

// set puts a value at a slash-separated path of a simulated object. A nil value removes it.
func set(object sim.Object, path string, value any) {
	key, rest, nested := strings.Cut(path, "/")
	switch {
	case nested:
		set(object[key].(sim.Object), rest, value)
	case value == nil:
		delete(object, key)
	default:
		object[key] = value
	}
}

func groupWith(path string, value any) quirks {
	return quirks{EditGroup: func(_ sim.Group, object sim.Object) { set(object, path, value) }}
}

// firstNodeWith changes the oldest machine.
func firstNodeWith(path string, value any) quirks {
	return quirks{EditNode: func(m sim.Machine, object sim.Object) {
		if m.Serial == 1 {
			set(object, path, value)
		}
	}}
}
