package sidebyside_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

// BenchmarkReact times four reactions in one cluster, each from a random moment.
func BenchmarkReact(b *testing.B) {
	flags := map[string]string{"expander": "priority", "scale-down-unneeded-time": "1s"}
	compare(b, fleets, flags, func(t *trial) {
		// A scale-up would put off every removal for ten minutes.
		t.timeRemoval()
		t.timeFallOver()
		t.timeGPUOrder()
	})
}

// since reports the time from began to the moment that at returns, which is zero until it has come.
func (t *trial) since(began time.Time, unit string, at func() time.Time) (moment time.Time) {
	if t.within(*patience-time.Since(began), func() bool { moment = at(); return !moment.IsZero() }) {
		t.report(moment.Sub(began).Seconds(), unit, true)
	} else {
		t.report(patience.Seconds(), unit, false)
	}
	return moment
}

// timeRemoval goes from the end of a node's last pod to the cloud's beginning to delete it.
func (t *trial) timeRemoval() {
	time.Sleep(rand.N(t.scanInterval))
	group := t.groups[2].Name
	idle := t.cloud.Truth(group).Machines[0]
	began := time.Now()
	t.RemovePods(t.pods[idle.Name])
	t.since(began, "s-to-delete", func() time.Time {
		if removed := t.cloud.Casualties(); len(removed) > 0 {
			return removed[0].Deleted
		}
		return time.Time{}
	})
}

// timeFallOver goes from two new pods to an order of the preferred group, which is sold out, and
// from when that shows in the cloud to its accepting an order of the next.
func (t *trial) timeFallOver() {
	time.Sleep(2*time.Second + rand.N(max(t.scanInterval, t.provider.cachesFor)))
	t.cloud.SetStock(t.groups[0].Name, 0, sim.ErrNoStock)
	t.cloud.ClearLog()
	began := time.Now()
	t.AddPods(2, nil)
	if t.since(began, "s-to-order", t.firstOrder).IsZero() {
		return
	}
	var failed time.Time
	if t.within(*patience, func() bool { failed = t.firstFailure(); return !failed.IsZero() }) {
		t.since(failed, "s-to-fall-over", func() time.Time { return t.firstMachineAfter(began) })
	}
}

func (t *trial) timeGPUOrder() {
	// The fall-over may have gone to this group, which can then be busy for a while.
	time.Sleep(2*time.Second + t.face.Behavior.OperationTime + rand.N(t.scanInterval))
	began := time.Now()
	t.AddPods(1, func(pod *corev1.Pod) {
		pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{gpu: resource.MustParse("1")}
		pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists, Key: gpu}}
	})
	t.since(began, "s-to-gpu-order", func() time.Time { return t.firstMachineAfter(began) })
}

// firstOrder returns when the first group was asked to grow, or zero.
func (t *trial) firstOrder() time.Time {
	// DataCrunch stores a startup script first, which orders nothing.
	if orders := t.cloud.Requests(func(r sim.Request) bool { return r.Write && !strings.HasSuffix(r.Path, "/scripts") }); len(orders) > 0 {
		return orders[0].Time
	}
	return time.Time{}
}

// firstFailure returns when the shortage showed in the cloud, or zero.
func (t *trial) firstFailure() time.Time {
	if refusals := t.cloud.Requests(func(r sim.Request) bool { return r.Write && refused(r) }); len(refusals) > 0 {
		return refusals[0].Time.Add(roundTrip / 2)
	}
	group := t.cloud.Truth(t.groups[0].Name)
	if i := slices.IndexFunc(group.Machines, func(m sim.Machine) bool { return m.Phase == sim.Failed }); i >= 0 {
		return group.Machines[i].Created.Add(t.face.Behavior.ServerTime)
	}
	return group.FailedAt
}

// firstMachineAfter returns when a group other than the first got a new machine, or zero.
func (t *trial) firstMachineAfter(moment time.Time) time.Time {
	for _, group := range t.groups[1:] {
		for _, machine := range t.cloud.Truth(group.Name).Machines {
			if machine.Created.After(moment) {
				return machine.Created
			}
		}
	}
	return time.Time{}
}
