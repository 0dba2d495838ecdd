package autoscaler_test

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/ranchersim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"
	"github.com/nodegroupkit/nodegroupkit/rancher"
)

// Rancher's provider IDs are opaque, so it is asked about every other cloud's Nodes.
func TestASickCloudLeavesAnotherItsNodes(t *testing.T) {
	const noCluster = `{"kind":"Status","reason":"NotFound","code":404,"details":{"name":"` + ranchersim.ClusterName + `"}}`
	for fault, sicken := range map[string]func(cloud *sim.Cloud, tokenFile string) error{
		"it answers 400": func(cloud *sim.Cloud, _ string) error {
			cloud.Inject(sim.Reply(http.StatusBadRequest, nil, sim.Always))
			return nil
		},
		"its cluster is gone": func(cloud *sim.Cloud, _ string) error {
			cloud.Inject(sim.Fault{Times: sim.Always, Effect: sim.Refuse, Status: http.StatusNotFound, Body: noCluster})
			return nil
		},
		"its token file is emptied": func(_ *sim.Cloud, tokenFile string) error { return os.Truncate(tokenFile, 0) },
	} {
		for name, wrap := range wrappers {
			bubble(t, fault+", "+name, func(t *testing.T) {
				sick, tokenFile := ranchersim.Face.Open(sim.GroupSpec{Name: "edge", Size: 2, Max: 5}), filepath.Join(t.TempDir(), "token")
				require.NoError(t, os.WriteFile(tokenFile, []byte(sick.Secret()), 0o600))
				sickClient, err := rancher.New(rancher.Config{URL: sim.URL, Token: nodegroup.SecretFile(tokenFile), ClusterName: ranchersim.ClusterName},
					nodegroup.WithHTTPClient(sick.HTTPClient()))
				require.NoError(t, err)
				healthy, healthyClient, pool := scalewayCloud(t, scalewaysim.Face, sim.GroupSpec{Size: 2, Max: 5})
				c := start(t, join(t, wrap(sickClient), healthyClient))
				edgeNode := nodesOf(ranchersim.Face, sick, "edge")[0]
				require.Equal(t, "edge", c.groupOf(edgeNode))

				require.NoError(t, sicken(sick, tokenFile))
				c.run(2 * time.Minute)
				require.ErrorIs(t, sickClient.Refresh(t.Context()), nodegroup.ErrInvalid)
				require.NoError(t, c.IncreaseSize(t.Context(), pool, 1))
				c.run(10 * time.Minute)
				assert.Equal(t, map[string][2]int{"edge": {2, 2}, pool: {0, 5}}, c.bounds())
				assert.Equal(t, "edge", c.groupOf(edgeNode))
				nodes := nodesOf(scalewaysim.Face, healthy, pool)
				require.Len(t, nodes, 3)
				for _, node := range nodes {
					assert.Equal(t, pool, c.groupOf(node))
				}
				require.NoError(t, c.delete(pool, nodes[0]))
				assert.Equal(t, 2, healthy.Truth(pool).Target)
			})
		}
	}
}

func TestANewGroupWithATakenIDHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		later, laterClient := simulated(t, ranchersim.Face, sim.GroupSpec{Name: "edge", Size: 1, Max: 3})
		first, firstClient := fakeCloud(t, fake.Config{Groups: []fake.Group{{Name: "gpu", Size: 1, MaxSize: 5}}})
		c := start(t, join(t, laterClient, firstClient))
		later.AddGroup(sim.GroupSpec{Name: "gpu", Size: 2, Max: 9})
		c.run(2 * time.Minute)

		assert.Equal(t, map[string][2]int{"edge": {0, 3}, "gpu": {0, 5}}, c.bounds())
		assert.Equal(t, "gpu", c.groupOf(nodeOf(c.instances("gpu")[0])))
		newcomer := nodesOf(ranchersim.Face, later, "gpu")[0]
		assert.Empty(t, c.groupOf(newcomer))
		require.ErrorIs(t, c.delete("gpu", newcomer), nodegroup.ErrInvalid)
		require.NoError(t, c.IncreaseSize(t.Context(), "gpu", 1))
		assert.Len(t, first.Calls(fake.OpGrow), 1)
		assert.Empty(t, later.Requests(sim.Writes))
	})
}

func TestAnUnreadableGroupHoldsUpNoOther(t *testing.T) {
	for name, fromTheStart := range map[string]bool{"later": false, "from the start": true} {
		bubble(t, name, func(t *testing.T) {
			cloud, client := newOddCloud(t, machine("a", "server-a", nodegroup.StateRunning))
			readable := nodegroup.Reading{
				Group:    nodegroup.Group{ID: "bad", Name: "bad", MaxSize: 5, TargetSize: 1, Autoscaled: true},
				Machines: []nodegroup.Machine{machine("b", "server-b", nodegroup.StateRunning)}, Handle: cloud,
			}
			show := func(bad nodegroup.Reading) { cloud.set(func(c *oddCloud) { c.others = []nodegroup.Reading{bad} }) }
			want, wantGroup := map[string][2]int{"pool": {0, 10}}, ""
			if !fromTheStart {
				show(readable)
				require.NoError(t, client.Refresh(t.Context()))
				want["bad"], wantGroup = [2]int{1, 1}, "bad"
			}
			unreadable := readable
			unreadable.Machines, unreadable.Err = nil, nodegroup.Errorf(nodegroup.ErrDenied, "no")
			show(unreadable)
			c := start(t, client)
			c.run(2 * time.Minute)
			assert.Equal(t, want, c.bounds())
			assert.Equal(t, wantGroup, c.groupOf(kubeNode("b", "server-b")))
			assert.Equal(t, "pool", c.groupOf(kubeNode("a", "server-a")))
			require.NoError(t, c.IncreaseSize(t.Context(), "pool", 1))

			show(readable)
			c.run(2 * time.Minute)
			assert.Equal(t, [2]int{0, 5}, c.bounds()["bad"])
		})
	}
}

// hiding embeds a client, and so has its Snapshot method, which knows nothing of the filter.
type hiding struct{ *nodegroup.Client }

func (h hiding) Groups(ctx context.Context) ([]nodegroup.Group, error) {
	groups, err := h.Client.Groups(ctx)
	return slices.DeleteFunc(groups, func(g nodegroup.Group) bool { return g.ID == "database" }), err
}

func TestAGroupThatAWrapperHidesIsNotOffered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, client := fakeCloud(t, fake.Config{Groups: []fake.Group{{Name: "database", Size: 1, MaxSize: 5}, {Name: "pool", MaxSize: 5}}})
		assert.Equal(t, map[string][2]int{"pool": {0, 5}}, start(t, hiding{client}).bounds())
		assert.Equal(t, map[string][2]int{"pool": {0, 5}}, start(t, join(t, &hiding{client})).bounds())
	})
}
