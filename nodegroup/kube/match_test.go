package kube_test

import (
	"path"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodegroupkit/nodegroupkit/config"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube"
)

func TestNodesOf(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := scalewaysim.Face.Open(sim.GroupSpec{Name: "g", Size: 3, Max: 3})
		clouds, err := config.Parse([]byte(faces.ConfigFile(scalewaysim.Face.Config(cloud, sim.URL))))
		require.NoError(t, err)
		client, err := clouds[0].Connect(nodegroup.WithHTTPClient(cloud.HTTPClient()))
		require.NoError(t, err)
		machines, err := client.Nodes(t.Context(), "g")
		require.NoError(t, err)
		node := func(name, providerID string, age time.Duration) corev1.Node {
			return corev1.Node{
				ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(time.Now().Add(-age))},
				Spec:       corev1.NodeSpec{ProviderID: providerID},
			}
		}
		nodes := []corev1.Node{
			node("other spelling", "scaleway://"+path.Base(machines[0].ProviderID), 0),
			node("again", machines[1].ProviderID, 0), node("stale", machines[1].ProviderID, time.Hour),
			node(machines[2].Name, "", 0),
		}
		for range 20 {
			nodes = append(nodes, node("foreign", "scaleway://"+sim.NewID(), 0))
		}
		list := len(cloud.Requests(nil))
		cloud.ClearLog()
		found, err := kube.NodesOf(t.Context(), client, machines, nodes)
		require.NoError(t, err)
		assert.Equal(t, map[string]*corev1.Node{machines[0].ID: &nodes[0], machines[1].ID: &nodes[1]}, found)
		assert.LessOrEqual(t, len(cloud.Requests(nil)), list, "the foreign Nodes share one list")

		cloud.Rotate()
		nodes = append(nodes, node("unheard of", "scaleway://"+sim.NewID(), 0))
		_, err = kube.NodesOf(t.Context(), client, machines, nodes)
		require.ErrorIs(t, err, nodegroup.ErrDenied, "the new Node may be the third machine's")
		_, err = kube.NodesOf(t.Context(), client, machines[:2], nodes)
		require.NoError(t, err)
	})
}
