//go:build unix

package autoscaler_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodegroupkit/nodegroupkit/autoscaler"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// largePool is a cloud of one group that costs next to nothing itself. It deletes machines
// one by one, and the replies come at different times.
type largePool struct {
	// Only the methods below are called.
	nodegroup.Handle
	mu      sync.Mutex
	reading nodegroup.Reading
}

func (*largePool) Traits() nodegroup.Traits {
	return nodegroup.Traits{Cloud: "large", BatchSize: 1, ParallelRemoves: true}
}

func (p *largePool) List(ctx context.Context, _ nodegroup.Hints) ([]nodegroup.Reading, error) {
	reading, err := p.Read(ctx)
	return []nodegroup.Reading{reading}, err
}

func (p *largePool) Read(context.Context) (nodegroup.Reading, error) {
	time.Sleep(50 * time.Millisecond)
	p.mu.Lock()
	defer p.mu.Unlock()
	reading := p.reading
	reading.Machines = slices.Clone(reading.Machines)
	return reading, nil
}

func (p *largePool) Remove(_ context.Context, ids []string) (nodegroup.Receipt, error) {
	i, err := strconv.Atoi(ids[0])
	time.Sleep(time.Duration(1+i%7) * time.Millisecond)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reading.Machines[i].State = nodegroup.StateDeleting
	p.reading.TargetSize--
	return nodegroup.Receipt{}, err
}

func (*largePool) Template(context.Context) (nodegroup.Template, error) {
	return nodegroup.Template{Capacity: nodegroup.Resources{MilliCPU: 1000, Memory: 1 << 30}}, nil
}

// adaptLargePool returns an adapter that has begun a loop, and the pool's Nodes.
func adaptLargePool(b *testing.B, size int) (*autoscaler.Adapter, []*corev1.Node) {
	pool, nodes := &largePool{}, make([]*corev1.Node, size)
	pool.reading = nodegroup.Reading{Group: nodegroup.Group{ID: "pool", Name: "pool", MaxSize: size, TargetSize: size, Autoscaled: true}, Handle: pool}
	for i := range nodes {
		m := machine(strconv.Itoa(i), fmt.Sprint("large://", i), nodegroup.StateRunning)
		pool.reading.Machines, nodes[i] = append(pool.reading.Machines, m), kubeNode(m.Name, m.ProviderID)
	}
	client, err := nodegroup.New(func(transport.Config) (nodegroup.Driver, error) { return pool, nil })
	require.NoError(b, err)
	adapter := autoscaler.New(client, autoscaler.Options{})
	require.NoError(b, adapter.Refresh(b.Context()))
	return adapter, nodes
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkConcurrentDeletes deletes one node in fifty, each in a call of its own, as
// the autoscaler does. Most of the time is the cloud's, so it reports the CPU.
func BenchmarkConcurrentDeletes(b *testing.B) {
	for _, size := range []int{5000, 50_000} {
		b.Run(fmt.Sprint(size/50, "-of-", size), func(b *testing.B) {
			var spent time.Duration
			for b.Loop() {
				adapter, nodes := adaptLargePool(b, size)
				runtime.GC()
				before := cpuTime(b)
				var calls sync.WaitGroup
				for _, node := range nodes[:size/50] {
					calls.Go(func() {
						group, _, err := adapter.GroupForNode(b.Context(), node)
						assert.NoError(b, err)
						assert.NoError(b, adapter.DeleteNodes(b.Context(), group.ID, []*corev1.Node{node}))
					})
				}
				calls.Wait()
				target, err := adapter.TargetSize(b.Context(), "pool")
				spent += cpuTime(b) - before
				require.NoError(b, err)
				require.Equal(b, size-size/50, target)
				adapter.Close(b.Context())
			}
			b.ReportMetric(spent.Seconds()*1000/float64(b.N), "cpu-ms/op")
		})
	}
}

// BenchmarkLoop makes the reads of one loop of the autoscaler, with one lookup of each Node.
func BenchmarkLoop(b *testing.B) {
	for _, size := range []int{5000, 50_000} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			ctx := b.Context()
			adapter, nodes := adaptLargePool(b, size)
			defer adapter.Close(ctx)
			for b.Loop() {
				require.NoError(b, adapter.Refresh(ctx))
				instances, err := adapter.Instances(ctx, "pool")
				require.NoError(b, err)
				require.Len(b, instances, size)
				for _, node := range nodes {
					if _, found, err := adapter.GroupForNode(ctx, node); !found {
						b.Fatal(node.Name, "has no group", err)
					}
				}
			}
		})
	}
}
