package cli

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/nodegroupkit/nodegroupkit/internal/journaltest"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/internal/testenv"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube"
)

// clinic is a cloud and a cluster on loopback, which a fake clock cannot wait for.
type clinic struct {
	*world
	api *journaltest.APIServer
}

func newClinic(t *testing.T, face sim.Face, groups ...sim.GroupSpec) clinic {
	testenv.Isolate(t)
	w := &world{t: t, face: face, byHost: map[string]*sim.Cloud{}}
	w.Cloud = w.add(face, "", groups...)
	return clinic{w, journaltest.NewAPIServer(t)}
}

// join registers the group's machines as its template has them, and then as edit leaves them.
func (c clinic) join(group string, edit func(i int, node *corev1.Node)) {
	template := decode[nodegroup.Template](c.run("template", group, "-o", "json").exits(exitOK))
	for i, machine := range c.Truth(group).Machines {
		node := kube.Node(machine.Name, template)
		node.Spec.ProviderID = faces.ProviderID(c.face, machine)
		edit(i, node)
		c.api.Register(*node)
	}
}

func (c clinic) doctor(args ...string) outcome {
	return c.run(append([]string{"doctor", "--kubeconfig", c.api.Kubeconfig(c.t)}, args...)...).exits(exitOK)
}

// paste makes the text the last thing under the group's key, in place of its template.
func (c clinic) paste(key, text string) {
	var entry map[string]any
	require.NoError(c.t, yaml.Unmarshal([]byte(c.entries[0]), &entry))
	require.NoError(c.t, unstructured.SetNestedField(entry, "HERE", "groups", key, "template"))
	encoded, err := yaml.Marshal(entry)
	require.NoError(c.t, err)
	// An entry is two columns further left than in its file.
	c.entries[0] = strings.Replace(string(encoded), "    template: HERE\n", regexp.MustCompile(`(?m)^  `).ReplaceAllString(text, ""), 1)
}

func (c clinic) followAdvice(screen outcome) {
	advice := regexp.MustCompile(`give groups\.(\S+) this template:\n((?: {6}.*\n)+)`).FindStringSubmatch(screen.stdout)
	require.NotNil(c.t, advice, screen.stdout)
	c.paste(advice[1], advice[2])
}

func likeARealNode(i int, node *corev1.Node) {
	for name, amounts := range map[corev1.ResourceName][2]string{
		"cpu": {"4", "4"}, "memory": {"8128500Ki", "7001844Ki"}, "ephemeral-storage": {"39535100Ki", "36435548100"},
		"pods": {"250", "250"}, "hugepages-1Gi": {"0", "0"}, "hugepages-2Mi": {"128Mi", "128Mi"},
	} {
		node.Status.Capacity[name], node.Status.Allocatable[name] = resource.MustParse(amounts[0]), resource.MustParse(amounts[1])
	}
	node.Labels["enabled"], node.Labels["build"], node.Labels["node-role.kubernetes.io/worker"], node.Labels["absent"] = "true", "0123", "", "null"
	node.Labels["csi.example.com/node"] = node.Name
	node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: "dedicated", Value: "no", Effect: "NoSchedule"}, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: "NoSchedule"})
	if i == 0 {
		node.Labels["debug"] = "on"
	}
}

func TestPastingTheAdviceMakesDoctorClean(t *testing.T) {
	for _, face := range faces.All() {
		t.Run(face.Name, func(t *testing.T) {
			c := newClinic(t, face, fleet...)
			c.paste("workers", "      template: {gpuMemory: 80Gi, labels: {mine: kept}}\n")
			c.join("workers", likeARealNode)
			first := c.doctor().prints(`! template +differs from 3 ready Nodes$`, `^ +pods +\d+ +250$`, `✓ provider IDs right on 3 Nodes$`, `no ready Node`)
			require.NotRegexp(t, `hostname|csi\.example|unschedulable|debug|hugepages-1Gi`, first.stdout)
			first.prints(`gpuMemory: 80Gi$`, `mine: kept$`)
			c.followAdvice(first)
			c.doctor().prints(`✓ template +matches 3 ready Nodes$`, `^No faults, 0 warnings\.$`)
			c.wroteNothing()
			for _, request := range c.api.Requests() {
				require.Regexp(t, "^GET ", request)
			}
		})
	}
}

func TestDoctorMakesAMissingTemplateFromTheNodes(t *testing.T) {
	c := newClinic(t, scalewaysim.Face, fleet[0])
	c.join("workers", likeARealNode)
	c.rewrite("pro2_xxs", "nope")
	c.followAdvice(c.doctor().prints(`! from zero`))
	c.doctor().prints(`✓ template`, `^No faults, 0 warnings\.$`)
}

func TestDoctorFindsWhatOnlyTheNodesCanMend(t *testing.T) {
	c := newClinic(t, scalewaysim.Face, fleet[0], sim.GroupSpec{Name: "gpu", Size: 1, Max: 2})
	c.join("workers", func(i int, node *corev1.Node) {
		if i > 0 {
			node.Spec.ProviderID = "k3s://" + node.Name
		}
		if i > 1 {
			node.Name = "stranger"
		}
	})
	c.join("gpu", func(_ int, node *corev1.Node) {
		delete(node.Labels, "k8s.scw.cloud/gpu")
		delete(node.Status.Allocatable, kube.ResourceGPU)
	})
	screen := c.doctor().prints(
		`! provider IDs "k3s://workers-2" is wrong, on workers-2$`, `must register with scaleway://instance/\S+$`, `! provider IDs no Node has joined for workers-3$`,
		`! GPU label +k8s.scw.cloud/gpu is not on gpu-4$`, `! template +has what the Nodes lack`, `^ +nvidia.com/gpu +1 +-$`)
	require.NotContains(t, screen.stdout, "this template:")
	require.NotContains(t, c.doctor("--gpu-label", "nvidia.com/gpu.present").stdout, "GPU label")
}

func TestDoctorSaysWhatItCouldNotCheck(t *testing.T) {
	c := newClinic(t, scalewaysim.Face, fleet...)
	c.run("doctor").exits(exitOK).prints(`· cluster +none, so templates and provider IDs are not checked$`, `0 warnings`)
	c.api.AddNode("other", "aws:///i-1")
	require.NotContains(t, c.doctor().prints(`! cluster +no Node has the provider ID`, `1 warning`).stdout, "joined")
	c.api.Forbid("GET " + journaltest.NodesPath)
	c.doctor().prints(`! cluster +templates and provider IDs are not checked: .*forbidden`)
}

func TestASilentClusterDelaysDoctorByTwoSeconds(t *testing.T) {
	onScaleway(t, func(t *testing.T, w *world) {
		defer time.Sleep(time.Minute)
		w.cluster = silence{}
		began := time.Now()
		w.run("doctor", "--kubeconfig", (&journaltest.APIServer{URL: "http://127.0.0.1:1"}).Kubeconfig(t)).exits(exitOK).prints(`! cluster +.*not checked`)
		require.InDelta(t, 2, time.Since(began).Seconds(), 0.1)
	})
}
