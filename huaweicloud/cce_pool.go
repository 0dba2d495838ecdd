package huaweicloud

import (
	"cmp"
	"strings"

	"github.com/huaweicloud/huaweicloud-sdk-go-v3/services/cce/v3/model"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// pool is a node pool, with any part that CCE left out empty.
type pool struct {
	id, name string
	spec     model.NodePoolSpec
	node     model.NodeTemplate
	status   model.NodePoolStatus
}

func poolOf(p model.NodePoolResp) *pool {
	metadata, spec := val(p.Metadata), val(p.Spec)
	return &pool{id: val(metadata.Uid), name: metadata.Name, spec: spec, node: val(spec.NodeTemplate), status: val(p.Status)}
}

// offer is what the pool buys. It has no zone if CCE picks one.
func (p *pool) offer() nodegroup.Offer {
	return nodegroup.Offer{InstanceType: val(p.node.Flavor), Zone: zoneOf(val(p.node.Az)), Spot: isSpot(p.node.ExtendParam)}
}

func zoneOf(az string) string {
	if az == "random" {
		return ""
	}
	return az
}

func isSpot(set *model.NodeExtendParam) bool { return val(val(set).MarketType).Value() == "spot" }

// condition reports whether the pool has a condition in the status, and what CCE says of it.
func (p *pool) condition(kind, status string) (message string, found bool) {
	for _, c := range val(p.status.Conditions) {
		if val(c.Type).Value() == kind && val(c.Status) == status {
			return cmp.Or(val(c.Message), val(c.Reason), kind), true
		}
	}
	return "", false
}

// reading describes the pool. strays says that some node does not name its pool.
func (p *pool) reading(machines []nodegroup.Machine, strays bool) nodegroup.Reading {
	failure, live := p.failure(), countLive(machines)
	for i := range machines {
		// A node does not say why it failed.
		if machines[i].State == nodegroup.StateFailed {
			machines[i].Failure = cmp.Or(failure, nodegroup.Failure{Reason: nodegroup.ReasonOther, Code: "Error", Message: "CCE could not create the server"})
		}
	}
	bounds, counted := val(p.spec.Autoscaling), int(val(p.status.CurrentNode))
	reading := nodegroup.Reading{Machines: machines, Failure: failure, Offers: []nodegroup.Offer{p.offer()}, Group: nodegroup.Group{
		ID: p.id, Name: p.name, Autoscaled: val(bounds.Enable), ReadOnly: p.readOnly(),
		MinSize: max(int(val(bounds.MinNodeCount)), 0), MaxSize: max(int(val(bounds.MaxNodeCount)), 0),
		// It is the pool's size now, whatever its name says.
		TargetSize: int(val(p.spec.InitialNodeCount)),
	}}
	if p.spec.InitialNodeCount == nil && (live > 0 || counted != 0) {
		// CCE may leave out a count of 0, but growing from a false 0 would cost nodes.
		reading.TargetSize, reading.ReadOnly = live, "CCE does not report its size"
	}
	if !reading.Autoscaled && val(bounds.MaxNodeCount) == 0 {
		reading.MaxSize = max(reading.TargetSize, reading.MinSize)
	}
	if _, halted := p.condition("Scalable", "False"); halted {
		reading.CannotGrow = strings.TrimSuffix("CCE has halted its growth: "+failure.Message, ": ")
	}
	if strays && counted > live {
		reading.CannotShrink = "CCE counts nodes in it that do not say which pool they are in"
	}
	return reading
}

func (p *pool) readOnly() string {
	_, locked := p.condition("LockedByOrder", "True")
	switch bounds := val(p.spec.Autoscaling); {
	case val(p.status.Phase).Value() == "Deleting":
		return "the pool is being deleted"
	case len(val(p.spec.ExtensionScaleGroups)) > 0 || val(p.node.Flavor) == "":
		return "the pool has further flavors or zones (scale groups), and CCE does not say which of them a new size would cost nodes"
	case val(p.node.BillingMode).Value() != 0:
		return "the pool is prepaid: growing it places an order, and its nodes must be unsubscribed from"
	case locked:
		return "an unpaid order locks the pool"
	case val(bounds.MinNodeCount) < 0 || val(bounds.MaxNodeCount) < 0:
		return "its bounds cannot be read"
	}
	return ""
}

// failure is why the pool gets no nodes just now.
func (p *pool) failure() nodegroup.Failure {
	if message, holds := p.condition("QuotaInsufficient", "True"); holds {
		return nodegroup.Failure{Reason: nodegroup.ReasonQuota, Code: "QuotaInsufficient", Message: message}
	}
	if message, holds := p.condition("ResourceInsufficient", "True"); holds {
		return nodegroup.Failure{Reason: nodegroup.ReasonNoCapacity, Code: "ResourceInsufficient", Message: message}
	}
	if message, holds := p.condition("UnexpectedError", "True"); holds {
		return failureOf("UnexpectedError", message)
	}
	halted, _ := p.condition("Scalable", "False")
	if failure := failureOf("Scalable", halted); failure.Reason != nodegroup.ReasonOther {
		return failure
	}
	if val(p.status.Phase).Value() == "SoldOut" {
		return nodegroup.Failure{Reason: nodegroup.ReasonNoCapacity, Code: "SoldOut", Message: "the flavor is sold out, or a quota is used up"}
	}
	return nodegroup.Failure{}
}
