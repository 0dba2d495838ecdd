package sidebyside_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodegroupkit/nodegroupkit/e2e/internal/rig"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
)

// BenchmarkBurst counts the machines that 200 pods buy, which arrive over 10 s. A flag that makes
// the autoscaler quicker must not make that more.
func BenchmarkBurst(b *testing.B) {
	rig.Binary(b)
	for _, side := range []struct {
		name  string
		flags map[string]string
	}{{"without", defaultFlags}, {"with", nil}} {
		for _, work := range []struct {
			name, group string
			needs       func(*rand.Rand) corev1.ResourceList
		}{
			{"alike", "cpu", func(*rand.Rand) corev1.ResourceList { return milliCPU(300) }},
			{"mixed", "cpu", func(random *rand.Rand) corev1.ResourceList { return milliCPU(50 + random.Int64N(800)) }},
			{"gpu", "gpu", func(*rand.Rand) corev1.ResourceList { return corev1.ResourceList{gpu: resource.MustParse("1")} }},
		} {
			b.Run(fmt.Sprint(work.name, "/", side.name), func(b *testing.B) {
				skipIfListing(b)
				r, face := rig.Start(b), scalewaysim.Face
				face.Behavior.BootTime = 45 * time.Second
				cloud := r.AddCloud(rig.CloudSpec{Face: face, Groups: []sim.GroupSpec{{Name: work.group, Size: 1, Max: 400}}})
				cloud.SetLatency(roundTrip)
				autoscaler := r.Deploy(rig.Values{ExtraArgs: side.flags})
				autoscaler.AwaitLoops(1)

				// Both sides get the same pods in the same order.
				var pods []string
				random, began := rand.New(rand.NewPCG(*seed, 0)), time.Now()
				for i := range 200 {
					time.Sleep(time.Until(began.Add(time.Duration(i) * 50 * time.Millisecond)))
					pods = append(pods, r.AddPods(1, func(pod *corev1.Pod) {
						container := &pod.Spec.Containers[0]
						container.Ports, container.Resources = nil, corev1.ResourceRequirements{Limits: work.needs(random)}
					})...)
				}
				r.AwaitScheduled(pods...)
				b.ReportMetric(time.Since(began).Seconds(), "s-to-all-scheduled")
				time.Sleep(5 * time.Second)
				b.ReportMetric(float64(cloud.Truth(work.group).Peak), "machines")
				b.ReportMetric(0, "ns/op")
			})
		}
	}
}

func milliCPU(n int64) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(n, resource.DecimalSI)}
}
