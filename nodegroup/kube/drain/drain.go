// Package drain moves the pods off a machine's Kubernetes Node before the machine is deleted.
// It evicts them, so disruption budgets hold, and never deletes a pod itself.
//
// It needs get, list and patch on nodes, list on pods, and create on pods/eviction.
// See docs/controllers.md.
package drain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/nodegroupkit/nodegroupkit/internal/kube/core"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube"
)

const (
	defaultTimeout = 10 * time.Minute
	// joinTimeout is as long as Cluster Autoscaler waits for a Node.
	joinTimeout = 15 * time.Minute
	// recoverTimeout is how long a Node that was ready before a drain has to be so again.
	recoverTimeout = time.Minute
	// uncordonTimeout is how long a drain that has given up goes on trying to uncordon.
	uncordonTimeout = 15 * time.Second

	lookEvery = time.Second
	// Looking for a Node lists them all, so it is done less often.
	findEvery = 3 * time.Second
)

// The causes of a drain's own errors, which tell them from a cloud's of the same kind.
var (
	ErrNoController = errors.New("only a forced drain evicts them")
	ErrPodsRemain   = errors.New("the drain has not finished")
)

// Options changes how a [Drainer] works. The zero value is ready to use.
type Options struct {
	// Force evicts pods that have no controller too. Nothing will make them again.
	Force bool
	// Timeout is when one drain gives up. The default is 10 minutes.
	Timeout time.Duration
	// Progress is called with the pods that remain on a machine, whenever they change.
	// Drains that run side by side call it side by side.
	Progress func(machine nodegroup.Node, remaining []Pod)
	// Joining is called, perhaps more than once, while a machine's Node is awaited and not ready.
	Joining func(machine nodegroup.Node)
}

// Drainer drains the Nodes of one client's machines. It is safe for concurrent use.
type Drainer struct {
	api     *core.Client
	client  nodegroup.NodeGroupClient
	options Options
}

// New returns a Drainer for the cluster that the client's machines join. It sends nothing.
func New(config *rest.Config, client nodegroup.NodeGroupClient, options Options) (*Drainer, error) {
	if client == nil || options.Timeout < 0 {
		return nil, nodegroup.Errorf(nodegroup.ErrInvalid, "a drain needs a client, and a timeout that is not negative")
	}
	api, err := core.New(config)
	if err != nil {
		return nil, err
	}
	options.Timeout = cmp.Or(options.Timeout, defaultTimeout)
	return &Drainer{api, client, options}, nil
}

// Drain cordons the machine's Node, evicts its pods and waits until they have gone. It is a
// [nodegroup.Drain], and is safe to repeat. A machine that has no Node needs no drain; see
// [kube.NodesOf]. Mirror pods, finished pods and those of a DaemonSet stay.
//
// A Node that is not ready never confirms that a pod has ended. There an evicted pod counts as
// gone once its grace period is over. Deleting the machine is what really ends it.
//
// A pod with no controller is [nodegroup.ErrWouldRemoveNodes], before anything is changed, unless
// [Options.Force] is set. Pods that remain at the timeout are [nodegroup.ErrBusy]. After any
// failure, also when ctx has ended, Drain does as [Drainer.Uncordon].
func (d *Drainer) Drain(ctx context.Context, machine nodegroup.Node) error {
	ctx, cancel := context.WithTimeout(ctx, d.options.Timeout)
	defer cancel()
	var node *corev1.Node
	err := poll(ctx, findEvery, func() (err error) {
		node, _, err = d.inspect(ctx, machine)
		return err
	})
	if node == nil {
		return err
	}
	if err == nil {
		err = poll(ctx, lookEvery, func() error { return d.cordon(ctx, node) })
	}
	if err == nil {
		err = d.empty(ctx, machine, node)
	}
	if err != nil {
		return d.giveUp(ctx, node, err)
	}
	return nil
}

// empty evicts the pods of a cordoned Node, and waits until they have gone.
func (d *Drainer) empty(ctx context.Context, machine nodegroup.Node, node *corev1.Node) (err error) {
	// The second pass is for pods that the scheduler bound before it saw the cordon. There is
	// no third, since a pod that tolerates the cordon may come back for ever.
	for pass := 0; pass < 2 && err == nil; pass++ {
		e := eviction{Drainer: d, machine: machine, node: node}
		err = poll(ctx, lookEvery, func() error { return e.round(ctx) })
	}
	return err
}

// giveUp uncordons a Node that stays because of cause, which it returns.
func (d *Drainer) giveUp(ctx context.Context, node *corev1.Node, cause error) error {
	return withCordon(cause, node.Name, d.uncordon(ctx, node))
}

// withCordon adds a failure to uncordon to an error, and leaves its kind as it is.
func withCordon(cause error, name string, failure error) error {
	if failure == nil {
		return cause
	}
	return fmt.Errorf("%w; the Node %s may still be cordoned: %s", cause, name, failure.Error())
}

// Pods is a dry run: it returns the pods that [Drainer.Drain] would wait for, and beside them
// the error if it would refuse. It changes nothing.
func (d *Drainer) Pods(ctx context.Context, machine nodegroup.Node) ([]Pod, error) {
	_, pods, err := d.inspect(ctx, machine)
	return pods, err
}

// PodsOfAll is [Drainer.Pods] for several machines, by their IDs. It lists the Nodes only once.
func (d *Drainer) PodsOfAll(ctx context.Context, machines []nodegroup.Node) (map[string][]Pod, error) {
	_, pods, err := d.inspectAll(ctx, machines)
	return pods, err
}

func (d *Drainer) inspect(ctx context.Context, machine nodegroup.Node) (*corev1.Node, []Pod, error) {
	nodes, pods, err := d.inspectAll(ctx, []nodegroup.Node{machine})
	return nodes[machine.ID], pods[machine.ID], err
}

// inspectAll returns the machines' Nodes and their pods, by the machine's ID, and beside them the
// first refusal.
func (d *Drainer) inspectAll(ctx context.Context, machines []nodegroup.Node) (_ map[string]*corev1.Node, _ map[string][]Pod, refusal error) {
	nodes, err := d.findAll(ctx, machines)
	if err != nil {
		return nil, nil, err
	}
	pods := map[string][]Pod{}
	for _, machine := range machines {
		if node := nodes[machine.ID]; node != nil {
			if pods[machine.ID], err = d.podsOn(ctx, node); err != nil {
				return nodes, pods, err
			}
			refusal = cmp.Or(refusal, d.refusal(node, pods[machine.ID]))
		}
	}
	return nodes, pods, refusal
}

// Uncordon is for a machine that was drained and then stays after all. It lifts a cordon that
// this package has set, in any process, and no other. It goes on for 15 s even if ctx has ended.
func (d *Drainer) Uncordon(ctx context.Context, machine nodegroup.Node) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), uncordonTimeout)
	defer cancel()
	node, err := d.find(ctx, machine)
	if node == nil {
		return err
	}
	return d.uncordon(ctx, node)
}

// WaitReady waits until the machine has a Node that is ready. After 15 minutes, or when ctx
// ends, it fails with [nodegroup.ErrUnavailable].
func (d *Drainer) WaitReady(ctx context.Context, machine nodegroup.Node) error {
	ctx, cancel := context.WithTimeout(ctx, joinTimeout)
	defer cancel()
	return poll(ctx, findEvery, func() error {
		node, err := d.find(ctx, machine)
		if ready, _ := kube.Readiness(node); ready || err != nil {
			return err
		}
		if d.options.Joining != nil {
			d.options.Joining(machine)
		}
		if node == nil {
			return nodegroup.Errorf(nodegroup.ErrUnavailable, "no Node has the provider ID of the machine %s", cmp.Or(machine.Name, machine.ID))
		}
		return nodegroup.Errorf(nodegroup.ErrUnavailable, "the Node %s is not ready", node.Name)
	})
}

// BeforeDelete is for [nodegroup.Replace]. It waits until the fresh machine is ready, if there
// is one, and drains the old one. It fails, and uncordons, if the fresh one is no longer ready then.
func (d *Drainer) BeforeDelete(ctx context.Context, old, fresh nodegroup.Node) error {
	if fresh.ID == "" {
		return d.Drain(ctx, old)
	}
	if err := d.WaitReady(ctx, fresh); err != nil {
		return err
	}
	if err := d.Drain(ctx, old); err != nil {
		return err
	}
	// The cluster may notice the end of a machine minutes before a cloud's list can be believed.
	ctx, cancel := context.WithTimeout(ctx, recoverTimeout)
	defer cancel()
	if err := d.WaitReady(ctx, fresh); err != nil {
		return errors.Join(err, d.Uncordon(ctx, old))
	}
	return nil
}

// poll calls try until it succeeds or fails for good. If ctx ends first, the error says what
// was last waited for, and matches ctx's too.
func poll(ctx context.Context, every time.Duration, try func() error) error {
	var last error = nodegroup.Errorf(nodegroup.ErrUnavailable, "nothing was asked")
	for tried := false; ctx.Err() == nil; tried = true {
		err := try()
		if !nodegroup.Retryable(err) {
			return err
		}
		// A request that ctx cut short says less than the try before it.
		if !tried || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
		case <-time.After(every):
		}
	}
	if errors.Is(last, ctx.Err()) {
		return last
	}
	return ended{last, ctx.Err()}
}

// ended is one error that matches two: what was waited for, and the end of the context.
type ended struct{ last, cause error }

func (e ended) Error() string        { return e.last.Error() + ": " + e.cause.Error() }
func (e ended) Unwrap() error        { return e.last }
func (e ended) Is(target error) bool { return target == e.cause }
