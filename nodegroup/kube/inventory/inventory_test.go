package inventory_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube/inventory"
)

func node(name, providerID string, ready bool) corev1.Node {
	node := kube.Node(name, nodegroup.Template{})
	if node.Spec.ProviderID = providerID; !ready {
		node.Status.Conditions = nil
	}
	return *node
}

// fleets returns the four machines of one group, and the one of another.
func fleets(t *testing.T) (_ inventory.Fleet, other nodegroup.Node) {
	client, err := fake.New(fake.Config{Groups: []fake.Group{{Name: "a", Size: 4, MaxSize: 4}, {Name: "b", Size: 1, MaxSize: 1}}}).Client()
	require.NoError(t, err)
	machines, err := client.Nodes(t.Context(), "a")
	require.NoError(t, err)
	others, err := client.Nodes(t.Context(), "b")
	require.NoError(t, err)
	return inventory.Fleet{Client: client, Machines: machines}, others[0]
}

func TestJoin(t *testing.T) {
	fleet, other := fleets(t)
	m := fleet.Machines
	joined, err := inventory.Join(t.Context(), []corev1.Node{
		node("ready", m[0].ProviderID, true), node("sick", m[1].ProviderID, false), node(m[2].Name, "k3s://x", false),
		// A Node of another group is no orphan, and no lookalike whatever its name.
		node(m[3].Name, other.ProviderID, false),
		node("orphan", other.ProviderID+"0", false), node("out-of-scope", other.ProviderID+"1", true),
	}, fleet)
	require.NoError(t, err)
	for i, want := range []inventory.Status{inventory.StatusReady, inventory.StatusNotReady, inventory.StatusForeignID, inventory.StatusNotJoined} {
		require.Equal(t, want, joined.Machines[i].Status())
		require.Equal(t, want == inventory.StatusForeignID, joined.CheckDrain(joined.Machines[i]) != nil, want)
	}
	require.Len(t, joined.Orphans, 1)
	require.Equal(t, "orphan", joined.Orphans[0].Name)
}

func TestAMachineOfAnyGroupShowsThatItIsTheRightCluster(t *testing.T) {
	fleet, other := fleets(t)
	for providerID, want := range map[string]error{other.ProviderID: nil, "aws:///i-1": nodegroup.ErrWouldRemoveNodes} {
		joined, err := inventory.Join(t.Context(), []corev1.Node{node("n", providerID, true)}, fleet)
		require.NoError(t, err)
		require.ErrorIs(t, joined.CheckDrain(joined.Machines[0]), want)
	}
}

func TestALookalikeCountsWhileTheCloudStillSaysCreating(t *testing.T) {
	fleet, _ := fleets(t)
	fleet.Machines[0].State = nodegroup.StateCreating
	joined, err := inventory.Join(t.Context(), []corev1.Node{node(fleet.Machines[0].Name, "", true)}, fleet)
	require.NoError(t, err)
	require.ErrorIs(t, joined.CheckDrain(joined.Machines[0]), nodegroup.ErrWouldRemoveNodes)
}

type down struct{ nodegroup.NodeGroupClient }

func (down) Locate(context.Context, nodegroup.NodeRef) (nodegroup.Node, error) {
	return nodegroup.Node{}, nodegroup.ErrUnavailable
}

func TestAnOutageMakesNoOrphan(t *testing.T) {
	fleet, other := fleets(t)
	joined, err := inventory.Join(t.Context(), []corev1.Node{node("n", other.ProviderID+"0", false)}, fleet, inventory.Fleet{Client: down{}})
	require.NoError(t, err)
	require.Empty(t, joined.Orphans)
}
