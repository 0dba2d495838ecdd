package config

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/datacrunchsim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/internal/testenv"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// resizeInANewClient is what a program does each time that it runs.
func resizeInANewClient(t *testing.T, cloud *sim.Cloud, entry string, opts ...nodegroup.Option) {
	client, err := Open(Source{File: saved(t, faces.ConfigFile(entry))}, append(opts, nodegroup.WithHTTPClient(cloud.HTTPClient()))...)
	require.NoError(t, err)
	groups, err := client.Groups(t.Context())
	require.NoError(t, err)
	_, err = client.Resize(t.Context(), groups[0].ID, nodegroup.To(1))
	require.NoError(t, err)
}

func laggingCloud() (cloud *sim.Cloud, entry string) {
	face := datacrunchsim.Face.Vary("lagging", func(b *sim.Behavior) { b.ListLag = 40 * time.Second })
	cloud = face.Open(sim.GroupSpec{Name: "gpu", Max: 3})
	return cloud, face.Config(cloud, sim.URL)
}

func TestTheNextRunKnowsWhatTheLastOneOrdered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := testenv.Isolate(t)
		cloud, entry := laggingCloud()
		resizeInANewClient(t, cloud, entry)
		resizeInANewClient(t, cloud, faces.Prefixed(entry, "renamed-"))
		assert.Len(t, cloud.Truth("gpu").Machines, 1)
		assert.DirExists(t, dir)
	})
}

func TestTheCallersJournalWins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, own := testenv.Isolate(t), nodegroup.WithJournal(&nodegroup.MemoryJournal{})
		cloud, entry := laggingCloud()
		resizeInANewClient(t, cloud, entry, own)
		resizeInANewClient(t, cloud, entry, own)
		assert.Len(t, cloud.Truth("gpu").Machines, 1)
		assert.NoDirExists(t, dir)
	})
}
