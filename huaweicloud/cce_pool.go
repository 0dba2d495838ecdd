package huaweicloud

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

type pool struct {
	Metadata struct {
		UID  string `json:"uid"`
		Name string `json:"name"`
	} `json:"metadata"`
	Spec struct {
		// Target is the pool's size now, whatever its name says.
		Target      *number `json:"initialNodeCount"`
		Autoscaling struct {
			Enable bool   `json:"enable"`
			Min    number `json:"minNodeCount"`
			Max    number `json:"maxNodeCount"`
		} `json:"autoscaling"`
		Node        nodeSpec   `json:"nodeTemplate"`
		ScaleGroups []struct{} `json:"extensionScaleGroups"`
	} `json:"spec"`
	Status struct {
		Phase      string      `json:"phase"`
		Current    number      `json:"currentNode"`
		Conditions []condition `json:"conditions"`
	} `json:"status"`
}

type condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

func (p pool) complete() bool { return p.Metadata.UID != "" }

func (p *pool) condition(kind, status string) (condition, bool) {
	at := slices.IndexFunc(p.Status.Conditions, func(c condition) bool { return c.Type == kind && c.Status == status })
	if at < 0 {
		return condition{}, false
	}
	return p.Status.Conditions[at], true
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
	bounds := p.Spec.Autoscaling
	reading := nodegroup.Reading{Machines: machines, Failure: failure, Group: nodegroup.Group{
		ID: p.Metadata.UID, Name: p.Metadata.Name, Autoscaled: bounds.Enable,
		MinSize: int(bounds.Min.or(0)), MaxSize: int(bounds.Max.or(0)), ReadOnly: p.readOnly(),
	}}
	if p.Spec.Target != nil {
		reading.TargetSize = int(*p.Spec.Target)
	} else if live > 0 || p.Status.Current != 0 {
		// CCE may leave out a count of 0, but growing from a false 0 would cost nodes.
		reading.TargetSize, reading.ReadOnly = live, "CCE does not report its size"
	}
	if !bounds.Enable && bounds.Max == 0 {
		reading.MaxSize = max(reading.TargetSize, reading.MinSize)
	}
	if _, halted := p.condition("Scalable", "False"); halted {
		reading.CannotGrow = strings.TrimSuffix("CCE has halted its growth: "+failure.Message, ": ")
	}
	if strays && int(p.Status.Current) > live {
		reading.CannotShrink = "CCE counts nodes in it that do not say which pool they are in"
	}
	return reading
}

func (p *pool) readOnly() string {
	_, locked := p.condition("LockedByOrder", "True")
	switch {
	case p.Status.Phase == "Deleting":
		return "the pool is being deleted"
	case len(p.Spec.ScaleGroups) > 0 || p.Spec.Node.Flavor == "":
		return "the pool has further flavors or zones (scale groups), and CCE does not say which of them a new size would cost nodes"
	case p.Spec.Node.BillingMode != 0:
		return "the pool is prepaid: growing it places an order, and its nodes must be unsubscribed from"
	case locked:
		return "an unpaid order locks the pool"
	case p.Spec.Autoscaling.Min < 0 || p.Spec.Autoscaling.Max < 0:
		return "its bounds cannot be read"
	}
	return ""
}

// failure is why the pool gets no nodes just now.
func (p *pool) failure() nodegroup.Failure {
	for _, known := range []nodegroup.Failure{
		{Code: "QuotaInsufficient", Reason: nodegroup.ReasonQuota},
		{Code: "ResourceInsufficient", Reason: nodegroup.ReasonNoCapacity},
		{Code: "UnexpectedError", Reason: nodegroup.ReasonOther},
	} {
		if c, holds := p.condition(known.Code, "True"); holds {
			known.Message = cmp.Or(c.Message, c.Reason, c.Type)
			return known
		}
	}
	if p.Status.Phase == "SoldOut" {
		return nodegroup.Failure{Reason: nodegroup.ReasonNoCapacity, Code: "SoldOut", Message: "the flavor is sold out, or a quota is used up"}
	}
	return nodegroup.Failure{}
}

func countLive(machines []nodegroup.Machine) (live int) {
	for i := range machines {
		if machines[i].State != nodegroup.StateDeleting {
			live++
		}
	}
	return live
}
