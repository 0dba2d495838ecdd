package rancher

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/ranchersim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/rancher"
)

const (
	work     = "work"
	workSize = 3
	// reaction is a generous time for the controllers to do something that they should not.
	reaction = 5 * time.Second
)

// world is one scenario's cluster, with a client. Its pool "work" begins with three nodes.
type world struct {
	*testing.T
	*standIn
	// wire lies between the client and the API server.
	wire   *sim.Wire
	config rancher.Config
	client *nodegroup.Client
	// These are the first Machines. Left to itself, Cluster API deletes them in this order.
	oldest, middle, newest string
}

func (s *server) newWorld(t *testing.T, version string, role *rbacv1.Role) *world {
	t.Helper()
	namespace, token := s.newNamespace(t, role)
	w := &world{
		T: t, standIn: &standIn{server: s, namespace: namespace, deployed: map[string]sim.Object{}, ran: map[string]bool{}},
		wire: sim.New(sim.Behavior{}).Wire,
		config: rancher.Config{
			URL: sim.URL, Token: nodegroup.SecretValue(token), ClusterName: ranchersim.ClusterName, ClusterNamespace: namespace, ClusterAPIVersion: version,
		},
	}
	if version == versions[0] {
		w.config.ClusterAPIVersion = "" // It is discovered.
	}
	w.wire.Serve(s.proxy(t, func(*url.URL) {}))

	w.createCluster()
	w.inBackground(func(ctx context.Context) { w.run(ctx, t.Logf) })
	t.Cleanup(func() { w.stallDeployments(false) })
	names := w.settle(workSize)
	w.oldest, w.middle, w.newest = names[0], names[1], names[2]
	// On a busy machine Cluster API's cache can lag so far that it makes one too many, and deletes it again.
	w.mu.Lock()
	maps.DeleteFunc(w.ran, func(name string, _ bool) bool { return strings.Contains(name, work) && !slices.Contains(names, name) })
	w.mu.Unlock()
	w.restart()
	return w
}

func (w *world) createCluster() {
	w.Helper()
	// Cluster API drains no node of a cluster without a control plane.
	cluster := w.object(clusterKind, ranchersim.ClusterName, ranchersim.Cluster(sim.Group{Name: work, Target: workSize, Max: 9}, sim.Group{Name: "control", Target: 1}))
	cluster.SetUID("")
	cluster.Object["spec"].(sim.Object)["rkeConfig"].(sim.Object)["machinePools"].([]any)[1].(sim.Object)["controlPlaneRole"] = true
	config := &unstructured.Unstructured{Object: ranchersim.MachineConfig()}
	config.SetNamespace(w.namespace)
	kubeconfig, err := os.ReadFile(w.Kubeconfig(w.T, w.AdminToken))
	require.NoError(w, err)
	for _, object := range []client.Object{
		&corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: ranchersim.ClusterName + "-kubeconfig", Namespace: w.namespace},
			Data:       map[string][]byte{"value": kubeconfig},
		},
		w.object(rkeClusterKind, ranchersim.ClusterName, sim.Object{
			"spec": sim.Object{"controlPlaneEndpoint": sim.Object{"host": "localhost", "port": 6443}}, "status": sim.Object{"ready": true},
		}),
		w.object(clusterAPIKind("Cluster"), ranchersim.ClusterName, sim.Object{"spec": sim.Object{"infrastructureRef": objectReference(rkeClusterKind, ranchersim.ClusterName)}}),
		config, cluster,
	} {
		require.NoError(w, w.objects.Create(w.Context(), object, client.FieldValidation("Strict")))
	}
}

// inBackground runs work until the scenario ends.
func (w *world) inBackground(work func(context.Context)) {
	var running sync.WaitGroup
	running.Go(func() { work(w.Context()) })
	w.Cleanup(running.Wait)
}

// restart replaces the client, as a new process would.
func (w *world) restart() {
	w.Helper()
	var err error
	log := slog.New(slog.NewTextHandler(w.Output(), nil))
	w.client, err = rancher.New(w.config, nodegroup.WithHTTPClient(w.wire.HTTPClient()), nodegroup.WithLogger(log))
	require.NoError(w, err)
}

// serve has the client poll and clean up, as a server does.
func (w *world) serve() { w.inBackground(w.client.Run) }

func (w *world) delete(names ...string) (nodegroup.Outcome, error) {
	var refs []nodegroup.NodeRef
	for _, name := range names {
		refs = append(refs, nodegroup.NodeRef{Name: name})
	}
	deletions, err := w.client.DeleteNodes(w.Context(), work, refs)
	if len(deletions) == 0 {
		return "", err
	}
	return deletions[0].Outcome, err
}

func (w *world) mustDelete(names ...string) nodegroup.Outcome {
	w.Helper()
	outcome, err := w.delete(names...)
	require.NoError(w, err)
	return outcome
}

func (w *world) resize(by int) error {
	ctx, cancel := context.WithTimeout(w.Context(), patience)
	defer cancel()
	_, err := w.client.Resize(ctx, work, nodegroup.By(by))
	return err
}

func (w *world) await(what string, check func(*assert.CollectT)) {
	w.Helper()
	require.EventuallyWithT(w, check, patience, 2*tick, what)
}

// awaitNodes waits until the client lists as many nodes in each state, and returns them.
func (w *world) awaitNodes(want map[nodegroup.State]int) (nodes []nodegroup.Node) {
	w.Helper()
	w.await("the nodes", func(t *assert.CollectT) {
		require.NoError(t, w.client.Refresh(w.Context()))
		var err error
		nodes, err = w.client.Nodes(w.Context(), work)
		require.NoError(t, err)
		states := map[nodegroup.State]int{}
		for _, node := range nodes {
			states[node.State]++
		}
		assert.Equal(t, want, states)
	})
	return nodes
}

func (w *world) group(t require.TestingT) nodegroup.Group {
	require.NoError(t, w.client.Refresh(w.Context()))
	group, err := w.client.Group(w.Context(), work)
	require.NoError(t, err)
	return group
}

// machines returns the pool's Machines, in the order in which Cluster API would delete healthy ones.
func (w *world) machines(t require.TestingT) []unstructured.Unstructured {
	machines, err := w.list(w.Context(), clusterAPIKind("Machine"), client.MatchingLabels{poolLabel: work})
	require.NoError(t, err)
	slices.SortFunc(machines, func(a, b unstructured.Unstructured) int {
		return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), cmp.Compare(a.GetName(), b.GetName()))
	})
	return machines
}

// awaitCondition waits until one of the Machine's conditions has that status.
func (w *world) awaitCondition(name, conditionType, status string) {
	w.Helper()
	w.await(name+" is "+conditionType+"="+status, func(t *assert.CollectT) {
		machine := w.object(clusterAPIKind("Machine"), name, nil)
		require.NoError(t, w.objects.Get(w.Context(), client.ObjectKeyFromObject(machine), machine))
		// Each version keeps the conditions of the other too.
		var conditions []any
		for _, path := range []string{"conditions", "v1beta2.conditions", "deprecated.v1beta1.conditions"} {
			found, _, _ := unstructured.NestedSlice(machine.Object, strings.Split("status."+path, ".")...)
			conditions = append(conditions, found...)
		}
		assert.True(t, slices.ContainsFunc(conditions, func(c any) bool {
			return c.(sim.Object)["type"] == conditionType && c.(sim.Object)["status"] == status
		}), "%v", conditions)
	})
}

// settle waits until the pool has that many Machines, all running, and its MachineSets want
// no other number. It returns their names.
func (w *world) settle(size int) (names []string) {
	w.Helper()
	w.await("the pool settles", func(t *assert.CollectT) {
		names = nil
		for _, machine := range w.machines(t) {
			names = append(names, machine.GetName())
			phase, _, _ := unstructured.NestedString(machine.Object, "status", "phase")
			assert.Equal(t, "Running", phase, machine.GetName())
			assert.Nil(t, machine.GetDeletionTimestamp(), machine.GetName())
		}
		assert.Len(t, names, size)
		sets, err := w.list(w.Context(), clusterAPIKind("MachineSet"), client.MatchingLabels{poolLabel: work})
		require.NoError(t, err)
		var wanted int64
		for _, set := range sets {
			replicas, _, _ := unstructured.NestedInt64(set.Object, "spec", "replicas")
			wanted += replicas
		}
		assert.EqualValues(t, size, wanted, "the replicas of the MachineSets")
	})
	return names
}

// endsWith lets everything catch up, and checks the pool's size and which of the Machines
// that had a Node are gone.
func (w *world) endsWith(size int, lost ...string) {
	w.Helper()
	w.wire.Heal()
	w.set(switches{})
	w.stallDeployments(false)
	w.settle(size)
	time.Sleep(reaction)
	left := w.settle(size)
	assert.Equal(w, size, w.group(w).TargetSize, "the quantity")
	w.mu.Lock()
	defer w.mu.Unlock()
	gone := slices.DeleteFunc(slices.Collect(maps.Keys(w.ran)), func(name string) bool {
		return slices.Contains(left, name) || !strings.HasPrefix(name, ranchersim.ClusterName+"-"+work)
	})
	assert.ElementsMatch(w, lost, gone, "the machines that were lost")
}

func (w *world) stallDeployments(stalled bool) {
	if w.stalled.Delete(w.namespace); stalled {
		w.stalled.Store(w.namespace, true)
	}
}

// editPool sets a field of the pool, as another writer.
func (w *world) editPool(field string, value any) {
	change := []sim.Object{{"op": "add", "path": "/spec/rkeConfig/machinePools/0/" + field, "value": value}}
	assert.NoError(w, w.patch(w.Context(), w.object(clusterKind, ranchersim.ClusterName, nil), types.JSONPatchType, change))
}

// pauseDeployment annotates the pool's MachineDeployment, as kubectl would.
func (w *world) pauseDeployment(paused bool) {
	annotations := sim.Object{ranchersim.PausedKey: nil}
	if paused {
		annotations[ranchersim.PausedKey] = ""
	}
	deployment := w.object(clusterAPIKind("MachineDeployment"), ranchersim.ClusterName+"-"+work, nil)
	assert.NoError(w, w.patch(w.Context(), deployment, types.MergePatchType, sim.Object{"metadata": sim.Object{"annotations": annotations}}))
}

// beginReplacing deletes a Machine as a health check would. It stays, deleting, until the switches are set anew.
func (w *world) beginReplacing(name string) {
	w.Helper()
	w.set(switches{slowToDelete: true})
	require.NoError(w, w.objects.Delete(w.Context(), w.object(clusterAPIKind("Machine"), name, nil)))
}

// blockDrain puts a pod on a node. No kubelet runs, so once evicted it stays until end is called.
func (w *world) blockDrain(node string) (end func()) {
	w.Helper()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "on-" + node, Namespace: w.namespace},
		Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "main", Image: "none"}}},
	}
	require.NoError(w, w.objects.Create(w.Context(), pod))
	return func() { require.NoError(w, w.objects.Delete(w.Context(), pod, client.GracePeriodSeconds(0))) }
}

func quantityWrites(r sim.Request) bool { return r.Write && strings.Contains(r.Path, "/clusters/") }
func machineWrites(r sim.Request) bool  { return r.Write && strings.Contains(r.Path, "/machines/") }
