package simnodes

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube"
)

const syncEvery = 250 * time.Millisecond

var errTaken = errors.New("the name is taken by a Node or CSINode that this simulation did not make")

// Cloud is a simulated cloud whose machines are to be Nodes.
type Cloud struct {
	Fleet *sim.Fleet
	Face  sim.Face
	// Templates says what the Nodes of each group look like, by its name. Other groups get none.
	Templates map[string]nodegroup.Template
	// Decorate, if set, completes a machine's Node before it is registered.
	Decorate func(sim.Machine, *corev1.Node)
}

// Registrar gives each machine of a cloud a Node from when it runs until it is gone. It writes a
// Node once, so what others change stays changed, and one that they delete stays deleted.
type Registrar struct {
	cluster *Cluster
	cloud   Cloud
	// members is by the machine's ID.
	members map[string]*member
	rounds  int
}

// member is a machine that has run.
type member struct {
	name string
	// unsent is its Node, until that is registered or its name turns out to be taken.
	unsent *corev1.Node
	// seen is the last round in which the cloud had it.
	seen    int
	removed bool
}

// Registrar sends nothing.
func (c *Cluster) Registrar(cloud Cloud) *Registrar {
	return &Registrar{cluster: c, cloud: cloud, members: map[string]*member{}}
}

// Run calls Sync until ctx ends.
func (r *Registrar) Run(ctx context.Context, report func(error)) {
	repeat(ctx, syncEvery, r.Sync, report)
}

// Sync sends a request only for a machine that has come or gone. What fails is left to the next call.
func (r *Registrar) Sync(ctx context.Context) error {
	come, gone := r.changes()
	// A new machine may have the name of one that has gone.
	removal := forEach(ctx, gone, func(ctx context.Context, m *member) error {
		err := r.cluster.unregister(ctx, m.name)
		m.removed = err == nil
		return err
	})
	maps.DeleteFunc(r.members, func(_ string, m *member) bool { return m.removed })
	return cmp.Or(removal, forEach(ctx, come, func(ctx context.Context, m *member) error {
		err := r.cluster.register(ctx, m.unsent)
		if err == nil || errors.Is(err, errTaken) {
			m.unsent = nil
		}
		if err != nil {
			return r.cluster.api.Failure("the Node "+m.name, err)
		}
		return nil
	}))
}

func (r *Registrar) changes() (come, gone []*member) {
	r.rounds++
	for group, template := range r.cloud.Templates {
		for _, machine := range r.cloud.Fleet.Truth(group).Machines {
			m := r.members[machine.ID]
			if m == nil {
				if machine.Phase != sim.Running {
					continue
				}
				node := r.node(machine, template)
				m = &member{name: node.Name, unsent: node}
				r.members[machine.ID] = m
			}
			if m.seen = r.rounds; m.unsent != nil {
				come = append(come, m)
			}
		}
	}
	for _, m := range r.members {
		if m.seen != r.rounds {
			gone = append(gone, m)
		}
	}
	return come, gone
}

func (r *Registrar) node(machine sim.Machine, template nodegroup.Template) *corev1.Node {
	node := kube.Node(machine.Name, template)
	node.Spec.ProviderID = faces.ProviderID(r.cloud.Face, machine)
	for i := range node.Status.Conditions {
		node.Status.Conditions[i].LastTransitionTime = metav1.NewTime(machine.Created)
	}
	if r.cloud.Decorate != nil {
		r.cloud.Decorate(machine, node)
	}
	metav1.SetMetaDataLabel(&node.ObjectMeta, Label, r.cluster.run)
	return node
}

// register is safe to repeat.
func (c *Cluster) register(ctx context.Context, node *corev1.Node) error {
	// From 1.37, one Node without a CSINode stops the autoscaler, so that comes first.
	csiNode := storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: map[string]string{Label: c.run}}}
	if _, err := create(ctx, c, csiNodesPath, &csiNode); err != nil {
		return err
	}
	made, err := create(ctx, c, nodesPath, node)
	if errors.Is(err, errTaken) {
		return cmp.Or(c.removeIfOwned(ctx, csiNodesPath, node.Name), err)
	} else if err != nil {
		return err
	}
	return c.liftStartupTaint(ctx, node, made)
}

// create returns the object as the cluster has it. One that an earlier try has made will do.
func create[T metav1.Object](ctx context.Context, c *Cluster, path string, object T) (T, error) {
	made, err := get[T](ctx, withJSON(c.api.Post().AbsPath(path).SetHeader("Content-Type", runtime.ContentTypeJSON), object))
	if apierrors.IsAlreadyExists(err) {
		if made, err = get[T](ctx, c.api.Get().AbsPath(path, object.GetName())); err == nil && !c.owns(made) {
			err = errTaken
		}
	}
	return made, err
}

// liftStartupTaint takes off the taint that the API server gives each new Node. A controller
// would, but a cluster that is only an API server has none.
func (c *Cluster) liftStartupTaint(ctx context.Context, sent, made *corev1.Node) error {
	notReady := func(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeNotReady }
	if slices.ContainsFunc(sent.Spec.Taints, notReady) || !slices.ContainsFunc(made.Spec.Taints, notReady) {
		return nil
	}
	var patch struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     struct {
			Taints []corev1.Taint `json:"taints"`
		} `json:"spec"`
	}
	patch.Metadata.ResourceVersion, patch.Spec.Taints = made.ResourceVersion, slices.DeleteFunc(made.Spec.Taints, notReady)
	err := withJSON(c.api.Patch(types.MergePatchType).AbsPath(nodesPath, made.Name), patch).Do(ctx).Error()
	if apierrors.IsConflict(err) {
		// There is a controller after all.
		return nil
	}
	return err
}
