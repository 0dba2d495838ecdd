package datacrunch

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/datacrunchsim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// withGroups adds n empty groups, and returns their names.
func (w *world) withGroups(n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprint("group", i))
		w.cloud.AddGroup(sim.GroupSpec{Name: names[i], Max: 1})
		w.config.Groups = append(w.config.Groups, Group{Name: names[i], MaxSize: 1})
	}
	w.restart()
	return names
}

func TestWaitingGroupsKeepToTheLimitOnLists(t *testing.T) {
	inWorld(t, datacrunchsim.Face.Vary("slow boot", func(b *sim.Behavior) { b.BootTime = 100 * time.Second }), Group{}, func(w *world) {
		w.cloud.SetLatency(50 * time.Millisecond)
		var writes sync.WaitGroup
		for _, name := range w.withGroups(12) {
			writes.Go(func() {
				_, err := w.client.Resize(w.Context(), name, nodegroup.By(1))
				assert.NoError(w, err)
				time.Sleep(10 * time.Second)
				// It waits for the instance to end its provisioning.
				_, err = w.client.DeleteNodes(w.Context(), name, []nodegroup.NodeRef{{ID: w.cloud.Truth(name).Machines[0].ID}})
				assert.NoError(w, err)
				assert.Empty(w, w.cloud.Truth(name).Live())
			})
		}
		w.client.Run(w.within(3 * time.Minute))
		writes.Wait()

		sent := w.cloud.Requests(lists)
		require.Greater(w, len(sent), 120)
		for n := 120; n < len(sent); n++ {
			require.GreaterOrEqual(w, sent[n].Time.Sub(sent[n-120].Time), time.Minute)
		}
	})
}

func TestASharedListIsFreshAndOutlivesItsLeader(t *testing.T) {
	for name, leaves := range map[string]bool{"stays": false, "leaves": true} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, datacrunchsim.Face, Group{}, func(w *world) {
				other := w.withGroups(1)[0]
				for range readBurst {
					_, err := w.client.Resize(w.Context(), gpu, nodegroup.To(0))
					require.NoError(w, err)
				}
				w.cloud.ClearLog()
				ctx, leave := context.WithCancel(w.Context())
				defer leave()
				var leader sync.WaitGroup
				leader.Go(func() { _, _ = w.client.Resize(ctx, other, nodegroup.To(0)) })
				synctest.Wait()
				_, err := w.cloud.Create(gpu, "newcomer")
				require.NoError(w, err)
				if leaves {
					time.AfterFunc(time.Millisecond, leave)
				}

				resized, err := w.client.Resize(w.Context(), gpu, nodegroup.To(1))
				leader.Wait()
				require.NoError(w, err)
				assert.Equal(w, nodegroup.Resized{From: 1, To: 1}, resized)
				assert.Len(w, w.cloud.Requests(lists), 1)
			})
		})
	}
}
