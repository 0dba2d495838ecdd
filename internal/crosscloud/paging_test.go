package crosscloud

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/huaweicloudsim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// pagedByPosition are the clouds that page nodes by number. A deleted node leaves their lists at once.
func pagedByPosition() []sim.Face {
	atOnce := func(b *sim.Behavior) { b.DeleteTime, b.ListLag = 0, 0 }
	return []sim.Face{scalewaysim.Face.Vary("quick deletes", atOnce), huaweicloudsim.AS.Vary("quick deletes", atOnce)}
}

func TestANodeThatMovesBetweenPagesIsNotTakenForGone(t *testing.T) {
	secondPage := func(r sim.Request) bool {
		return strings.Contains(r.Query, "page=2") || strings.Contains(r.Query, "start_number=100")
	}
	// These are at the boundary of the pages, oldest first and newest first.
	for _, named := range []int{49, 50, 99, 100} {
		for _, replaced := range []int{0, 149} {
			onEach(t, pagedByPosition(), 150, func(w *world) {
				client, machines := w.connect(), w.cloud.Truth(work).Machines
				w.nodes(client)
				w.cloud.Inject(sim.Fault{Match: secondPage, Before: func() { w.cloud.Evict(machines[replaced].ID) }})
				deletions, err := client.DeleteNodes(w.Context(), work, []nodegroup.NodeRef{w.ref(machines[named])})
				require.NoError(w, err)
				assert.Equal(w, nodegroup.OutcomeAccepted, deletions[0].Outcome)
				time.Sleep(time.Minute)
				lost := w.cloud.Casualties()
				require.Len(w, lost, 1)
				assert.Equal(w, machines[named].ID, lost[0].ID)
			})
		}
	}
}

func TestALargeGroupThatKeepsGrowingIsListed(t *testing.T) {
	const size = 5000
	onEach(t, pagedByPosition(), size, func(w *world) {
		w.cloud.SetLatency(150 * time.Millisecond)
		ctx, stop := context.WithCancel(w.Context())
		defer stop()
		go func() {
			for target := size + 1; ctx.Err() == nil; target++ {
				_, err := w.cloud.SetTarget(work, target)
				assert.NoError(w, err)
				time.Sleep(time.Second)
			}
		}()
		client := w.connect()
		for range 4 {
			time.Sleep(4700 * time.Millisecond)
			before := w.cloud.Truth(work).Machines
			listed := map[string]bool{}
			for _, node := range w.nodes(client) {
				listed[node.Name] = true
			}
			for _, m := range before {
				require.True(w, listed[m.Name], m.Name)
			}
		}
	})
}

func TestAListAtRestCostsOneRequestAPage(t *testing.T) {
	onEach(t, pagedByPosition(), 1000, func(w *world) {
		assert.Len(w, w.nodes(w.connect()), 1000)
		assert.Len(w, w.cloud.Requests(nil), 1+10)
	})
}
