package rancher

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/ranchersim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

func pools(count, size int) (groups []sim.GroupSpec) {
	for i := range count {
		groups = append(groups, sim.GroupSpec{Name: fmt.Sprint("pool", i), Size: size, Max: size + 1})
	}
	return groups
}

func TestRefreshIsTwoRequestsAndOneForEachFurtherPage(t *testing.T) {
	for _, test := range []struct{ pools, size, requests int }{{1, 0, 2}, {50, 10, 2}, {3, 167, 3}} {
		withRig(t, ranchersim.Face, pools(test.pools, test.size), func(r *rig) {
			require.NoError(r, r.client.Refresh(r.Context()))
			r.cloud.ClearLog()
			assert.Equal(r, test.size, r.group("pool0").TargetSize)
			assert.Len(r, r.cloud.Requests(nil), test.requests)
		})
	}
}

func TestPagedListIsWhole(t *testing.T) {
	withPool(t, 600, func(r *rig) {
		secondPage := func(q sim.Request) bool { return strings.Contains(q.Query, "continue=") }
		r.cloud.Inject(sim.Reply(http.StatusGone, secondPage, 1))
		assert.Equal(r, map[nodegroup.State]int{nodegroup.StateRunning: 600}, r.states())
		r.answer(secondPage, http.StatusOK, `{"kind":"MachineList"}`)
		require.ErrorIs(r, r.client.Refresh(r.Context()), nodegroup.ErrUnavailable)
	})
}

func TestVersionIsDiscoveredAgainAfterAnUpgrade(t *testing.T) {
	withPool(t, 2, func(r *rig) {
		r.server.SetVersion(ranchersim.V1Beta1)
		assert.Len(r, r.nodes(), 2)
		r.server.SetVersion(ranchersim.V1Beta2)
		assert.Len(r, r.nodes(), 2)
		r.server.SetVersion("v2")
		require.ErrorIs(r, r.client.Refresh(r.Context()), errors.ErrUnsupported)

		r.config.ClusterAPIVersion = ranchersim.V1Beta1
		r.restart()
		require.ErrorContains(r, r.client.Refresh(r.Context()), "clusterAPIVersion")
	})
}

func TestWrongClusterOrURLNeverMeansGone(t *testing.T) {
	withPool(t, 2, func(r *rig) {
		r.config.ClusterName = "typo"
		r.restart()
		_, err := r.client.Locate(r.Context(), nodegroup.NodeRef{ProviderID: "rke2://work-1"})
		require.ErrorIs(r, err, nodegroup.ErrInvalid)
		require.ErrorContains(r, err, "clusterName")

		r.config.URL += "/dashboard"
		r.restart()
		_, err = r.client.Locate(r.Context(), nodegroup.NodeRef{ProviderID: "rke2://work-1"})
		require.ErrorIs(r, err, nodegroup.ErrUnavailable)
		require.NotErrorIs(r, err, nodegroup.ErrNotFound)
	})
}

func TestReadOnlyPools(t *testing.T) {
	for name, test := range map[string]struct {
		fields    sim.Object
		reason    string
		allowable bool
	}{
		"etcd":                 {sim.Object{"etcdRole": true}, "allowPools", true},
		"control plane":        {sim.Object{"controlPlaneRole": true}, "allowPools", true},
		"Rancher's autoscaler": {sim.Object{"autoscalingMinSize": 0, "autoscalingMaxSize": 9}, "own autoscaler", true},
		"null quantity":        {sim.Object{"quantity": nil}, "no quantity", false},
		"odd quantity":         {sim.Object{"quantity": "many"}, "no quantity", false},
		"bad bounds":           {sim.Object{"machineDeploymentAnnotations": sim.Object{minSizeAnnotation: "5", maxSizeAnnotation: "3"}}, "min-size", false},
	} {
		t.Run(name, func(t *testing.T) {
			withPool(t, 3, func(r *rig) {
				r.server.EditPool(work, func(pool sim.Object) {
					for key, value := range test.fields {
						pool[key] = value
					}
				})
				assert.Contains(r, r.group(work).ReadOnly, test.reason)
				assert.Equal(r, 3, r.group(work).TargetSize)
				assert.Empty(r, r.group("other").ReadOnly)
				_, err := r.client.DeleteNodes(r.Context(), work, named("work-1"))
				require.ErrorIs(r, err, errors.ErrUnsupported)
				assert.Empty(r, r.cloud.Requests(sim.Writes))

				r.config.AllowPools = []string{" work "}
				r.restart()
				_, err = r.client.Resize(r.Context(), work, nodegroup.By(1))
				assert.Equal(r, test.allowable, err == nil, "%v", err)
			})
		})
	}
}

func TestAllowedControlPlaneKeepsItsLastNode(t *testing.T) {
	withPool(t, 1, func(r *rig) {
		r.server.EditPool(work, func(pool sim.Object) { pool["controlPlaneRole"] = true })
		r.config.AllowPools = []string{work}
		r.restart()
		_, err := r.client.DeleteNodes(r.Context(), work, named("work-1"), nodegroup.IgnoreMinimum())
		require.ErrorIs(r, err, nodegroup.ErrOutOfBounds)
	})
}

func TestPoolWithoutBothAnnotationsIsHeldAtItsSize(t *testing.T) {
	withPool(t, 3, func(r *rig) {
		r.annotatePool(sim.Object{maxSizeAnnotation: "9"})
		group := r.group(work)
		assert.Equal(r, []any{3, 3, false, ""}, []any{group.MinSize, group.MaxSize, group.Autoscaled, group.ReadOnly})
		r.restart(nodegroup.WithBounds(work, 0, 4))
		r.mustResize(nodegroup.To(4))
	})
}

func TestOddMachinesFailNoList(t *testing.T) {
	withPool(t, 2, func(r *rig) {
		r.server.EditMachine(r.machine("work-1").ID, func(m sim.Object) {
			m["spec"], m["status"] = sim.Object{}, sim.Object{"phase": "Hibernating", "conditions": "none", "failureReason": "CreateError"}
		})
		r.server.EditMachine(r.machine("work-2").ID, func(m sim.Object) {
			m["status"] = sim.Object{"phase": "Failed", "failureReason": "UpdateError", "addresses": 7}
		})
		assert.Equal(r, map[nodegroup.State]int{nodegroup.StateRunning: 2}, r.states())
	})
}

func TestGrowthDependsOnItsOwnPoolAlone(t *testing.T) {
	for pool, want := range map[string]struct{ writes, size int }{"other": {1, 4}, work: {2, 6}} {
		withPool(t, 3, func(r *rig) {
			r.cloud.Inject(sim.Fault{Match: quantityWrites, Before: func() {
				r.server.EditPool(pool, func(spec sim.Object) { spec["quantity"] = 5 })
			}})
			r.mustResize(nodegroup.By(1))
			assert.Len(r, r.cloud.Requests(quantityWrites), want.writes, pool)
			r.endsWith(want.size)
			assert.GreaterOrEqual(r, r.group(pool).TargetSize, 5, "the other writer's change was lost")
		})
	}
}

// A provider ID is opaque: only an exact match finds a Machine.
func FuzzProviderID(f *testing.F) {
	for _, id := range []string{"rke2://work-1", "k3s://work-1", "RKE2://work-1", "rke2://work-1/", "rke2://", "aws:///eu-west-1a/work-1", ""} {
		f.Add(id)
	}
	f.Fuzz(func(t *testing.T, id string) {
		withPool(t, 2, func(r *rig) {
			// The Machine's name counts for nothing on another cluster's Node.
			theirs := map[string]string{clusterNameKey: "theirs", nodeMachineAnnotation: "work-2"}
			node, err := r.client.Locate(r.Context(), nodegroup.NodeRef{ProviderID: id, Annotations: theirs})
			if err == nil {
				assert.Contains(r, []string{node.ProviderID, node.ID, node.Name}, id)
			} else {
				require.ErrorIs(r, err, nodegroup.ErrNotFound)
				assert.NotEqual(r, "rke2://work-1", id)
			}
		})
	})
}

func BenchmarkRefresh(b *testing.B) {
	client := benchmarkClient(b, pools(10, 500))
	for b.Loop() {
		require.NoError(b, client.Refresh(b.Context()))
	}
}

func BenchmarkLocate(b *testing.B) {
	client := benchmarkClient(b, pools(10, 500))
	ref := nodegroup.NodeRef{ProviderID: "rke2://pool0-7", Annotations: ranchersim.NodeAnnotations(sim.Machine{Name: "pool0-7"})}
	for b.Loop() {
		if _, err := client.Locate(b.Context(), ref); err != nil {
			b.Fatal(err)
		}
	}
}

func benchmarkClient(b *testing.B, groups []sim.GroupSpec) *nodegroup.Client {
	cloud := ranchersim.Face.Open(groups...)
	unlimited, err := transport.NewLimiter(transport.Limits{Rate: math.Inf(1)})
	require.NoError(b, err)
	client, err := harness(ranchersim.Face).Connect(cloud, nodegroup.SecretValue(cloud.Secret()), nodegroup.WithHTTPClient(cloud.HTTPClient()), nodegroup.WithLimiter(unlimited))
	require.NoError(b, err)
	require.NoError(b, client.Refresh(b.Context()))
	return client
}
