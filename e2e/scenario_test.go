package e2e_test

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodegroupkit/nodegroupkit/e2e/internal/process"
	"github.com/nodegroupkit/nodegroupkit/e2e/internal/rig"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

// fallOverLimit is how long a sold-out group may hold pods up, with a restart and a busy machine.
const fallOverLimit = 30 * time.Second

// lostWriteTime is a little under the 7 minutes for which a dead process's write may
// still show on DataCrunch: 2 to arrive, and 5 to be listed.
const lostWriteTime = 6*time.Minute + 45*time.Second

// scenario is a cluster under test, judged by what its clouds really hold.
type scenario struct {
	*rig.Rig
	t          *testing.T
	autoscaler *rig.Autoscaler
	// killing says that the server is killed in the middle of each step.
	killing bool
	// clouds holds the cloud of each group that is not foreign.
	clouds map[string]*rig.Cloud
	// idle holds the nodes that may be removed, and removed those that were.
	idle, removed []string
}

// begin starts a cluster in which each running machine has a pod, and the autoscaler,
// whose priority expander prefers the group scarce, by its ID, or else web, by its name.
func begin(t *testing.T, expander string, specs ...rig.CloudSpec) *scenario {
	return beginWith(t, map[string]string{"expander": expander}, specs...)
}

func beginWith(t *testing.T, flags map[string]string, specs ...rig.CloudSpec) *scenario {
	s := &scenario{Rig: rig.Start(t), t: t, clouds: map[string]*rig.Cloud{}}
	for _, spec := range specs {
		cloud := s.AddCloud(spec)
		for group := range cloud.GroupIDs {
			s.clouds[group] = cloud
			s.AwaitScheduled(s.AddPods(cloud.Truth(group).Target, rig.InGroups(group))...)
		}
	}
	values := rig.Values{ExtraArgs: map[string]string{
		"scale-down-unneeded-time":         "15s",
		"scale-down-delay-after-add":       "15s",
		"scale-down-delay-after-failure":   "15s",
		"unremovable-node-recheck-timeout": "5s",
		// It follows any call that fails, as one does when the server is killed.
		"initial-node-group-backoff-duration": "1m",
		// After this, an instance whose ID matches no Node is deleted without a drain.
		"max-node-provision-time": "1m",
	}}
	maps.Copy(values.ExtraArgs, flags)
	if flags["expander"] == "priority" {
		values.ExpanderPriorities = map[int][]string{2: {"^web$"}, 1: {".*"}}
		if s.clouds["scarce"] != nil {
			values.ExpanderPriorities = map[int][]string{2: {"^" + regexp.QuoteMeta(s.id("scarce")) + "$"}, 1: {".*"}}
		}
	}
	s.autoscaler = s.Deploy(values)
	t.Cleanup(func() { assert.NotContains(t, s.autoscaler.Log(), "forbidden", "the chart's roles lack a permission") })
	return s
}

// growAndShrink needs the groups web, scarce and spare.
func (s *scenario) growAndShrink() {
	web := s.growFromZero()
	spare := s.fallOver()
	s.removeIdle(web[1], spare[0], spare[1])
}

func (s *scenario) id(group string) string { return s.clouds[group].GroupIDs[group] }

func (s *scenario) growFromZero() (pods []string) {
	restart := s.killOnNextChange("web")
	pods = s.AddPods(3, rig.InGroups("web"))
	restart()
	if web := s.clouds["web"]; s.killing && web.Behavior.Groupless {
		// Each machine is an order of its own there, and the server died after the first.
		// Its successor cannot know that the others never left, so it must not buy them yet.
		time.Sleep(lostWriteTime)
		require.Len(s.t, web.Truth("web").Live(), 1)
	}
	s.AwaitScheduled(pods...)
	s.awaitOneMachinePerPod()
	require.Empty(s.t, s.casualties())
	return pods
}

func (s *scenario) fallOver() (pods []string) {
	s.clouds["scarce"].SetStock("scarce", 0, sim.ErrNoStock)
	pods = s.AddPods(2, rig.InGroups("scarce", "spare"))

	tried := s.awaitScaleUp("scarce")
	if s.killing {
		// The write has been answered by then, so a new process has to deal with what it left.
		time.Sleep(time.Second)
		s.restartServer()
	}
	took := s.awaitScaleUp("spare").Sub(tried)
	s.t.Logf("the sold-out group was given up after %.1f s", took.Seconds())
	require.Less(s.t, took, fallOverLimit)

	s.AwaitScheduled(pods...)
	s.awaitOneMachinePerPod()
	require.Empty(s.t, s.casualties())
	return pods
}

// removeIdle ends these pods. The first one's node keeps a pod that must be evicted.
func (s *scenario) removeIdle(pods ...string) {
	s.idle = s.AwaitScheduled(pods...)
	s.AddPods(1, func(pod *corev1.Pod) {
		pod.Annotations = map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}
		pod.Spec.NodeName, pod.Spec.Containers[0].Ports = s.idle[0], nil
	})
	restart := s.killOnNextChange("spare")
	s.RemovePods(pods...)
	restart()
	if s.killing && s.clouds["spare"].Behavior.Groupless {
		// A delete that the dead server may have sent is not sent again while it could still show.
		for end := time.Now().Add(lostWriteTime); time.Now().Before(end) && len(s.casualties()) < len(s.idle); {
			time.Sleep(time.Second)
		}
	}

	s.awaitRemovals()
	s.awaitOneMachinePerPod()
	// A delete that is sent again would cost another machine in these loops.
	s.autoscaler.AwaitLoops(20)
	require.ElementsMatch(s.t, s.idle, s.casualties())
	s.awaitOneMachinePerPod()
}

func (s *scenario) awaitRemovals() {
	s.t.Helper()
	s.Await(func() error {
		if removed := s.casualties(); len(removed) < len(s.idle) {
			return fmt.Errorf("of the idle nodes %v, only %v were removed", s.idle, removed)
		}
		return nil
	})
}

// casualties returns every machine so far that had run and was deleted. It fails
// the test if one was not idle.
func (s *scenario) casualties() []string {
	for _, cloud := range s.clouds {
		for _, machine := range cloud.Casualties() {
			require.Contains(s.t, s.idle, machine.Name, "a machine that was not idle was deleted")
			s.removed = append(s.removed, machine.Name)
		}
	}
	return s.removed
}

// awaitOneMachinePerPod waits until the clouds hold just the machines that have
// a pod, with no failed machine or unfilled slot left over.
func (s *scenario) awaitOneMachinePerPod() {
	s.t.Helper()
	s.Await(func() error {
		s.casualties()
		var machines []string
		for name, cloud := range s.clouds {
			group := cloud.Truth(name)
			live := group.Live()
			if group.Target != len(live) {
				return fmt.Errorf("%s has a target of %d for %d machines", name, group.Target, len(live))
			}
			for _, machine := range live {
				machines = append(machines, machine.Name)
			}
		}
		slices.Sort(machines)
		if busy := slices.Sorted(maps.Values(s.Placements())); !slices.Equal(machines, busy) {
			return fmt.Errorf("the machines are %q, but the pods are on %q", machines, busy)
		}
		return nil
	})
}

// awaitScaleUp returns when the autoscaler decides to grow a group. A cloud that
// is sold out need not see a write, so the log is the only witness.
func (s *scenario) awaitScaleUp(group string) time.Time {
	s.t.Helper()
	s.Await(func() error {
		if !strings.Contains(s.autoscaler.Log(), "Scale-up: setting group "+s.id(group)+" size") {
			return fmt.Errorf("the autoscaler has not tried to grow %s", group)
		}
		return nil
	})
	return time.Now()
}

// killOnNextChange kills the server at the worst moment: when the cloud has taken a
// write to the group, and has not yet said so. Restart waits for that.
func (s *scenario) killOnNextChange(name string) (restart func()) {
	if !s.killing {
		return func() {}
	}
	cloud := s.clouds[name]
	face, before := cloud.Face(), cloud.Truth(name)
	var victim atomic.Pointer[process.Process]
	victim.Store(s.autoscaler.Server)
	var writing sync.Mutex
	cloud.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Of several writes that are sent at once, only the first arrives.
		if r.Method != http.MethodGet {
			writing.Lock()
			defer writing.Unlock()
			if victim.Load() == nil {
				return
			}
		}
		face.ServeHTTP(w, r)
		now := cloud.Truth(name)
		if now.Changing || now.Target != before.Target || len(now.Live()) != len(before.Live()) {
			if server := victim.Swap(nil); server != nil {
				server.Kill()
			}
		}
	}))
	return func() {
		s.t.Helper()
		s.Await(func() error {
			if victim.Load() != nil {
				return errors.New("nothing has changed " + name)
			}
			return nil
		})
		s.autoscaler.Server.Kill()
		cloud.Serve(face)
		s.autoscaler.Server = s.autoscaler.Pod.StartServer()
	}
}
