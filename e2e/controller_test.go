package e2e_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/nodegroupkit/nodegroupkit/e2e/internal/process"
	"github.com/nodegroupkit/nodegroupkit/e2e/internal/rig"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/datacrunchsim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/ranchersim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
)

// pools is the example controller with a pool on each of three clouds, which take each step together.
type pools struct {
	*rig.Rig
	t *testing.T
	// clouds holds the cloud of each pool, by the pool's name.
	clouds     map[string]*rig.Cloud
	controller *process.Process
}

func TestTheExampleController(t *testing.T) {
	t.Parallel()
	process.ExampleController(t)
	p := &pools{Rig: rig.StartWithoutScheduler(t), t: t, clouds: map[string]*rig.Cloud{}}
	// The Nodes that this leaves are of no cloud that the controller knows.
	t.Run("drain", func(t *testing.T) { testDrain(t, p.Cluster) })

	for name, face := range map[string]sim.Face{"grouped": scalewaysim.Face, "groupless": datacrunchsim.Face, "healing": ranchersim.Face} {
		face.Behavior.ListLag = time.Second
		p.clouds[name] = p.AddCloud(cloud(face, sim.GroupSpec{Name: name, Size: 2, Max: 10}))
	}
	p.install("crd.yaml", "rbac.yaml")
	p.growThroughFaults()
	p.replaceThroughAKill()
	p.shrinkPastABudget()
	p.outlastAShortage()
	assert.NotContains(t, p.controller.Log(), "forbidden", "the manifests lack a permission")
}

func (p *pools) growThroughFaults() {
	for _, cloud := range p.clouds {
		// Every seventh read fails, from now to the end of the test.
		reads := 0
		cloud.Inject(sim.Reply(http.StatusBadGateway, func(r sim.Request) bool { reads++; return !r.Write && reads%7 == 0 }, sim.Always))
		cloud.Inject(sim.Fault{Match: isOrder, Effect: sim.LoseReply})
	}
	p.scale(3)
	p.start()
	p.awaitReady(3)
	for name, cloud := range p.clouds {
		require.Len(p.t, cloud.Requests(func(r sim.Request) bool { return r.Effect == sim.LoseReply }), 1, name)
		require.Len(p.t, cloud.Requests(isOrder), 1, name)
		require.Empty(p.t, cloud.Casualties(), name)
	}
}

// isOrder leaves out the startup script that DataCrunch is sent before a machine.
func isOrder(r sim.Request) bool { return r.Write && !strings.Contains(r.Path, "/scripts") }

func (p *pools) replaceThroughAKill() {
	sick, fresh := map[string]sim.Machine{}, map[string]sim.Machine{}
	for name, cloud := range p.clouds {
		sick[name] = cloud.Truth(name).Live()[0]
		addPod(p.t, p.Cluster, metav1.NamespaceDefault, sick[name].Name, func(pod *corev1.Pod) { pod.Spec.TerminationGracePeriodSeconds = new(int64(2)) })
	}
	// The budget keeps the quickest cloud from finishing before the kill.
	lift := addBudget(p.t, p.Cluster, metav1.NamespaceDefault)
	for _, machine := range sick {
		setUnready(p.t, p.Cluster, machine.Name)
	}
	p.awaitEach(func(name string, cloud *rig.Cloud) error {
		live := cloud.Truth(name).Live()
		if len(live) < 4 {
			return fmt.Errorf("no machine is ordered: %+v", p.status(name))
		}
		fresh[name] = live[3]
		return nil
	})
	// The orders' replies have been saved by then, and the machines still boot.
	time.Sleep(2 * time.Second)
	p.controller.Kill()
	for name := range p.clouds {
		require.NotEmpty(p.t, p.status(name).Replacing, name)
	}
	lift()
	p.start()

	p.awaitEach(func(name string, cloud *rig.Cloud) error {
		old, _ := cloud.Machine(sick[name].ID)
		if old.Phase.Live() {
			return fmt.Errorf("the unready machine is still there: %+v", p.status(name))
		}
		successor, _ := cloud.Machine(fresh[name].ID)
		require.Equal(p.t, sim.Running, successor.Phase, name)
		require.False(p.t, old.Deleted.Before(successor.Created.Add(cloud.Behavior.BootTime)), "%s lost a machine before the new one ran", name)
		return nil
	})
	p.awaitReady(3)
	for name, cloud := range p.clouds {
		require.Equal(p.t, sick[name].ID, p.onlyCasualty(name).ID)
		require.Equal(p.t, fresh[name].ID, cloud.Truth(name).Live()[2].ID, "%s bought a second machine", name)
	}
}

func (p *pools) shrinkPastABudget() {
	for name, cloud := range p.clouds {
		for _, machine := range cloud.Truth(name).Live() {
			addPod(p.t, p.Cluster, metav1.NamespaceDefault, machine.Name, nil)
		}
	}
	lift := addBudget(p.t, p.Cluster, metav1.NamespaceDefault)
	p.scale(2)
	p.awaitReason("Busy")
	for name, cloud := range p.clouds {
		require.Contains(p.t, p.ready(name).Message, "disruption budget "+budgetName)
		require.Empty(p.t, cloud.Casualties(), name)
		require.Len(p.t, cloud.Truth(name).Live(), 3, name)
	}
	lift()
	p.awaitReady(2)
	for name := range p.clouds {
		p.onlyCasualty(name)
	}
}

func (p *pools) outlastAShortage() {
	for name, cloud := range p.clouds {
		cloud.SetStock(name, 0, sim.ErrNoStock)
	}
	p.scale(3)
	p.awaitReason("NoCapacity")
	p.scale(2)
	p.awaitReady(2)

	// An unready machine stays for as long as no other is to be had.
	sick := map[string]sim.Machine{}
	for name, cloud := range p.clouds {
		sick[name] = cloud.Truth(name).Live()[0]
		setUnready(p.t, p.Cluster, sick[name].Name)
	}
	p.awaitReason("NoCapacity")
	for name, cloud := range p.clouds {
		require.Empty(p.t, cloud.Casualties(), name)
		cloud.SetStock(name, -1, nil)
	}
	p.awaitReady(2)
	for name := range p.clouds {
		require.Equal(p.t, sick[name].ID, p.onlyCasualty(name).ID)
	}
}

// onlyCasualty returns the one running machine that the pool has lost, which must have been drained.
func (p *pools) onlyCasualty(name string) sim.Machine {
	lost := p.clouds[name].Casualties()
	require.Len(p.t, lost, 1, name)
	pods, err := p.Client.CoreV1().Pods("").List(p.t.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName=" + lost[0].Name})
	require.NoError(p.t, err)
	require.False(p.t, slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp == nil }), "%s was not drained", lost[0].Name)
	return lost[0]
}

// start runs the controller under its own ServiceAccount. Only the first holds a lease, which
// the second would have to wait out.
func (p *pools) start() {
	kubeconfig := p.Kubeconfig(p.t, p.Token(p.t, metav1.NamespaceSystem, "nodepool-controller"))
	p.controller = process.Start(p.t, nil, process.ExampleController(p.t), "--kubeconfig", kubeconfig, "--config", p.ConfigFile(),
		"--interval=1s", "--drain-timeout=10s", fmt.Sprint("--leader-elect=", p.controller == nil))
}

func (p *pools) install(manifests ...string) {
	for _, manifest := range manifests {
		content, err := os.ReadFile(filepath.Join(process.Root(), "examples", "controller", "manifests", manifest))
		require.NoError(p.t, err)
		for document := range strings.SplitSeq(string(content), "\n---\n") {
			var object unstructured.Unstructured
			require.NoError(p.t, yaml.Unmarshal([]byte(document), &object))
			root := "/apis"
			if object.GetAPIVersion() == "v1" {
				root = "/api"
			}
			require.NoError(p.t, p.apply(document).AbsPath(root, object.GetAPIVersion()).NamespaceIfScoped(object.GetNamespace(), object.GetNamespace() != "").
				Resource(strings.ToLower(object.GetKind())+"s").Name(object.GetName()).Do(p.t.Context()).Error())
		}
	}
}

func (p *pools) apply(manifest string) *rest.Request {
	return p.Client.CoreV1().RESTClient().Patch(types.ApplyPatchType).Param("fieldManager", "test").Body([]byte(manifest))
}

const poolsPath = "/apis/example.com/v1alpha1/nodepools"

func (p *pools) scale(replicas int) {
	// A new CRD takes a moment to be served.
	p.awaitEach(func(name string, _ *rig.Cloud) error {
		pool := fmt.Sprintf("apiVersion: example.com/v1alpha1\nkind: NodePool\nmetadata: {name: %s}\nspec: {replicas: %d}", name, replicas)
		return p.apply(pool).AbsPath(poolsPath, name).Do(p.t.Context()).Error()
	})
}

type poolStatus struct {
	Replicas, ReadyReplicas int
	Replacing               string
	Conditions              []metav1.Condition
}

func (p *pools) status(name string) poolStatus {
	reply, err := p.Client.CoreV1().RESTClient().Get().AbsPath(poolsPath, name).DoRaw(p.t.Context())
	require.NoError(p.t, err)
	var pool struct{ Status poolStatus }
	require.NoError(p.t, json.Unmarshal(reply, &pool))
	return pool.Status
}

func (p *pools) ready(name string) metav1.Condition {
	if condition := meta.FindStatusCondition(p.status(name).Conditions, "Ready"); condition != nil {
		return *condition
	}
	return metav1.Condition{}
}

// awaitEach waits until check has passed once for each pool.
func (p *pools) awaitEach(check func(name string, cloud *rig.Cloud) error) {
	p.t.Helper()
	passed := map[string]bool{}
	p.Await(func() (last error) {
		for name, cloud := range p.clouds {
			if passed[name] {
				continue
			}
			if err := check(name, cloud); err != nil {
				last = fmt.Errorf("%s: %w", name, err)
			} else {
				passed[name] = true
			}
		}
		return last
	})
}

func (p *pools) awaitReason(reason string) {
	p.t.Helper()
	p.awaitEach(func(name string, _ *rig.Cloud) error {
		if ready := p.ready(name); ready.Reason != reason {
			return fmt.Errorf("the reason is not %s: %+v", reason, ready)
		}
		return nil
	})
}

// awaitReady waits until the status and the cloud agree on that many machines, with no failed one beside them.
func (p *pools) awaitReady(n int) {
	p.t.Helper()
	p.awaitEach(func(name string, cloud *rig.Cloud) error {
		status, truth := p.status(name), cloud.Truth(name)
		if !meta.IsStatusConditionTrue(status.Conditions, "Ready") || status.ReadyReplicas != n || len(truth.Live()) != n || truth.Target != n {
			return fmt.Errorf("not %d ready nodes: the status is %+v, and the cloud has %+v", n, status, truth)
		}
		return nil
	})
	p.t.Logf("each pool has %d ready nodes", n)
}
