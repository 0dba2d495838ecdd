package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// resolve returns the one node of the group that each argument names, without
// repeats, or all that is wrong with the arguments. If gone is set, it says which
// IDs are good although the group no longer has them.
func resolve(ctx context.Context, group subject, view groupView, args []string, gone func(arg string) bool) ([]nodegroup.Node, error) {
	known := map[string][]nodegroup.Node{}
	for _, machine := range view.Machines {
		keys := []string{machine.ID, machine.ProviderID, machine.Name}
		if machine.Registered != nil {
			keys = append(keys, machine.Registered.Name)
		}
		for _, key := range slices.Compact(slices.Sorted(slices.Values(keys))) {
			known[key] = append(known[key], machine.Node)
		}
	}
	var found []nodegroup.Node
	var errs []error
	taken := map[string]bool{}
	for _, arg := range args {
		// Names that come from a file may bring its line ends along.
		arg = strings.TrimSpace(arg)
		if known[arg] == nil && gone != nil && gone(arg) {
			known[arg] = []nodegroup.Node{{ID: arg, Group: group.ID, State: nodegroup.StateDeleting}}
		}
		if node, err := resolveOne(ctx, group, view, arg, known[arg]); err != nil {
			errs = append(errs, err)
		} else if !taken[node.ID] {
			found, taken[node.ID] = append(found, node), true
		}
	}
	return found, errors.Join(errs...)
}

func resolveOne(ctx context.Context, group subject, view groupView, arg string, matches []nodegroup.Node) (nodegroup.Node, error) {
	refuse := func(kind error, format string, args ...any) (nodegroup.Node, error) {
		return nodegroup.Node{}, nodegroup.Errorf(kind, format, args...)
	}
	switch {
	case arg == "":
		return refuse(nodegroup.ErrInvalid, "a node's name is empty")
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) > 1:
		return refuse(nodegroup.ErrInvalid, "%q fits %d nodes, among them %s and %s: use an ID or provider ID", arg, len(matches), matches[0].ID, matches[1].ID)
	case isSlotID(arg):
		return refuse(nodegroup.ErrNotFound, "group %s has no slot %q: a machine may have filled it. Give up any unfilled slot with: %s",
			group.Name, arg, group.command("resize", "--by", "-1"))
	}
	// It may be another spelling of a provider ID, or a node of another group.
	refs := []nodegroup.NodeRef{{ID: arg, ProviderID: arg}, {Name: arg}}
	at := slices.IndexFunc(view.nodes, func(node corev1.Node) bool { return node.Name == arg })
	if at >= 0 && view.nodes[at].Spec.ProviderID != "" {
		refs = append(refs, nodegroup.NodeRef{ProviderID: view.nodes[at].Spec.ProviderID})
	}
	for _, ref := range refs {
		node, err := group.client.Locate(ctx, ref)
		switch {
		case errors.Is(err, nodegroup.ErrNotFound):
		case err != nil, node.Group == group.ID:
			return node, err
		default:
			other, err := group.client.Group(ctx, node.Group)
			if err != nil {
				return nodegroup.Node{}, err
			}
			return refuse(nodegroup.ErrInvalid, "node %q is in group %s, not in %s", arg, other.Name, group.Name)
		}
	}
	if at >= 0 {
		return refuse(nodegroup.ErrNotFound, "the Node %q has the provider ID %q, which no machine of group %s has", arg, view.nodes[at].Spec.ProviderID, group.Name)
	}
	return refuse(nodegroup.ErrNotFound, "group %s has no node %q", group.Name, arg)
}
