package huaweicloud

import (
	"fmt"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/huaweicloudsim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

const roundTrip = 100 * time.Millisecond

func manyGroups(n, size int) (groups []sim.GroupSpec) {
	for i := range n {
		groups = append(groups, sim.GroupSpec{Name: fmt.Sprint("group-", i), Size: size, Max: size + 10})
	}
	return groups
}

func TestRequestsOfARefresh(t *testing.T) {
	for _, test := range []struct {
		face                               sim.Face
		groups, size, requests, roundTrips int
	}{
		{huaweicloudsim.CCE, 1, 0, 2, 1},
		{huaweicloudsim.CCE, 10, 50, 2, 1},
		{huaweicloudsim.CCE, 1, 5000, 4, 3},
		{huaweicloudsim.AS, 1, 0, 2, 2},
		{huaweicloudsim.AS, 10, 50, 11, 2},
		{huaweicloudsim.AS, 1, 5000, 51, 6},
	} {
		t.Run(fmt.Sprint(test.face.Name, " ", test.groups, "x", test.size), func(t *testing.T) {
			simulate(t, test.face, manyGroups(test.groups, test.size), func(w *world) {
				w.cloud.SetLatency(roundTrip)
				began := time.Now()
				nodes, err := w.client.Nodes(w.ctx, "group-0")
				require.NoError(w, err)
				assert.Len(w, nodes, test.size)
				assert.Len(w, w.cloud.Requests(nil), test.requests)
				assert.Equal(w, time.Duration(test.roundTrips)*roundTrip, time.Since(began))
			})
		})
	}
}

func TestOnlyNamedGroupsAreRead(t *testing.T) {
	simulate(t, huaweicloudsim.AS, manyGroups(250, 1), func(w *world) {
		w.connect(func(c *Config) { c.Groups = []string{" group-249 ", w.cloud.Truth("group-7").ID, "absent"} })
		groups, err := w.client.Groups(w.ctx)
		require.NoError(w, err)
		require.Len(w, groups, 2)
		assert.Equal(w, []string{"group-249", "group-7"}, []string{groups[0].Name, groups[1].Name})
		assert.Len(w, w.cloud.Requests(nil), 3+2)
	})
}

// TestPaceOfDeletes deletes as the autoscaler does, with a call for each node, and in one call.
func TestPaceOfDeletes(t *testing.T) {
	const cceWrite = 6 * time.Second
	for _, test := range []struct {
		face          sim.Face
		nodes, writes int
		within        time.Duration
	}{
		{huaweicloudsim.AS, 10, 1, time.Second},
		{huaweicloudsim.AS, 50, 1, time.Second},
		{huaweicloudsim.AS, 60, 2, 25 * time.Second},
		{quirks{OldRegion: true}.AS().Vary("old region", func(*sim.Behavior) {}), 25, 1 + 3, 50 * time.Second},
		{huaweicloudsim.CCE, 10, 10, time.Second},
		{huaweicloudsim.CCE, 50, 50, 40*cceWrite + time.Second},
	} {
		for _, perCall := range []int{1, test.nodes} {
			t.Run(fmt.Sprint(test.face.Name, " ", test.nodes, " by ", perCall), func(t *testing.T) {
				simulate(t, test.face, sized(test.nodes+2), func(w *world) {
					nodes, began := w.nodes(), time.Now()
					w.cloud.SetLatency(roundTrip)
					w.cloud.ClearLog()
					var callers sync.WaitGroup
					for i := 0; i < test.nodes; i += perCall {
						callers.Go(func() { assert.NoError(w, w.delete(nodes[i:i+perCall]...)) })
					}
					callers.Wait()
					w.Logf("%s, %d reads", time.Since(began), len(w.cloud.Requests(sim.Reads)))
					assert.Less(w, time.Since(began), test.within)
					assert.Len(w, w.writes(), test.writes)
					w.endsWith(2, test.nodes)
				})
			})
		}
	}
}

func benchmarkClient(b *testing.B, face sim.Face) (*sim.Cloud, *nodegroup.Client) {
	b.Helper()
	cloud := face.Open(manyGroups(10, 500)...)
	unlimited, err := transport.NewLimiter(transport.Limits{Rate: math.Inf(1)})
	require.NoError(b, err)
	client, err := New(configFor(face, cloud, nodegroup.SecretValue(cloud.Secret())), nodegroup.WithHTTPClient(cloud.HTTPClient()), nodegroup.WithLimiter(unlimited))
	require.NoError(b, err)
	return cloud, client
}

// BenchmarkRefresh reads 5,000 nodes. The simulator's time is included.
func BenchmarkRefresh(b *testing.B) {
	for _, face := range []sim.Face{huaweicloudsim.CCE, huaweicloudsim.AS} {
		b.Run(face.Name, func(b *testing.B) {
			cloud, client := benchmarkClient(b, face)
			for b.Loop() {
				require.NoError(b, client.Refresh(b.Context()))
			}
			b.ReportMetric(float64(len(cloud.Requests(nil)))/float64(b.N), "requests/op")
		})
	}
}

func BenchmarkLocate(b *testing.B) {
	cloud, client := benchmarkClient(b, huaweicloudsim.AS)
	ref := nodegroup.NodeRef{ProviderID: "huaweicloud://" + cloud.Truth("group-9").Machines[499].ID}
	require.NoError(b, client.Refresh(b.Context()))
	for b.Loop() {
		if _, err := client.Locate(b.Context(), ref); err != nil {
			b.Fatal(err)
		}
	}
}
