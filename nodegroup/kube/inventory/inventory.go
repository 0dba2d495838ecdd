// Package inventory joins a cloud's machines with a cluster's Nodes: which are ready, which
// have not joined, and which Nodes have lost their machine. It only reads.
//
// It needs list on nodes, and for [Reader.PodCounts] on pods. See docs/controllers.md.
package inventory

import (
	"context"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube"
)

// Fleet is some or all of one client's machines.
type Fleet struct {
	Client   nodegroup.NodeGroupClient
	Machines []nodegroup.Node
}

// Inventory is what a cluster has of some machines.
type Inventory struct {
	// Machines has an entry for each that was given, in the same order.
	Machines []Machine
	// Related says that some Node is a machine of one of the clients, in any group. If none is,
	// this may be another cluster, and a machine with no Node here may have pods elsewhere.
	Related bool
	// Orphans are the Nodes whose machine seems to have gone: they are not ready, have a provider
	// ID of the same kind as the machines', and no client knows them. A Node that has stopped in
	// a group outside the clients' scope looks the same.
	Orphans []*corev1.Node
}

// Machine is a machine, or an unfilled slot, with its Node.
type Machine struct {
	nodegroup.Node
	// Registered is its Node, found as by [kube.NodesOf], or nil.
	Registered *corev1.Node
	// Lookalike is set if it has no Node, but one has its name or address and a provider ID that
	// no client knows, such as k3s://. That is reason to doubt, and never to act on the Node.
	Lookalike *corev1.Node
}

// Status is how a machine stands with the cluster.
type Status string

// The statuses of a machine.
const (
	StatusReady    Status = "ready"
	StatusNotReady Status = "not ready"
	// StatusNotJoined is a running machine with no Node.
	StatusNotJoined Status = "not joined"
	// StatusForeignID is a machine that has a [Machine.Lookalike].
	StatusForeignID Status = "foreign ID"
)

// Status is empty for a machine that has no Node and is not expected to.
func (m Machine) Status() Status {
	switch ready, _ := kube.Readiness(m.Registered); {
	case ready:
		return StatusReady
	case m.Registered != nil:
		return StatusNotReady
	case m.Lookalike != nil:
		return StatusForeignID
	case m.State == nodegroup.StateRunning:
		return StatusNotJoined
	}
	return ""
}

// Join finds the fleets' machines among the Nodes. It fails as [kube.NodesOf] does.
func Join(ctx context.Context, nodes []corev1.Node, fleets ...Fleet) (Inventory, error) {
	var inventory Inventory
	taken, schemes := map[*corev1.Node]bool{}, map[string]bool{}
	for _, fleet := range fleets {
		found, err := kube.NodesOf(ctx, fleet.Client, fleet.Machines, nodes)
		if err != nil {
			return Inventory{}, err
		}
		for _, machine := range fleet.Machines {
			inventory.Machines = append(inventory.Machines, Machine{Node: machine, Registered: found[machine.ID]})
			taken[found[machine.ID]], schemes[schemeOf(machine.ProviderID)] = true, true
		}
		inventory.Related = inventory.Related || len(found) > 0
	}

	// strangers holds the Nodes that no client knows, by name and by address.
	strangers := map[string]*corev1.Node{}
	var outage error
	for i := range nodes {
		node := &nodes[i]
		if taken[node] {
			continue
		}
		// After one failure, a cloud that is down is not asked again for each Node.
		if outage == nil {
			var known bool
			if known, outage = isKnown(ctx, node, fleets); known {
				inventory.Related = true
				continue
			}
		}
		strangers[strings.ToLower(node.Name)] = node
		for _, address := range node.Status.Addresses {
			strangers[strings.ToLower(address.Address)] = node
		}
		scheme := schemeOf(node.Spec.ProviderID)
		if ready, _ := kube.Readiness(node); !ready && outage == nil && scheme != "" && schemes[scheme] {
			inventory.Orphans = append(inventory.Orphans, node)
		}
	}
	for i := range inventory.Machines {
		if machine := &inventory.Machines[i]; machine.Registered == nil {
			machine.Lookalike = lookalike(machine.Node, strangers)
		}
	}
	return inventory, nil
}

// isKnown costs no request as a rule, since NodesOf has asked about every Node.
func isKnown(ctx context.Context, node *corev1.Node, fleets []Fleet) (bool, error) {
	ref := kube.Ref(node)
	ref.Name = ""
	for _, fleet := range fleets {
		if _, err := fleet.Client.Locate(ctx, ref); !errors.Is(err, nodegroup.ErrNotFound) {
			return err == nil, err
		}
	}
	return false, nil
}

func lookalike(machine nodegroup.Node, strangers map[string]*corev1.Node) *corev1.Node {
	if node := strangers[strings.ToLower(machine.Name)]; node != nil && machine.Name != "" {
		return node
	}
	for _, address := range machine.Addresses {
		if node := strangers[address.String()]; node != nil {
			return node
		}
	}
	return nil
}

func schemeOf(providerID string) string {
	if scheme, _, found := strings.Cut(providerID, "://"); found {
		return scheme
	}
	return ""
}

// CheckDrain fails with [nodegroup.ErrWouldRemoveNodes] if one of the inventory's machines may
// have pods that a drain would not find, and so would pass over in silence.
func (i Inventory) CheckDrain(machine Machine) error {
	switch {
	case machine.Registered != nil, machine.State == nodegroup.StateDeleting:
		return nil
	case machine.Lookalike != nil:
		// A Node may get pods before the cloud says that its machine runs.
		return nodegroup.Errorf(nodegroup.ErrWouldRemoveNodes, "%s cannot be drained: the Node %s has its name or address, but the provider ID %q",
			machine.Name, machine.Lookalike.Name, machine.Lookalike.Spec.ProviderID)
	case !i.Related && machine.State == nodegroup.StateRunning:
		return nodegroup.Errorf(nodegroup.ErrWouldRemoveNodes, "%s cannot be drained: no Node has the provider ID of any of this cloud's machines, so this may be another cluster", machine.Name)
	}
	return nil
}
