package autoscaler_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodegroupkit/nodegroupkit/autoscaler"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
)

// recklessCore asks for anything that the autoscaler might, from instance lists of any
// age and with no regard for its timers.
type recklessCore struct {
	core
	cloud  *sim.Cloud
	pool   string
	random *rand.Rand
	// nodes holds the registered machines' Nodes, and drained those that may go.
	nodes   []*corev1.Node
	seen    map[string]bool
	drained map[string]bool
	cached  []autoscaler.Instance
}

func (r *recklessCore) register() {
	for _, m := range r.cloud.Truth(r.pool).Machines {
		if m.Phase == sim.Running && !r.seen[m.ID] {
			r.nodes, r.seen[m.ID] = append(r.nodes, kubeNode(m.ID, scalewaysim.ProviderID(m))), true
		}
	}
	for _, node := range r.nodes {
		// An outage may fail it.
		_, _, _ = r.GroupForNode(r.t.Context(), node)
	}
}

func (r *recklessCore) act() {
	ctx, cancel := context.WithTimeout(r.t.Context(), 5*time.Second)
	defer cancel()
	// Any write may be refused. What counts is what it did to the cloud.
	switch r.random.IntN(8) {
	case 0:
		_ = r.IncreaseSize(ctx, r.pool, 1+r.random.IntN(3))
	case 1:
		_ = r.DecreaseTargetSize(ctx, r.pool, -1-r.random.IntN(3))
	case 2:
		node := r.nodes[r.random.IntN(len(r.nodes))]
		r.drained[node.Name] = true
		_ = r.DeleteNodes(ctx, r.pool, []*corev1.Node{node})
	case 3:
		_ = r.DeleteNodes(ctx, r.pool, r.failed(r.pool))
	case 4:
		r.cached = r.instances(r.pool)
	case 5:
		for _, instance := range r.cached {
			if !slices.ContainsFunc(r.nodes, func(node *corev1.Node) bool { return node.Spec.ProviderID == instance.ID }) {
				_ = r.DeleteNodes(ctx, r.pool, []*corev1.Node{unregistered(instance.ID)})
				break
			}
		}
	case 6:
		r.cloud.SetStock(r.pool, r.random.IntN(4)-1, sim.ErrNoStock)
	}
}

func TestNoSequenceOfCallsCostsAnUndrainedNode(t *testing.T) {
	for _, face := range scalewaysim.Variants() {
		for seed := range uint64(2) {
			bubble(t, fmt.Sprint(face.Name, "/", seed), func(t *testing.T) {
				cloud, client, pool := scalewayCloud(t, face, sim.GroupSpec{Size: 4, Max: 20})
				r := &recklessCore{
					core: start(t, client), cloud: cloud, pool: pool,
					random: rand.New(rand.NewPCG(seed, 0)), seen: map[string]bool{}, drained: map[string]bool{},
				}
				cloud.Chaos(seed, 0.15)
				for range 150 {
					r.run(scanInterval)
					r.register()
					r.act()
					for _, lost := range cloud.Casualties() {
						require.True(t, r.drained[lost.ID] || !r.seen[lost.ID], "%s was lost", lost.Name)
					}
				}

				cloud.Heal()
				r.run(10 * time.Minute)
				require.NoError(t, r.delete(pool, r.failed(pool)...))
				r.run(10 * time.Minute)
				assert.Equal(t, cloud.Truth(pool).Target, r.target(pool), "something stayed hidden or presumed")
				assert.Len(t, r.instances(pool), r.target(pool))
			})
		}
	}
}
