package faces

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/config"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/testenv"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

func TestOneFileReachesEveryFace(t *testing.T) {
	testenv.Isolate(t)
	var entries []string
	machines := map[string]string{}
	for _, face := range All() {
		server, err := Listen(t.Context(), face, 0, sim.GroupSpec{Name: "workers", Size: 1, Max: 2})
		require.NoError(t, err)
		defer server.Close()
		entries = append(entries, Prefixed(server.Entry, face.Name+"/"))
		machines[face.Name] = ProviderID(face.Vary("any", func(*sim.Behavior) {}), server.Truth("workers").Machines[0])
	}
	clouds, err := config.Parse([]byte(ConfigFile(entries...)))
	require.NoError(t, err)
	for i, face := range All() {
		client, err := config.Join(clouds[i : i+1])
		require.NoError(t, err)
		node, err := client.Locate(t.Context(), nodegroup.NodeRef{ProviderID: machines[face.Name]})
		require.NoError(t, err)
		require.True(t, strings.HasPrefix(node.Group, face.Name+"/"), node.Group)
	}
}

func TestSelect(t *testing.T) {
	all, err := Select(append(config.CloudNames(), "exoscale-sks")...)
	require.NoError(t, err)
	require.True(t, slices.EqualFunc(all, Names(), func(f sim.Face, name string) bool { return f.Name == name }))
	_, err = Select("exo")
	require.ErrorContains(t, err, "exoscale-sks")
}

func TestFasterSwitchesNothingOnOrOff(t *testing.T) {
	face := Faster(sim.Face{Behavior: sim.Behavior{BootTime: time.Hour, OperationTime: time.Nanosecond}}, 60)
	require.Equal(t, sim.Behavior{BootTime: time.Minute, OperationTime: time.Millisecond}, face.Behavior)
}
