package multi

import (
	"slices"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// prefix translates what a member says of its groups into what callers are told. Its
// methods never change their arguments, which may be part of a snapshot.
type prefix string

func (p prefix) group(g nodegroup.Group) nodegroup.Group {
	g.ID, g.Name, g.Aliases, g.Err = string(p)+g.ID, string(p)+g.Name, slices.Clone(g.Aliases), p.err(g.Err)
	for i, alias := range g.Aliases {
		g.Aliases[i] = string(p) + alias
	}
	return g
}

func (p prefix) node(node nodegroup.Node) nodegroup.Node {
	if node.Group != "" {
		node.Group = string(p) + node.Group
	}
	return node
}

func (p prefix) nodes(nodes []nodegroup.Node) []nodegroup.Node {
	if p == "" {
		return nodes
	}
	nodes = slices.Clone(nodes)
	for i, node := range nodes {
		nodes[i] = p.node(node)
	}
	return nodes
}

func (p prefix) err(err error) error {
	own, ok := err.(*nodegroup.Error) //nolint:errorlint // An error that is wrapped cannot be replaced.
	if !ok || own.Group == "" {
		return err
	}
	prefixed := *own
	prefixed.Group = string(p) + own.Group
	return &prefixed
}

func (p prefix) snapshot(g *nodegroup.GroupSnapshot) *nodegroup.GroupSnapshot {
	if p == "" {
		return g
	}
	return &nodegroup.GroupSnapshot{Group: p.group(g.Group), Nodes: p.nodes(g.Nodes)}
}
