package capacity_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/capacity"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/cloudsim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/multi"
)

// threeClouds has ten groups, from "g0" for the cheapest. The first three are sold out, and each is
// on another cloud.
type threeClouds struct {
	clouds []*cloudsim.Cloud
	client *multi.Client
	// need is for two nodes of any of the groups.
	need capacity.Need
}

func startThreeClouds(tb testing.TB, shortage cloudsim.Shortage, speed float64) (c threeClouds) {
	tb.Helper()
	var prices []nodegroup.Option
	for i, kind := range []cloudsim.Kind{cloudsim.HuaweiCCE, cloudsim.DataCrunch, cloudsim.Scaleway} {
		config := cloudsim.Config{Kind: kind, Shortage: shortage, Latency: 100 * time.Millisecond, Speed: speed}
		for n := i; n < 10; n += 3 {
			name := fmt.Sprint("g", n)
			c.need.Nodes, c.need.Groups = 2, append(c.need.Groups, name)
			config.Groups, prices = append(config.Groups, cloudsim.Group{Name: name, MaxSize: 5}), append(prices, nodegroup.WithPrice(name, euros(float64(n+1))))
		}
		c.clouds = append(c.clouds, cloudsim.Start(tb, config))
		c.clouds[i].SetStock(config.Groups[0].Name, 0)
	}
	c.client = cloudsim.Join(tb, c.clouds, prices...)
	return c
}

// breakStockCalls leaves an order as the only way to find out what is sold out.
func (c threeClouds) breakStockCalls() {
	asksForStock := func(r cloudsim.Request) bool { return strings.Contains(r.Path, "availability") }
	for _, cloud := range c.clouds {
		cloud.Inject(cloudsim.Fault{Match: asksForStock, Times: -1, Status: http.StatusNotFound})
	}
}

func TestANeedFallsOverAcrossClouds(t *testing.T) {
	for _, shortage := range []cloudsim.Shortage{cloudsim.RefusedResize, cloudsim.LateFailure} {
		synctest.Test(t, func(t *testing.T) {
			c := startThreeClouds(t, shortage, 1)
			c.breakStockCalls()
			for i, want := range [][]string{{"g0", "g1", "g2", "g3"}, {"g3"}} {
				var tried []string
				_, err := capacity.Acquire(t.Context(), c.client, c.need, capacity.WithProgress(func(a capacity.Attempt) {
					group, err := c.client.Group(t.Context(), a.Group)
					require.NoError(t, err)
					tried = append(tried, group.Name)
				}))
				require.NoError(t, err)
				assert.Equal(t, want, slices.Compact(tried))
				for n := range 10 {
					assert.Equal(t, map[int]int{3: 2 + 2*i}[n], c.clouds[n%3].TargetSize(fmt.Sprint("g", n)), "g%d", n)
				}
			}
		})
	}
}

// BenchmarkFallOver reports how long the order that succeeds takes to reach its cloud: from the
// call where the clouds refuse, and from when the last failure shows where they fail late.
func BenchmarkFallOver(b *testing.B) {
	for _, way := range []struct {
		name       string
		shortage   cloudsim.Shortage
		stockCalls bool
	}{
		{"refused", cloudsim.RefusedResize, true}, {"refused, no stock calls", cloudsim.RefusedResize, false}, {"late, no stock calls", cloudsim.LateFailure, false},
	} {
		b.Run(way.name, func(b *testing.B) {
			var first, second time.Duration
			for range b.N {
				c := startThreeClouds(b, way.shortage, 30)
				if !way.stockCalls {
					c.breakStockCalls()
				}
				_, err := capacity.Rank(b.Context(), c.client, c.need)
				require.NoError(b, err)
				first += c.timeOrder(b, way.shortage == cloudsim.LateFailure)
				second += c.timeOrder(b, false)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(first.Seconds()/float64(b.N), "s/first")
			b.ReportMetric(second.Seconds()/float64(b.N), "s/second")
		})
	}
}

func (c threeClouds) timeOrder(b *testing.B, fromFailure bool) time.Duration {
	b.Helper()
	since, size, done := time.Now(), c.clouds[0].TargetSize("g3"), make(chan error, 1)
	go func() {
		_, err := capacity.Acquire(b.Context(), c.client, c.need)
		done <- err
	}()
	await := func(holds func() bool) time.Time {
		require.Eventually(b, holds, time.Minute, time.Millisecond)
		return time.Now()
	}
	if fromFailure {
		failed := func(m cloudsim.Machine) bool { return m.State == nodegroup.StateFailed }
		since = await(func() bool { return slices.ContainsFunc(c.clouds[2].Machines("g2"), failed) })
	}
	ordered := await(func() bool { return c.clouds[0].TargetSize("g3") > size })
	require.NoError(b, <-done)
	return ordered.Sub(since)
}

func BenchmarkRank(b *testing.B) {
	groups := make([]fake.Group, 2000)
	for i := range groups {
		groups[i] = gpus(fmt.Sprint("g", i), "H100", int64(40+i%3*40), euros(float64(1+i*7919%1000)))
	}
	cloud := fake.New(fake.Config{Groups: groups})
	client, need := clientOf(b, cloud, nodegroup.WithSnapshotAge(time.Hour, time.Hour)), capacity.Need{Nodes: 1, GPUMemory: 80 << 30}
	_, err := capacity.Rank(b.Context(), client, need)
	require.NoError(b, err)
	before := len(cloud.Calls())
	for b.Loop() {
		_, err = capacity.Rank(b.Context(), client, need)
	}
	require.NoError(b, err)
	b.ReportMetric(float64(len(cloud.Calls())-before), "requests")
}
