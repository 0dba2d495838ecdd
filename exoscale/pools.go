package exoscale

import (
	"cmp"
	"fmt"
	"slices"

	v3 "github.com/exoscale/egoscale/v3"

	"github.com/nodegroupkit/nodegroupkit/internal/sdkcall"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// group is an Instance Pool, and the nodepool over it if there is one. Under a
// nodepool, the pool is zero if it was not read.
type group struct {
	id       string
	pool     v3.InstancePool
	nodepool *v3.SKSNodepool
	cluster  *v3.SKSCluster
}

// shape is what nodepools and Instance Pools both say.
type shape struct {
	id           v3.UUID
	name         string
	size         int
	instanceType *v3.InstanceType
	diskGiB      int64
}

func (g *group) shape() shape {
	if n := g.nodepool; n != nil {
		return shape{n.ID, n.Name, int(n.Size), n.InstanceType, n.DiskSize}
	}
	return shape{g.pool.ID, g.pool.Name, int(g.pool.Size), g.pool.InstanceType, g.pool.DiskSize}
}

func (g *group) answersTo(name string) bool {
	return name == g.id || name == g.shape().id.String() || name == g.shape().name
}

func (g *group) nodepoolFailing() bool {
	return g.nodepool != nil && (g.nodepool.State == v3.SKSNodepoolStateError || g.nodepool.State == v3.SKSNodepoolStateDegraded)
}

// home is the ID of the group's cluster. A plain pool has none.
func (g *group) home() string {
	if g.cluster == nil {
		return ""
	}
	return g.cluster.ID.String()
}

func (g *group) String() string {
	if g.nodepool != nil {
		return fmt.Sprintf("nodepool %s of cluster %s", g.nodepool.ID, g.cluster.ID)
	}
	return "Instance Pool " + g.id
}

var (
	poolTransitions = []v3.InstancePoolState{
		v3.InstancePoolStateCreating, v3.InstancePoolStateScalingUP, v3.InstancePoolStateScalingDown, v3.InstancePoolStateUpdating,
	}
	nodepoolTransitions = []v3.SKSNodepoolState{
		v3.SKSNodepoolStateCreating, v3.SKSNodepoolStateScaling, v3.SKSNodepoolStateUpdating, v3.SKSNodepoolStateRenewingToken,
	}
)

func (g *group) pending() string {
	switch {
	case slices.Contains(poolTransitions, g.pool.State):
		return "the Instance Pool is " + string(g.pool.State)
	case g.nodepool == nil:
		return ""
	case slices.Contains(nodepoolTransitions, g.nodepool.State):
		return "the nodepool is " + string(g.nodepool.State)
	case g.pool.Size > max(g.nodepool.Size, 0):
		// A size worked out from the nodepool's could cost the pool its oldest members.
		return fmt.Sprintf("the Instance Pool has a size of %d, above its nodepool's", g.pool.Size)
	}
	return ""
}

func (g *group) readOnly() string {
	switch {
	case g.pool.State == v3.InstancePoolStateDestroying || g.pool.State == v3.InstancePoolStateSuspended:
		return "the Instance Pool is " + string(g.pool.State)
	case g.nodepool != nil && g.nodepool.State == v3.SKSNodepoolStateDeleting:
		return "the nodepool is being deleted"
	case g.nodepool == nil && g.pool.Manager != nil:
		return "SKS owns the Instance Pool, and " + listClusters + " is denied or does not show its nodepool"
	}
	return ""
}

func (g *group) failure() nodegroup.Failure {
	reason := sdkcall.Value(g.pool.ErrorReason)
	switch {
	case reason != v3.InstancePoolErrorReason{} || g.pool.State == v3.InstancePoolStateError:
		class := reasonOf(reason.Type)
		if class == nodegroup.ReasonOther {
			class = reasonOf(reason.Cause)
		}
		return nodegroup.Failure{Reason: class, Code: cmp.Or(reason.Type, "pool-error"), Message: reason.Cause}
	case g.nodepoolFailing():
		return nodegroup.Failure{Reason: nodegroup.ReasonOther, Code: "nodepool-" + string(g.nodepool.State)}
	}
	return nodegroup.Failure{}
}

// unlimited is the maximum where there is no quota, or it may not be read.
const unlimited = 10_000

// maxSize is how far the quota lets a pool of that size grow. It is a default and
// no ceiling, since the usage lags deletions by minutes.
func maxSize(q v3.Quota, size int) int {
	if q.Limit < 0 {
		return max(size, unlimited)
	}
	return max(size, min(size+int(q.Limit-max(q.Usage, 0)), int(q.Limit)))
}

func (h *handle) reading() nodegroup.Reading {
	reading := nodegroup.Reading{
		Group:    nodegroup.Group{ID: h.id, Name: h.shape().name, ReadOnly: h.readOnly()},
		Machines: make([]nodegroup.Machine, len(h.members)),
		Pending:  h.pending(),
		Failure:  h.failure(),
		Handle:   h,
	}
	for i := range h.members {
		reading.Machines[i] = h.members[i].machine()
		reading.Machines[i].Zone = h.config.Zone
	}
	// A pool gives only its type's ID. The name would take a request.
	if id := sdkcall.Value(h.shape().instanceType).ID; id != "" {
		reading.Offers = []nodegroup.Offer{{InstanceType: id.String(), Zone: h.config.Zone}}
	}
	if h.nodepool != nil {
		reading.Aliases = []string{h.nodepool.ID.String()}
	}
	size := h.size()
	if size == noSize {
		reading.ReadOnly, size = "Exoscale does not say what its size is", h.live()
	}
	if h.account.denies(listInstances) && h.pool.Instances == nil && size > 0 {
		// Running machines would pass for unfilled slots.
		reading.CannotShrink = "Exoscale does not show its members: the API key must be allowed " + listInstances
	}
	// The autoscaler's own provider manages every pool that has a node, from 1 up.
	reading.TargetSize, reading.Autoscaled = size, size > 0
	reading.MinSize, reading.MaxSize = min(size, 1), maxSize(h.account.quota, size)
	return reading
}

// size is the group's target, or noSize. The specification has no pool of size 0,
// so an empty one may come without.
func (h *handle) size() int {
	if size := h.shape().size; size >= 0 {
		return size
	}
	if h.live() == 0 {
		return 0
	}
	return noSize
}
