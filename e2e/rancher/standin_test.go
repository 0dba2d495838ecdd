package rancher

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/ranchersim"
)

const (
	clusterLabel = "cluster.x-k8s.io/cluster-name"
	poolLabel    = "rke.cattle.io/rke-machine-pool-name"
	// The node driver takes this long to fail, and to clean up after that.
	timeToFail, timeToCleanUp = 15 * time.Second, 5 * time.Second
)

// standIn plays Rancher in one namespace, as its source reads: it makes a MachineDeployment of
// each pool, and a VM and a Node of each Machine. Which Machines come and go is Cluster API's doing.
type standIn struct {
	*server
	namespace string

	mu sync.Mutex
	switches
	// deployed holds each pool as it was when its MachineDeployment was last written.
	deployed map[string]sim.Object
	// ran holds the names of the Machines that have had a Node.
	ran map[string]bool
}

type switches struct {
	// rancherStalled keeps changes to pools from their MachineDeployments.
	rancherStalled bool
	// Each of these keeps every VM from taking that step.
	slowToCreate, slowToJoin, slowToDelete bool
	// failure, if not empty, is the node driver's error for every new VM. Rancher then
	// deletes the Machine, unless it keepsFailed.
	failure     string
	keepsFailed bool
}

func (r *standIn) set(now switches) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.switches = now
}

// run works until ctx ends. Like any controller, it tries again what fails.
func (r *standIn) run(ctx context.Context, logf func(string, ...any)) {
	for ; ctx.Err() == nil; time.Sleep(tick) {
		r.mu.Lock()
		if err := errors.Join(r.deployPools(ctx), r.provisionVMs(ctx)); err != nil && ctx.Err() == nil {
			logf("the stand-in for Rancher tries again: %v", err)
		}
		r.mu.Unlock()
	}
}

func (r *standIn) object(kind schema.GroupVersionKind, name string, content sim.Object) *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: content}
	object.SetGroupVersionKind(kind)
	object.SetNamespace(r.namespace)
	object.SetName(name)
	return object
}

func (r *standIn) list(ctx context.Context, kind schema.GroupVersionKind, opts ...client.ListOption) ([]unstructured.Unstructured, error) {
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	err := r.objects.List(ctx, &list, append(opts, client.InNamespace(r.namespace))...)
	return list.Items, err
}

func (r *standIn) patch(ctx context.Context, object client.Object, patchType types.PatchType, patch any, opts ...client.PatchOption) error {
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	return r.objects.Patch(ctx, object, client.RawPatch(patchType, data), opts...)
}

// apply leaves alone the fields that others have set, as Rancher does.
func (r *standIn) apply(ctx context.Context, object *unstructured.Unstructured) error {
	return r.patch(ctx, object, types.ApplyPatchType, object.Object, client.FieldOwner("rancher"), client.ForceOwnership)
}

func (r *standIn) deployPools(ctx context.Context) error {
	clusters, err := r.list(ctx, clusterKind)
	if len(clusters) == 0 || r.rancherStalled {
		return err
	}
	pools, _, err := unstructured.NestedSlice(clusters[0].Object, "spec", "rkeConfig", "machinePools")
	for _, entry := range pools {
		pool := entry.(sim.Object)
		if name := pool["name"].(string); !reflect.DeepEqual(pool, r.deployed[name]) {
			if err := r.deploy(ctx, name, pool); err != nil {
				return err
			}
			r.deployed[name] = pool
		}
	}
	return err
}

func (r *standIn) deploy(ctx context.Context, poolName string, pool sim.Object) error {
	name := ranchersim.ClusterName + "-" + poolName
	// Another machine config makes another template, and so a rollout.
	template := fmt.Sprint(name, "-", pool["machineConfigRef"].(sim.Object)["name"])
	if err := r.apply(ctx, r.object(vmTemplateKind, template, sim.Object{"spec": sim.Object{"template": sim.Object{"spec": sim.Object{"cpuCount": "4"}}}})); err != nil {
		return err
	}
	labels := sim.Object{clusterLabel: ranchersim.ClusterName, poolLabel: poolName, "cluster.x-k8s.io/deployment-name": name}
	if pool["controlPlaneRole"] == true {
		labels["cluster.x-k8s.io/control-plane"] = "true"
	}
	spec := sim.Object{
		"clusterName": ranchersim.ClusterName, "replicas": pool["quantity"], "paused": pool["paused"] == true,
		"selector": sim.Object{"matchLabels": labels},
		"template": sim.Object{"metadata": sim.Object{"labels": labels}, "spec": sim.Object{
			"clusterName": ranchersim.ClusterName, "bootstrap": sim.Object{"dataSecretName": "none"}, "infrastructureRef": objectReference(vmTemplateKind, template),
		}},
	}
	oldestFirst(spec)
	return r.apply(ctx, r.object(clusterAPIKind("MachineDeployment"), name, sim.Object{
		"metadata": sim.Object{"annotations": pool["machineDeploymentAnnotations"]}, "spec": spec,
	}))
}

func (r *standIn) provisionVMs(ctx context.Context) error {
	vms, err := r.list(ctx, vmKind)
	for i := range vms {
		err = errors.Join(err, client.IgnoreNotFound(r.provision(ctx, &vms[i])))
	}
	return err
}

// provision takes a VM one step further.
func (r *standIn) provision(ctx context.Context, vm *unstructured.Unstructured) error {
	merge := func(patch sim.Object) error { return r.patch(ctx, vm, types.MergePatchType, patch) }
	status, _ := vm.Object["status"].(sim.Object)
	owner, hasFailed := metav1.GetControllerOf(vm), status["failureReason"] != nil
	created := sim.Object{"ready": true, "conditions": []sim.Object{{"type": "Ready", "status": "True", "lastTransitionTime": metav1.Now()}}}
	switch deleted := vm.GetDeletionTimestamp(); {
	case deleted != nil && (r.slowToDelete || hasFailed && time.Since(deleted.Time) < timeToCleanUp):
		return nil
	case deleted != nil:
		return merge(sim.Object{"metadata": sim.Object{"finalizers": nil}})
	case owner == nil || owner.Kind != "Machine", r.ran[owner.Name], hasFailed, r.slowToCreate:
		return nil
	case len(vm.GetFinalizers()) == 0:
		return merge(sim.Object{"metadata": sim.Object{"finalizers": []string{"wrangler.cattle.io/machine-provision-remove"}}})
	case r.failure != "" && time.Since(vm.GetCreationTimestamp().Time) < timeToFail:
		return nil
	case r.failure != "":
		// Rancher deletes the Machine first, and then says why.
		if !r.keepsFailed {
			if err := r.objects.Delete(ctx, r.object(clusterAPIKind("Machine"), owner.Name, nil)); err != nil {
				return err
			}
		}
		failed := sim.Object{"type": "Ready", "status": "False", "reason": "CreateError", "message": r.failure, "lastTransitionTime": metav1.Now()}
		return merge(sim.Object{"status": sim.Object{"failureReason": "CreateError", "failureMessage": r.failure, "conditions": []sim.Object{failed}}})
	case r.slowToJoin && status["ready"] == true:
		return nil
	case r.slowToJoin:
		return merge(sim.Object{"status": created})
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: owner.Name, Labels: map[string]string{"rke.cattle.io/machine": string(owner.UID)}},
		Spec:       corev1.NodeSpec{ProviderID: "rke2://" + owner.Name},
		Status:     corev1.NodeStatus{Conditions: nodeConditions(corev1.ConditionTrue)},
	}
	if err := client.IgnoreAlreadyExists(r.objects.Create(ctx, node)); err != nil {
		return err
	}
	err := merge(sim.Object{"spec": sim.Object{"providerID": node.Spec.ProviderID}, "status": created})
	if err == nil {
		r.ran[owner.Name] = true
	}
	return err
}

func nodeConditions(ready corev1.ConditionStatus) []corev1.NodeCondition {
	conditions := []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready, LastTransitionTime: metav1.Now()}}
	for _, pressure := range []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
		conditions = append(conditions, corev1.NodeCondition{Type: pressure, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now()})
	}
	return conditions
}
