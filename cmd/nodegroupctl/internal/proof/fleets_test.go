//go:build unix

package proof

import (
	"fmt"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
)

// A shape is a way for a fleet to have its nodes.
type shape string

const (
	oneGroup   shape = "one-group"
	tinyGroups shape = "groups-of-10"
	// In these, all but a fifth of one group's nodes are so.
	unfilled shape = "unfilled"
	failed   shape = "failed"
)

type fleet struct {
	face  sim.Face
	shape shape
	nodes int
}

func onEveryFleet(b *testing.B, shapes []shape, run func(*testing.B, fleet)) {
	for _, face := range faces.All() {
		// A benchmark runs in real time, so the cloud must not keep it waiting.
		face.Behavior = sim.Behavior{Groupless: face.Behavior.Groupless, Shortage: sim.ShortageFailsMachine}
		for _, shape := range shapes {
			for _, nodes := range []int{10, 500, 5000} {
				if shape == unfilled && face.Behavior.Groupless || shape == tinyGroups && nodes == 10 {
					continue
				}
				b.Run(fmt.Sprintf("%s/%s/%d", face.Name, shape, nodes), func(b *testing.B) { run(b, fleet{face, shape, nodes}) })
			}
		}
	}
}

func (f fleet) open(b *testing.B) *sim.Cloud {
	switch f.shape {
	case oneGroup:
		return f.face.Open(groupsOf(1, f.nodes)...)
	case tinyGroups:
		return f.face.Open(groupsOf(f.nodes/10, 10)...)
	}
	cloud := f.face.Open(groupsOf(1, f.nodes/5)...)
	cloud.Freeze(f.shape == unfilled)
	cloud.SetStock(workers, 0, sim.ErrNoStock)
	_, err := cloud.SetTarget(workers, f.nodes)
	require.NoError(b, err)
	return cloud
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// repeat measures a call that leaves things as they were.
func repeat(b *testing.B, call func() error) {
	require.NoError(b, call())
	b.ReportAllocs()
	began := cpuTime(b)
	for b.Loop() {
		if err := call(); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(cpuTime(b)-began)/float64(b.N), "cpu-ns/op")
}

// afresh measures a call that needs a new start each time. It keeps its own accounts: with
// a stopped timer, a quick call after a slow start would be run far too often.
func afresh(b *testing.B, start func() (call func() error)) {
	var wall, cpu time.Duration
	var bytes, allocs uint64
	var before, after runtime.MemStats
	b.ReportAllocs()
	for b.Loop() {
		call := start()
		runtime.GC()
		runtime.ReadMemStats(&before)
		cpuBefore, began := cpuTime(b), time.Now()
		err := call()
		wall, cpu = wall+time.Since(began), cpu+cpuTime(b)-cpuBefore
		runtime.ReadMemStats(&after)
		require.NoError(b, err)
		bytes, allocs = bytes+after.TotalAlloc-before.TotalAlloc, allocs+after.Mallocs-before.Mallocs
	}
	n := float64(b.N)
	b.ReportMetric(float64(wall)/n, "ns/op")
	b.ReportMetric(float64(cpu)/n, "cpu-ns/op")
	b.ReportMetric(float64(bytes)/n, "B/op")
	b.ReportMetric(float64(allocs)/n, "allocs/op")
}
