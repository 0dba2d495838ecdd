package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// resolve returns the one node of the group that each argument names, without
// repeats, or all that is wrong with the arguments.
func resolve(ctx context.Context, group subject, args []string) ([]nodegroup.Node, error) {
	nodes, err := group.client.Nodes(ctx, group.ID)
	if err != nil {
		return nil, err
	}
	known := map[string][]nodegroup.Node{}
	for _, node := range nodes {
		for _, key := range slices.Compact(slices.Sorted(slices.Values([]string{node.ID, node.ProviderID, node.Name}))) {
			known[key] = append(known[key], node)
		}
	}
	var found []nodegroup.Node
	var errs []error
	taken := map[string]bool{}
	for _, arg := range args {
		// Names that come from a file may bring its line ends along.
		arg = strings.TrimSpace(arg)
		if node, err := resolveOne(ctx, group, arg, known[arg]); err != nil {
			errs = append(errs, err)
		} else if !taken[node.ID] {
			found, taken[node.ID] = append(found, node), true
		}
	}
	return found, errors.Join(errs...)
}

func resolveOne(ctx context.Context, group subject, arg string, matches []nodegroup.Node) (nodegroup.Node, error) {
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
	for _, ref := range []nodegroup.NodeRef{{ID: arg, ProviderID: arg}, {Name: arg}} {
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
	return refuse(nodegroup.ErrNotFound, "group %s has no node %q", group.Name, arg)
}
