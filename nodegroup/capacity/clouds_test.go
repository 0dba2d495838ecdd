package capacity_test

import (
	"context"
	"fmt"
	"slices"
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

// threeClouds has ten groups on the clouds a, b and c. The three cheapest are each cloud's "gpu",
// and are sold out, of which the stock calls give no warning. The next is "a/g3".
type threeClouds struct {
	clouds []*cloudsim.Cloud
	client *multi.Client
	// need is for two nodes of any of the groups.
	need capacity.Need
}

func startThreeClouds(tb testing.TB, second cloudsim.Kind, shortage cloudsim.Shortage, speed float64) (c threeClouds) {
	tb.Helper()
	var prices []nodegroup.Option
	for i, kind := range []cloudsim.Kind{cloudsim.HuaweiCCE, second, cloudsim.Scaleway} {
		config := cloudsim.Config{Kind: kind, Prefix: "abc"[i:i+1] + "/", Shortage: shortage, Latency: 100 * time.Millisecond, Speed: speed}
		for n := i; n < 10; n += 3 {
			name := "gpu"
			if n > i {
				name = fmt.Sprint("g", n)
			}
			c.need.Nodes, c.need.Groups = 2, append(c.need.Groups, config.Prefix+name)
			config.Groups = append(config.Groups, cloudsim.Group{Name: name, MaxSize: 5})
			prices = append(prices, nodegroup.WithPrice(config.Prefix+name, euros(float64(n+1))))
		}
		c.clouds = append(c.clouds, cloudsim.Start(tb, config))
		c.clouds[i].SetStock("gpu", 0)
	}
	c.client = cloudsim.Join(tb, c.clouds, prices...)
	return c
}

func TestANeedFallsOverAcrossClouds(t *testing.T) {
	for _, shortage := range []cloudsim.Shortage{cloudsim.RefusedResize, cloudsim.LateFailure} {
		synctest.Test(t, func(t *testing.T) {
			c := startThreeClouds(t, cloudsim.DataCrunch, shortage, 1)
			for i, want := range [][]string{{"a/gpu", "b/gpu", "c/gpu", "a/g3"}, {"a/g3"}} {
				var tried []string
				_, err := capacity.Acquire(t.Context(), c.client, c.need, capacity.WithProgress(func(a capacity.Attempt) {
					group, err := c.client.Group(t.Context(), a.Group)
					require.NoError(t, err)
					tried = append(tried, group.Name)
				}))
				require.NoError(t, err)
				assert.Equal(t, want, slices.Compact(tried))
				for _, name := range c.need.Groups {
					assert.Equal(t, map[string]int{"a/g3": 2 + 2*i}[name], c.clouds[name[0]-'a'].TargetSize(name), name)
				}
			}
		})
	}
}

// BenchmarkFallOver reports how long the order that succeeds takes to reach its cloud: from the
// call where the clouds refuse, and from when the last failure shows where they fail late.
func BenchmarkFallOver(b *testing.B) {
	for _, way := range []struct {
		name     string
		second   cloudsim.Kind
		shortage cloudsim.Shortage
	}{
		{"refused", cloudsim.ExoscaleSKS, cloudsim.RefusedResize},
		{"refused, with DataCrunch", cloudsim.DataCrunch, cloudsim.RefusedResize},
		{"late", cloudsim.DataCrunch, cloudsim.LateFailure},
	} {
		b.Run(way.name, func(b *testing.B) {
			var first, second time.Duration
			for range b.N {
				c := startThreeClouds(b, way.second, way.shortage, 30)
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
		since = await(func() bool { return slices.ContainsFunc(c.clouds[2].Machines("gpu"), failed) })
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

func TestAllOrNothingOnEveryCloud(t *testing.T) {
	for _, kind := range cloudsim.Kinds() {
		synctest.Test(t, func(t *testing.T) {
			cloud := cloudsim.Start(t, cloudsim.Config{Kind: kind, Prefix: "a/", Shortage: cloudsim.LateFailure, Groups: []cloudsim.Group{{Name: "gpu", Size: 1, MaxSize: 5}}})
			time.Sleep(time.Hour)
			old := cloud.Machines("gpu")[0]
			cloud.SetStock("gpu", 2)
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			got, err := capacity.Acquire(ctx, cloud.Client(), capacity.Need{Key: "job", Nodes: 3, GPUs: 1, AllOrNothing: true})
			require.Error(t, err, kind)
			require.NoError(t, ctx.Err(), kind)
			time.Sleep(time.Hour)
			assert.Empty(t, got.Nodes, kind)
			assert.Equal(t, 1+len(got.Kept), cloud.TargetSize("gpu"), kind)
			assert.Contains(t, cloud.Machines("gpu"), old, kind)
		})
	}
}

func TestAGroupThatIsBusyWithALostWriteIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := cloudsim.Start(t, cloudsim.Config{Kind: cloudsim.Scaleway, Groups: []cloudsim.Group{{Name: "pool", MaxSize: 5}}})
		client := cloud.Client()
		cloud.Inject(cloudsim.Fault{Match: cloudsim.Writes, Times: -1})
		hurried, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		_, err := client.Resize(hurried, "pool", nodegroup.By(1))
		require.ErrorIs(t, err, nodegroup.ErrOutcomeUnknown)
		cloud.Heal()

		got, err := capacity.Acquire(t.Context(), client, capacity.Need{Nodes: 2})
		require.NoError(t, err)
		assert.Len(t, got.Nodes, 2)
	})
}
