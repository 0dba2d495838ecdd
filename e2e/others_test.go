package e2e_test

import (
	"errors"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodegroupkit/nodegroupkit/e2e/internal/process"
	"github.com/nodegroupkit/nodegroupkit/e2e/internal/rig"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/internal/testenv"
)

// The Node shares nothing with its machine, which the autoscaler takes for one that never registered.
func testStrangeNode(t *testing.T) {
	spec := cloud(scalewaysim.Face, sim.GroupSpec{Name: "web", Size: 1, Max: 10})
	spec.Decorate = func(_ sim.Machine, node *corev1.Node) { node.Name, node.Spec.ProviderID = "renamed", "k3s://renamed" }
	s := begin(t, "least-waste", spec)
	s.Await(func() error {
		if !strings.Contains(s.autoscaler.Server.Log(), "has no known machine, and may be this one") {
			return errors.New("the autoscaler has not asked for the delete")
		}
		return nil
	})
	require.Empty(t, s.casualties())
}

func testPersonBesideTheAutoscaler(t *testing.T) {
	s := begin(t, "least-waste", cloud(scalewaysim.Face, sim.GroupSpec{Name: "web", Size: 4, Max: 20}))
	s.autoscaler.AwaitLoops(1)
	web, config, kubeconfig := s.clouds["web"], s.ConfigFile(), s.Kubeconfig(t, s.AdminToken)
	sick := web.Truth("web").Machines[0]
	for pod, node := range s.Placements() {
		if node == sick.Name {
			s.RemovePods(pod)
			s.patchNode(node, `{"spec": {"unschedulable": true}}`)
		}
	}

	var people sync.WaitGroup
	for _, args := range [][]string{{"resize", "web", "--by", "2"}, {"delete", "web", sick.ID, "--yes"}} {
		people.Go(func() {
			command := exec.CommandContext(t.Context(), process.Nodegroupctl(t), append(args, "--config", config, "--kubeconfig", kubeconfig)...)
			command.Env = testenv.Variables(t.TempDir())
			output, err := command.CombinedOutput()
			assert.NoError(t, err, string(output))
		})
	}
	pods := s.AddPods(5, rig.InGroups("web"))
	people.Wait()
	s.AwaitScheduled(pods...)

	// If the autoscaler was first, the person's two machines are spare, and go in time.
	busy := s.Placements()
	s.idle = nil
	for _, machine := range web.Truth("web").Machines {
		s.idle = append(s.idle, machine.Name)
	}
	s.idle = append(s.idle, sick.Name)
	for _, node := range busy {
		s.idle = slices.DeleteFunc(s.idle, func(name string) bool { return name == node })
	}
	s.awaitOneMachinePerPod()
	require.Contains(t, s.casualties(), sick.Name)
	require.LessOrEqual(t, web.Truth("web").Peak, 4+5+2)
}
