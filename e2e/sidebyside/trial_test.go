package sidebyside_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodegroupkit/nodegroupkit/e2e/internal/rig"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/ranchersim"
)

const (
	roundTrip = 100 * time.Millisecond
	// longLoop is how long the end of a loop is waited for.
	longLoop = time.Minute
	gpu      = "nvidia.com/gpu"
)

var (
	patience = flag.Duration("patience", 10*time.Minute, "how long to wait for the warm-up, a scale-up or a removal")
	names    = flag.Bool("names", false, "only print the benchmarks' names")
	seed     = flag.Uint64("seed", 1, "chooses the sizes of a burst's pods")
)

// fleet is a number of groups of one size.
type fleet struct{ groups, size int }

var fleets = []fleet{{groups: 5, size: 20}, {groups: 10, size: 50}}

// trial is one provider in a cluster of its own, where each node has one busy pod.
type trial struct {
	*rig.Rig
	b            *testing.B
	face         sim.Face
	groups       []sim.GroupSpec
	provider     provider
	cloud        *rig.Cloud
	autoscaler   *rig.Autoscaler
	scanInterval time.Duration
	// pods holds each node's pod.
	pods map[string]string
}

// chartFlags are those that our chart sets, and defaultFlags take them back.
var (
	chartFlags   = map[string]string{"scan-interval": "1s", "frequent-loops-enabled": "true", "bypassed-scheduler-names": "default-scheduler"}
	defaultFlags = map[string]string{"scan-interval": "10s", "frequent-loops-enabled": "false", "bypassed-scheduler-names": ""}
)

// compare measures each kind of group and each fleet: each side with its own defaults, and with
// the other's. Flags are further ones for all four.
func compare(b *testing.B, fleets []fleet, flags map[string]string, measure func(*trial)) {
	rig.Binary(b)
	for _, face := range faces.All() {
		for _, f := range fleets {
			run := func(side string, p provider, scanInterval time.Duration, flags map[string]string) {
				b.Run(fmt.Sprintf("%s/%d-nodes/%s", face.Name, f.groups*f.size, side), func(b *testing.B) {
					skipIfListing(b)
					t := &trial{Rig: rig.Start(b), b: b, face: face, provider: p, scanInterval: scanInterval}
					t.addCloud(f)
					t.occupyNodes()
					t.autoscaler = t.startAutoscaler(flags)
					t.warmUp()
					measure(t)
					b.ReportMetric(0, "ns/op")
				})
			}
			if stock, exists := stockProviders[face.Name]; exists {
				run("stock", stock, 10*time.Second, flags)
				run("stock-tuned", stock, time.Second, merged(chartFlags, flags))
			}
			run("ours", provider{}, time.Second, flags)
			run("ours-untuned", provider{}, 10*time.Second, merged(defaultFlags, flags))
		}
	}
}

func merged(flags, more map[string]string) map[string]string {
	all := maps.Clone(flags)
	maps.Copy(all, more)
	return all
}

func skipIfListing(b *testing.B) {
	if *names {
		fmt.Println("\nname", b.Name())
		b.SkipNow()
	}
}

func (t *trial) addCloud(f fleet) {
	for i := range f.groups {
		t.groups = append(t.groups, sim.GroupSpec{Name: fmt.Sprintf("group%c", 'a'+i), Size: f.size, Min: 1, Max: 2 * f.size})
	}
	t.groups[f.groups-1].Name = "gpu"
	// With a fixed time, each failure would show at the same point of the autoscaler's sleep.
	t.face.Behavior.ServerTime += rand.N(t.scanInterval)
	spec := rig.CloudSpec{Face: t.face, Groups: t.groups}
	if t.face.Name == ranchersim.Face.Name {
		spec.Decorate = func(m sim.Machine, node *corev1.Node) { node.Annotations = ranchersim.NodeAnnotations(m) }
	}
	t.cloud = t.AddCloud(spec)
	t.cloud.SetLatency(roundTrip)
}

// occupyNodes keeps each node above the use at which the autoscaler would look at it.
func (t *trial) occupyNodes() {
	t.pods = map[string]string{}
	nodes, err := t.Client.CoreV1().Nodes().List(t.b.Context(), metav1.ListOptions{})
	require.NoError(t.b, err)
	for _, node := range nodes.Items {
		t.pods[node.Name] = t.AddPods(1, func(pod *corev1.Pod) {
			pod.Spec.NodeName = node.Name
			most := resource.NewMilliQuantity(node.Status.Allocatable.Cpu().MilliValue()*3/4, resource.DecimalSI)
			needs := &pod.Spec.Containers[0].Resources
			needs.Requests[corev1.ResourceCPU] = *most
			if gpus, has := node.Status.Allocatable[gpu]; has {
				needs.Limits = corev1.ResourceList{gpu: gpus}
			}
		})[0]
	}
}

// within reports whether a condition came true in time.
func (t *trial) within(limit time.Duration, holds func() bool) bool {
	for deadline := time.Now().Add(limit); !holds(); time.Sleep(250 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// warmUp lets the first two loops fill caches. In the first, Huawei Cloud's own
// provider spends minutes on templates.
func (t *trial) warmUp() {
	warm := func() bool { return t.autoscaler.Loops() >= 2 }
	if t.provider.cachesNothing {
		t.within(longLoop, warm)
		return
	}
	require.True(t.b, t.within(*patience, warm), "the first loops do not end")
}

func (t *trial) awaitEndOfLoop() {
	if loops := t.autoscaler.Loops(); loops > 0 {
		t.within(longLoop, func() bool { return t.autoscaler.Loops() > loops })
	}
}

// report records a figure, or a lower bound of it.
func (t *trial) report(value float64, unit string, exact bool) {
	if !exact {
		unit += "-at-least"
	}
	t.b.ReportMetric(value, unit)
}
