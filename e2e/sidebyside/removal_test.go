package sidebyside_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

const idlePerGroup = 10

func BenchmarkRemove10(b *testing.B) { benchmarkRemoval(b, fleets, 1, 0) }
func BenchmarkRemove50(b *testing.B) { benchmarkRemoval(b, fleets, 5, 0) }

// BenchmarkRemoveBatched has the autoscaler name a group's ten nodes in one call. That
// is not its default, but helps providers whose calls get in each other's way.
func BenchmarkRemoveBatched(b *testing.B) { benchmarkRemoval(b, fleets[:1], 1, 2*time.Second) }

// benchmarkRemoval times the way from the end of the pods on some groups' nodes to
// the cloud's having begun to delete the last of those machines.
func benchmarkRemoval(b *testing.B, fleets []fleet, groups int, batchFor time.Duration) {
	flags := map[string]string{
		"scale-down-unneeded-time":       "1s", // The default only adds ten minutes to either side.
		"node-deletion-batcher-interval": batchFor.String(),
	}
	compare(b, fleets, flags, func(t *trial) {
		idle := map[string]string{}
		for _, group := range t.groups[:groups] {
			for _, machine := range t.cloud.Truth(group.Name).Machines[:idlePerGroup] {
				idle[machine.Name] = t.pods[machine.Name]
			}
		}
		// Either side begins with a whole scan interval to wait.
		t.awaitEndOfLoop()
		t.cloud.ClearLog()
		began := time.Now()
		t.RemovePods(slices.Collect(maps.Values(idle))...)

		var removed, wrong []sim.Machine
		finished := t.within(*patience, func() bool {
			for _, machine := range t.cloud.Casualties() {
				if _, named := idle[machine.Name]; named {
					removed = append(removed, machine)
				} else {
					wrong = append(wrong, machine)
				}
				if t.provider.deletesNodes {
					require.NoError(t.b, t.Client.CoreV1().Nodes().Delete(t.b.Context(), machine.Name, metav1.DeleteOptions{}))
				}
			}
			return len(removed) == len(idle)
		})
		if t.provider.ours() {
			require.Empty(t.b, wrong, "busy machines were deleted")
		}

		took := *patience
		if finished {
			first, last := slices.MinFunc(removed, byDeletion).Deleted, slices.MaxFunc(removed, byDeletion).Deleted
			took = last.Sub(began)
			t.report(last.Sub(first).Seconds(), "s-first-to-last", true)
		}
		t.report(took.Seconds(), "s", finished)
		t.report(float64(len(removed)), "removed", true)
		t.report(float64(len(wrong)), "busy-removed", true)
		t.report(float64(len(t.cloud.Requests(nil))), "requests", true)
		t.report(float64(len(t.cloud.Requests(refused))), "refused", true)
	})
}

func byDeletion(a, b sim.Machine) int { return a.Deleted.Compare(b.Deleted) }
