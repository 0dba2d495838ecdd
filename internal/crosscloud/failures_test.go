package crosscloud

import (
	"context"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/datacrunchsim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/huaweicloudsim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/ranchersim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

func idsIn(state nodegroup.State, nodes []nodegroup.Node) (ids []string) {
	for _, node := range nodes {
		if node.State == state {
			ids = append(ids, node.ID)
		}
	}
	slices.Sort(ids)
	return ids
}

func (w *world) grow(client *nodegroup.Client, n int) {
	w.Helper()
	_, err := client.Resize(w.Context(), work, nodegroup.By(n))
	require.NoError(w, err)
}

func TestFailedSlotsKeepTheirIDsWhileRancherReplacesTheirMachines(t *testing.T) {
	replacing := slices.DeleteFunc(ranchersim.Variants(), func(f sim.Face) bool { return f.Behavior.ReplacesFailedAfter == 0 })
	// A Machine is ordered, fails and is deleted in 45 s. The delete comes at each stage of that.
	for seconds := 100; seconds < 145; seconds += 4 {
		onEach(t, replacing, 3, func(w *world) {
			client := w.connect()
			w.cloud.SetStock(work, 0, sim.ErrNoStock)
			w.grow(client, 3)
			time.Sleep(25 * time.Second)
			failed := idsIn(nodegroup.StateFailed, w.nodes(client))
			require.Len(w, failed, 3)
			for second := range seconds {
				time.Sleep(time.Second)
				nodes := w.nodes(client)
				require.Equal(w, failed, idsIn(nodegroup.StateFailed, nodes), "after %d s", second)
				require.Len(w, idsIn(nodegroup.StateRunning, nodes), 3)
				require.Len(w, nodes, 6+len(idsIn(nodegroup.StateDeleting, nodes)))
			}

			var refs []nodegroup.NodeRef
			for _, id := range failed {
				refs = append(refs, nodegroup.NodeRef{ID: id})
			}
			_, err := client.DeleteNodes(w.Context(), work, refs)
			require.NoError(w, err, "after %d s", seconds)
			time.Sleep(5 * time.Minute)
			assert.Equal(w, 3, w.cloud.Truth(work).Target)
			assert.Len(w, w.nodes(client), 3)
			assert.Empty(w, w.cloud.Casualties())
		})
	}
}

func TestAnOrderThatVanishesEndsAsAFailedNode(t *testing.T) {
	for name, vanish := range map[string]func(*world, *nodegroup.Client){
		"evicted while it provisions": func(w *world, client *nodegroup.Client) {
			w.grow(client, 1)
			time.AfterFunc(20*time.Second, func() { w.cloud.Evict(w.cloud.Truth(work).Machines[0].ID) })
		},
		"accepted and dropped": func(w *world, client *nodegroup.Client) {
			creates := func(r sim.Request) bool { return r.Method == http.MethodPost && r.Path == "/v1/instances" }
			w.cloud.Inject(sim.Fault{Match: creates, Effect: sim.Refuse, Status: http.StatusAccepted, Body: sim.NewID()})
			w.grow(client, 1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			onEach(t, datacrunchsim.Variants(), 0, func(w *world) {
				client := w.connect()
				vanish(w, client)
				ctx, cancel := context.WithTimeout(w.Context(), time.Hour)
				defer cancel()
				_, err := nodegroup.Wait(ctx, client, work)
				require.Error(w, err)
				require.NoError(w, ctx.Err())
				failed := idsIn(nodegroup.StateFailed, w.nodes(client))
				require.Len(w, failed, 1)

				_, err = client.DeleteNodes(w.Context(), work, []nodegroup.NodeRef{{ID: failed[0]}})
				require.NoError(w, err)
				time.Sleep(2 * time.Minute)
				assert.Empty(w, w.nodes(client))
				assert.Empty(w, w.cloud.Truth(work).Machines)
			})
		})
	}
}

func TestANodeThatIsStuckDeletingHidesNoFailure(t *testing.T) {
	stuck := func(b *sim.Behavior) { b.DeleteTime, b.Shortage = 1000*time.Hour, sim.ShortageLeavesSlots }
	onEach(t, []sim.Face{scalewaysim.Face.Vary("stuck", stuck), huaweicloudsim.CCE.Vary("stuck", stuck)}, 3, func(w *world) {
		_, err := w.connect().DeleteNodes(w.Context(), work, []nodegroup.NodeRef{w.ref(w.cloud.Truth(work).Machines[0])})
		require.NoError(w, err)
		time.Sleep(time.Hour)
		w.cloud.SetStock(work, 0, sim.ErrNoStock)
		w.grow(w.connect(), 1)
		time.Sleep(time.Hour)

		client := w.connect()
		nodes := w.nodes(client)
		assert.Len(w, idsIn(nodegroup.StateFailed, nodes), 1)
		assert.Len(w, idsIn(nodegroup.StateRunning, nodes), 2)
		group, err := client.Group(w.Context(), work)
		require.NoError(w, err)
		// The cloud may yet lower the target for the stuck node, so a lower one could cost another.
		assert.Contains(w, group.CannotShrink, "work-1 is still being deleted")
		_, err = client.Resize(w.Context(), work, nodegroup.By(-1))
		require.ErrorIs(w, err, nodegroup.ErrBusy)
		assert.Equal(w, 3, w.cloud.Truth(work).Target)
		assert.Len(w, w.cloud.Casualties(), 1)
	})
}

// shiftClock moves every time in the cloud's replies.
func (w *world) shiftClock(by time.Duration) {
	face, times := w.cloud.Face(), regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z`)
	w.cloud.Serve(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		reply := httptest.NewRecorder()
		face.ServeHTTP(reply, r)
		out.WriteHeader(reply.Code)
		_, _ = out.Write(times.ReplaceAllFunc(reply.Body.Bytes(), func(text []byte) []byte {
			at, err := time.Parse(time.RFC3339, string(text))
			assert.NoError(w, err)
			return at.Add(by).AppendFormat(nil, time.RFC3339)
		}))
	}))
}

func TestAShortageShowsThoughClocksDiffer(t *testing.T) {
	// These are the clouds that say when a failure happened.
	for _, shift := range []time.Duration{-time.Minute, -30 * time.Second, time.Minute} {
		onEach(t, []sim.Face{huaweicloudsim.AS, ranchersim.Face}, 1, func(w *world) {
			w.shiftClock(shift)
			w.cloud.SetStock(work, 0, sim.ErrNoStock)
			client := w.connect()
			w.grow(client, 1)
			ctx, cancel := context.WithTimeout(w.Context(), 3*time.Minute)
			defer cancel()
			_, err := nodegroup.Wait(ctx, client, work)
			assert.ErrorIs(w, err, nodegroup.ErrNoCapacity, "the cloud's clock is off by %v", shift)
			assert.Len(w, idsIn(nodegroup.StateFailed, w.nodes(client)), 1)
		})
	}
}
