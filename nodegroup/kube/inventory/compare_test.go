package inventory_test

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube/inventory"
)

const gpuLabel = "example.com/gpu"

var guess = nodegroup.Template{
	InstanceType: "small", Zone: "a",
	Capacity: nodegroup.Resources{MilliCPU: 4000, Memory: 16 << 30},
	Reserved: nodegroup.Resources{MilliCPU: 200, Memory: 1 << 30},
	Labels:   map[string]string{"tier": "web", corev1.LabelFailureDomainBetaZone: "a"},
	Taints:   []nodegroup.Taint{{Key: "dedicated", Value: "web", Effect: "NoSchedule"}},
}

// overridden returns guess as a client gives it under an override.
func overridden(t *testing.T, override nodegroup.Template) nodegroup.Template {
	cloud := fake.New(fake.Config{Groups: []fake.Group{{Name: "g", MaxSize: 1, Template: guess}}})
	client, err := cloud.Client(nodegroup.WithTemplate("g", override))
	require.NoError(t, err)
	template, err := client.Template(t.Context(), "g")
	require.NoError(t, err)
	return template
}

type edit func(*corev1.Node)

func asPromised(*corev1.Node) {}

func has(name corev1.ResourceName, capacity, allocatable string) edit {
	return func(n *corev1.Node) {
		n.Status.Capacity[name], n.Status.Allocatable[name] = resource.MustParse(capacity), resource.MustParse(allocatable)
	}
}

func labelled(key, value string) edit { return func(n *corev1.Node) { n.Labels[key] = value } }

func tainted(effect corev1.TaintEffect, keys ...string) edit {
	return func(n *corev1.Node) {
		for _, key := range keys {
			n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key, Effect: effect})
		}
	}
}

func both(edits ...edit) edit {
	return func(n *corev1.Node) {
		for _, edit := range edits {
			edit(n)
		}
	}
}

// machinesOf returns a machine for each edit, oldest first.
func machinesOf(template nodegroup.Template, edits ...edit) (machines []inventory.Machine) {
	for i, edit := range edits {
		node := kube.Node(fmt.Sprint("node-", i), template)
		node.CreationTimestamp, node.Spec.ProviderID = metav1.NewTime(time.Unix(int64(i), 0)), fmt.Sprint("cloud://zone/server-", i)
		edit(node)
		machines = append(machines, inventory.Machine{Node: nodegroup.Node{ID: fmt.Sprint("id-", i), State: nodegroup.StateRunning}, Registered: node})
	}
	return machines
}

func texts(differences []inventory.Difference) (all []string) {
	for _, d := range differences {
		text := fmt.Sprintf("%s %s: %s -> %s", d.Kind, d.Name, d.Template, d.Nodes)
		if d.Minor {
			text += " (minor)"
		}
		all = append(all, text)
	}
	return all
}

func TestTheOverrideEndsTheDifferences(t *testing.T) {
	large := both(labelled(corev1.LabelInstanceTypeStable, "large"), has("cpu", "8", "7800m"))
	for name, c := range map[string]struct {
		nodes []edit
		want  []string
	}{
		"exact":              {[]edit{asPromised, asPromised}, nil},
		"the least memory":   {[]edit{has("memory", "16000000Ki", "14336Mi"), has("memory", "15999992Ki", "14680056Ki")}, []string{"resource memory: 15360Mi -> 14335.99Mi"}},
		"one KiB too much":   {[]edit{has("memory", "16Gi", "15728639Ki")}, []string{"resource memory: 15360Mi -> 15359.99Mi"}},
		"a little more":      {[]edit{has("cpu", "4", "3900m")}, []string{"resource cpu: 3800m -> 3900m (minor)"}},
		"nothing reserved":   {[]edit{both(has("cpu", "8", "8"), has("memory", "20000001Ki", "20000001Ki"))}, []string{"resource cpu: 3800m -> 8000m", "resource memory: 15360Mi -> 19531.25Mi"}},
		"pods and disk":      {[]edit{both(has("pods", "58", "58"), has("ephemeral-storage", "20Gi", "19327352832"))}, []string{"resource ephemeral-storage: 51200Mi -> 18432Mi", "resource pods: 110 -> 58"}},
		"a late plugin":      {[]edit{has("example.com/fpga", "2", "2"), asPromised}, []string{"resource example.com/fpga:  -> 2"}},
		"of no use to a pod": {[]edit{both(has("hugepages-2Mi", "0", "0"), has("attachable-volumes-csi", "16", "16"))}, nil},
		"labels":             {[]edit{both(labelled("tier", "db"), labelled("role", ""))}, []string{`label role:  -> ""`, "label tier: web -> db"}},
		"not all agree":      {[]edit{both(labelled("rack", "1"), labelled("tier", "db"), tainted("NoSchedule", "debug")), labelled("rack", "2")}, nil},
		"the newest zone":    {[]edit{labelled(corev1.LabelTopologyZone, "b"), labelled(corev1.LabelTopologyZone, "c")}, []string{"label topology.kubernetes.io/zone: a -> c"}},
		"taints of one key":  {[]edit{tainted("NoExecute", "dedicated", "spot")}, []string{"taint dedicated: web:NoSchedule -> NoExecute,web:NoSchedule", "taint spot:  -> NoExecute"}},
		"an older type":      {[]edit{asPromised, large}, nil},
		"another type":       {[]edit{labelled(corev1.LabelInstanceTypeStable, "tiny"), large}, []string{"resource cpu: 3800m -> 7800m", "label node.kubernetes.io/instance-type: small -> large"}},
		"an unready Node":    {[]edit{asPromised, both(has("cpu", "1", "1"), func(n *corev1.Node) { n.Status.Conditions = nil })}, nil},
		"one Node's own": {[]edit{both(
			labelled("csi.example.com/node", "node-0"), labelled("example.com/id", "ID-0"), labelled("example.com/server", "server-0"),
			labelled("rke.cattle.io/machine", "5d1c"), labelled("plan.upgrade.cattle.io/system-agent-upgrader", "9f"),
		)}, nil},
		"passing taints": {[]edit{tainted("NoSchedule",
			corev1.TaintNodeUnschedulable, corev1.TaintNodeNotReady, "node.cloudprovider.kubernetes.io/uninitialized", "node.cilium.io/agent-not-ready",
			"ToBeDeletedByClusterAutoscaler", "DeletionCandidateOfClusterAutoscaler", "startup-taint.cluster-autoscaler.kubernetes.io/warm",
		)}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			template := overridden(t, nodegroup.Template{})
			machines := machinesOf(template, c.nodes...)
			first := inventory.Compare(template, machines, gpuLabel)
			require.Equal(t, c.want, texts(first.Differences))
			require.Equal(t, c.want == nil, reflect.ValueOf(first.Override).IsZero())
			require.Empty(t, inventory.Compare(overridden(t, first.Override), machines, gpuLabel).Differences)
		})
	}
}

func TestTheOverrideHasTheNodesOwnNumbers(t *testing.T) {
	template := overridden(t, nodegroup.Template{})
	c := inventory.Compare(template, machinesOf(template, has("memory", "16000000Ki", "14680056Ki")), gpuLabel)
	require.Equal(t, nodegroup.Template{Capacity: nodegroup.Resources{Memory: 15625 << 20}, Reserved: nodegroup.Resources{Memory: 1290 << 20}}, c.Override)
}

func TestWhatTheNodesLackIsNotOverridden(t *testing.T) {
	template := overridden(t, nodegroup.Template{Capacity: nodegroup.Resources{GPUs: 1}, Labels: map[string]string{gpuLabel: "true"}})
	c := inventory.Compare(template, machinesOf(template, func(n *corev1.Node) {
		n.Spec.Taints = nil
		delete(n.Labels, "tier")
		delete(n.Labels, gpuLabel)
		delete(n.Status.Allocatable, kube.ResourceGPU)
	}), gpuLabel)
	require.Equal(t, []string{"resource nvidia.com/gpu: 1 -> ", "label tier: web -> ", "taint dedicated: web:NoSchedule -> "}, texts(c.Differences))
	require.Zero(t, c.Override)
	require.Equal(t, []string{"node-0"}, c.WithoutGPULabel)
}

func TestNothingIsComparedWithoutAReadyNode(t *testing.T) {
	require.Zero(t, inventory.Compare(guess, []inventory.Machine{{Node: nodegroup.Node{State: nodegroup.StateRunning}}}, gpuLabel))
}
