package e2e_test

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nodegroupkit/nodegroupkit/e2e/internal/rig"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/datacrunchsim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/exoscalesim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/ranchersim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
)

// clustersAtOnce is above -parallel, which counts cores, since a scenario mostly waits.
const clustersAtOnce = 8

var (
	web      = sim.GroupSpec{Name: "web", Max: 10}
	scarce   = sim.GroupSpec{Name: "scarce", Size: 1, Max: 10}
	spare    = sim.GroupSpec{Name: "spare", Max: 10}
	stranger = sim.GroupSpec{Name: "stranger", Size: 2, Max: 10, Foreign: true}
)

func TestAutoscaler(t *testing.T) {
	rig.Binary(t)
	var running sync.WaitGroup
	defer running.Wait()
	slots := make(chan struct{}, clustersAtOnce)
	run := func(name string, test func(*testing.T)) {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			t.Run(name, test)
		})
	}
	growAndShrink := func(name string, clouds ...rig.CloudSpec) {
		for mode, killing := range map[string]bool{"steady": false, "killed": true} {
			run(name+"/"+mode, func(t *testing.T) {
				s := begin(t, "priority", clouds...)
				s.killing = killing
				s.growAndShrink()
			})
		}
	}

	for _, face := range faces.All() {
		growAndShrink(face.Name, cloud(face, web, scarce, spare, stranger))
	}
	emptyScarce := sim.GroupSpec{Name: scarce.Name, Max: scarce.Max}
	growAndShrink("two-clouds", cloud(scalewaysim.Face, web, emptyScarce, stranger), cloud(datacrunchsim.Face, spare))
	run("two-clouds/outage", testOutageOfOneCloud)
	run("two-clouds/price", testCheapestGroupGrows)
	run("exoscale-sks/no-cluster-id", testPoolIsFoundThroughItsNode)
	run("once/exoscale-restart", testRestartWithPoolsFoundThroughNodes)
	run("once/restart-in-outage", testRestartWhileACloudIsDown)
	run("once/autoscaler-restart", testRestartOfTheAutoscaler)
	run("once/partial-stock", testPartOfAnOrderFails)
	run("once/late-gpu-label", testLateGPULabel)
	run("once/own-options", testOwnOptionsAndASlowNode)
	run("strange-node", testStrangeNode)
	run("person", testPersonBesideTheAutoscaler)
}

// The Secret of Exoscale's own provider names no cluster.
func testPoolIsFoundThroughItsNode(t *testing.T) {
	spec := cloud(exoscalesim.SKS, sim.GroupSpec{Name: "web", Size: 1, Max: 10}, stranger)
	spec.Configure = func(entry map[string]any) { unstructured.RemoveNestedField(entry, "exoscale", "clusterID") }
	s := begin(t, "least-waste", spec)
	pods := s.AddPods(2, nil)
	s.AwaitScheduled(pods...)
	s.removeIdle(pods[0])
	require.Equal(t, stranger.Size, s.clouds["web"].Truth(stranger.Name).Target)
}

func testOutageOfOneCloud(t *testing.T) {
	s := begin(t, "priority", cloud(ranchersim.Face, scarce), cloud(datacrunchsim.Face, spare))
	s.autoscaler.AwaitLoops(1)
	s.clouds["scarce"].Inject(sim.Reply(http.StatusServiceUnavailable, nil, sim.Always))

	began := time.Now()
	pods := s.AddPods(2, nil)
	t.Logf("the other cloud was asked after %.1f s", s.awaitScaleUp("spare").Sub(began).Seconds())
	s.AwaitScheduled(pods...)
	s.removeIdle(pods[0])
}

// Prices and the periods that they are for have other field numbers in old autoscalers.
func testCheapestGroupGrows(t *testing.T) {
	first, second := cloud(scalewaysim.Face, web), cloud(scalewaysim.Face, sim.GroupSpec{Name: "dear", Max: 10}, spare)
	priced := func(prices map[string]float64) func(map[string]any) {
		return func(entry map[string]any) {
			for group, price := range prices {
				require.NoError(t, unstructured.SetNestedField(entry, map[string]any{"perHour": price, "currency": "EUR"}, "groups", group, "price"))
			}
		}
	}
	first.Configure, second.Configure = priced(map[string]float64{"web": 2}), priced(map[string]float64{"dear": 3, "spare": 1})
	s := begin(t, "price", first, second)
	s.AwaitScheduled(s.AddPods(2, nil)...)
	s.awaitOneMachinePerPod()
	require.Equal(t, 2, s.clouds["spare"].Truth("spare").Target)
}

// cloud shortens the times that machines take. Lags, which a client must allow
// for, stay as they are.
func cloud(face sim.Face, groups ...sim.GroupSpec) rig.CloudSpec {
	b := &face.Behavior
	b.ServerTime, b.OperationTime = min(b.ServerTime, 2*time.Second), min(b.OperationTime, 2*time.Second)
	b.BootTime, b.DeleteTime = 12*time.Second, min(b.DeleteTime, 5*time.Second)
	return rig.CloudSpec{Face: face, Groups: groups}
}
