package crosscloud

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/config"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

const work = "work"

// world is a cloud on a simulated clock.
type world struct {
	*testing.T
	face  sim.Face
	cloud *sim.Cloud
}

// onEach runs a test on each face, with a group "work" of that size.
func onEach(t *testing.T, each []sim.Face, size int, test func(*world)) {
	t.Helper()
	for _, face := range each {
		t.Run(face.Name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cloud := face.Open(sim.GroupSpec{Name: work, Size: size, Max: 2*size + 10})
				defer time.Sleep(10 * time.Minute)
				test(&world{t, face, cloud})
			})
		})
	}
}

// entry is the cloud's entry in a configuration file.
func (w *world) entry() string { return w.face.Config(w.cloud, sim.URL) }

// connect returns the client of a new process.
func (w *world) connect(opts ...nodegroup.Option) *nodegroup.Client {
	w.Helper()
	return w.connectTo(w.entry(), opts...)
}

func (w *world) connectTo(entry string, opts ...nodegroup.Option) *nodegroup.Client {
	w.Helper()
	clouds, err := config.Parse([]byte(faces.ConfigFile(entry)))
	require.NoError(w, err)
	client, err := clouds[0].Connect(append([]nodegroup.Option{nodegroup.WithHTTPClient(w.cloud.HTTPClient())}, opts...)...)
	require.NoError(w, err)
	return client
}

func (w *world) ref(m sim.Machine) nodegroup.NodeRef {
	return nodegroup.NodeRef{ProviderID: faces.ProviderID(w.face, m)}
}

// nodes returns the group's nodes after a refresh.
func (w *world) nodes(client *nodegroup.Client) []nodegroup.Node {
	w.Helper()
	require.NoError(w, client.Refresh(w.Context()))
	nodes, err := client.Nodes(w.Context(), work)
	require.NoError(w, err)
	return nodes
}
