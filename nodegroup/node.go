package nodegroup

import (
	"cmp"
	"net/netip"
	"slices"
	"time"
)

// Node is one slot of a group, with or without a machine in it.
type Node struct {
	// ID is stable for the node's life and never reused. The ID of a slot with
	// no machine means something only to clients that share a [Journal].
	ID string `json:"id"`
	// ProviderID is the Kubernetes spec.providerID. It is empty until known.
	ProviderID string `json:"providerID"`
	Name       string `json:"name,omitempty"`
	// Group is the group's ID.
	Group string `json:"group"`
	State State  `json:"state"`
	// Failure says why a node is [StateFailed]. In any other state it says why
	// a deletion that the cloud had accepted came to nothing.
	Failure   Failure      `json:"failure,omitzero"`
	Created   time.Time    `json:"created,omitzero"`
	Addresses []netip.Addr `json:"addresses,omitempty"`

	// Order is the ID of the [Order] that it came for. A machine keeps that for an hour once it
	// runs, unless the order was named with [ForOrder]. Where orders overlap, most clouds do not
	// say which a machine is for, and the first machine goes to the first order.
	Order string `json:"order,omitempty"`
	// Zone, Spot and Price, which is what is paid for this machine, are set where the cloud says.
	Zone  string `json:"zone,omitempty"`
	Spot  bool   `json:"spot,omitempty"`
	Price Price  `json:"price,omitzero"`
}

func (n *Node) clone() Node {
	clone := *n
	clone.Addresses = slices.Clone(n.Addresses)
	return clone
}

// State is the stage of a node's life.
type State string

// The states of a node. Only a machine that never ran is creating or failed.
const (
	// StateUnfilled is a slot for which the cloud lists no machine yet.
	StateUnfilled State = "unfilled"
	StateCreating State = "creating"
	// StateRunning is a machine that runs or may have run, healthy or not.
	StateRunning State = "running"
	// StateFailed is a slot or machine that the cloud failed to bring up.
	StateFailed   State = "failed"
	StateDeleting State = "deleting"
)

func (s State) inMotion() bool {
	return s == StateUnfilled || s == StateCreating || s == StateDeleting
}

// Failure is why the cloud did not deliver.
type Failure struct {
	Reason Reason `json:"reason"`
	// Code and Message are the cloud's own.
	Code    string `json:"code,omitempty"`
	Message string `json:"message,omitempty"`
	// Time is when it happened, if the cloud says.
	Time time.Time `json:"time,omitzero"`
}

// Reason is the class of a [Failure].
type Reason string

// The reasons for a failure.
const (
	ReasonNoCapacity Reason = "no capacity"
	ReasonQuota      Reason = "quota"
	ReasonOther      Reason = "other"
)

// NodeRef names a node. Set whatever is known: fields that point at different
// nodes make the reference invalid.
type NodeRef struct {
	// ID is a [Node.ID], or a provider ID exactly as a [Node] reports it.
	ID string `json:"id,omitempty"`
	// ProviderID may be in any spelling that the cloud's nodes carry.
	ProviderID string `json:"providerID,omitempty"`
	// Name counts only when both IDs are empty, so that a foreign node cannot
	// pass for its namesake.
	Name string `json:"name,omitempty"`
	// Labels and Annotations are those of the Kubernetes Node. Some clouds put
	// the machine's identity there before there is a provider ID.
	Labels      map[string]string `json:"-"`
	Annotations map[string]string `json:"-"`
}

// Ref returns a reference to exactly this node.
func (n Node) Ref() NodeRef { return NodeRef{ID: n.ID} }

// String returns the most exact of the reference's IDs and name.
func (r NodeRef) String() string { return cmp.Or(r.ID, r.ProviderID, r.Name) }
