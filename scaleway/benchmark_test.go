package scaleway

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

func BenchmarkLocate(b *testing.B) {
	for _, size := range []int{100, 5000} {
		b.Run(fmt.Sprint(size, " nodes"), func(b *testing.B) {
			c := newCluster(b, scalewaysim.Face, sim.GroupSpec{Name: "a", Size: size, Max: size})
			nodes, err := c.Nodes(b.Context(), "a")
			require.NoError(b, err)
			c.ClearLog()
			for i := 0; b.Loop(); i++ {
				if _, err := c.Locate(b.Context(), nodegroup.NodeRef{ProviderID: nodes[i%size].ProviderID}); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(len(c.Requests(nil))), "requests")
		})
	}
}

// BenchmarkDeleteTen sets one call beside ten bare DELETEs in a row, which is what
// the Cluster Autoscaler's provider sends for it, at 100 ms a request.
func BenchmarkDeleteTen(b *testing.B) {
	for name, remove := range map[string]func(cluster, []nodegroup.NodeRef){
		"one call": func(c cluster, refs []nodegroup.NodeRef) {
			_, err := c.DeleteNodes(b.Context(), "a", refs)
			require.NoError(b, err)
		},
		"in a row": func(c cluster, refs []nodegroup.NodeRef) {
			for _, ref := range refs {
				req, err := http.NewRequest(http.MethodDelete, sim.URL+"/k8s/v1/regions/fr-par/nodes/"+ref.ID, nil)
				require.NoError(b, err)
				req.Header.Set("X-Auth-Token", c.Secret())
				reply, err := c.HTTPClient().Do(req)
				require.NoError(b, err)
				reply.Body.Close()
			}
		},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				c := newCluster(b, scalewaysim.Face, sim.GroupSpec{Name: "a", Size: 20, Max: 20})
				refs := c.refs(b, "a", nodegroup.StateRunning)[:10]
				c.SetLatency(100 * time.Millisecond)
				b.StartTimer()
				remove(c, refs)
				require.Equal(b, 10, c.Truth("a").Target)
			}
		})
	}
}
