package autoscaler

import (
	"context"
	"slices"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// startupTime is how long a new Node is given to become ready.
const startupTime = 10 * time.Minute

// GroupOptions are the autoscaler's options that can differ from group to group.
type GroupOptions struct {
	ScaleDownUtilizationThreshold, ScaleDownGPUUtilizationThreshold   float64
	ScaleDownUnneededTime, ScaleDownUnreadyTime, MaxNodeProvisionTime time.Duration
	IgnoreDaemonSetsUtilization                                       bool
}

// with returns the options with a group's own laid over them.
func (o GroupOptions) with(own *nodegroup.Autoscaling) GroupOptions {
	override(&o.ScaleDownUtilizationThreshold, own.ScaleDownUtilizationThreshold)
	override(&o.ScaleDownGPUUtilizationThreshold, own.ScaleDownGPUUtilizationThreshold)
	override(&o.ScaleDownUnneededTime, own.ScaleDownUnneededTime)
	override(&o.ScaleDownUnreadyTime, own.ScaleDownUnreadyTime)
	override(&o.MaxNodeProvisionTime, own.MaxNodeProvisionTime)
	override(&o.IgnoreDaemonSetsUtilization, own.IgnoreDaemonSetsUtilization)
	return o
}

func override[T any](value, own *T) {
	if own != nil {
		*value = *own
	}
}

// keepsLongerThan reports whether o would keep some node that the other options remove.
func (o GroupOptions) keepsLongerThan(other GroupOptions) bool {
	return o.ScaleDownUtilizationThreshold < other.ScaleDownUtilizationThreshold ||
		o.ScaleDownGPUUtilizationThreshold < other.ScaleDownGPUUtilizationThreshold ||
		o.ScaleDownUnneededTime > other.ScaleDownUnneededTime || o.ScaleDownUnreadyTime > other.ScaleDownUnreadyTime ||
		o.MaxNodeProvisionTime > other.MaxNodeProvisionTime || other.IgnoreDaemonSetsUtilization && !o.IgnoreDaemonSetsUtilization
}

// GroupOptions returns the defaults with the group's [nodegroup.Group.Autoscaling] laid over them,
// and whether the autoscaler is to be told. It is not if the group has none, or while one of its
// Nodes may be starting: over gRPC any answer sets the time for that to 0, and the autoscaler
// would take the Node for broken and buy another.
func (a *Adapter) GroupOptions(ctx context.Context, group string, defaults GroupOptions) (_ GroupOptions, tell bool, _ error) {
	g, err := a.group(ctx, group)
	if err != nil {
		return defaults, false, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if g.seen.Autoscaling == nil {
		return defaults, false, nil
	}
	a.defaults = new(defaults)
	starting := slices.ContainsFunc(g.young, func(node nodegroup.Node) bool { return a.joinedWithin(node, startupTime) })
	return defaults.with(g.seen.Autoscaling), !starting, nil
}

// optionsMayLapse reports whether the autoscaler may, in this loop, go by defaults that would
// remove a node which the group's own options keep. a.mu is held.
func (a *Adapter) optionsMayLapse(g *group) bool {
	own := g.seen.Autoscaling
	if own == nil || a.defaults != nil && !a.defaults.with(own).keepsLongerThan(*a.defaults) {
		return false
	}
	return slices.ContainsFunc(g.young, func(node nodegroup.Node) bool {
		mayJoin := isYoung(node) && !a.isRegistered(node) && (node.State == nodegroup.StateRunning || node.State == nodegroup.StateCreating)
		return mayJoin || a.joinedWithin(node, startupTime)
	})
}
