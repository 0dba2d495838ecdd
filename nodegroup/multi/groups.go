package multi

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/internal/snapshots"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// Groups implements [nodegroup.NodeGroupClient], but a fault can make its list shorter,
// so that it cannot stop the other groups: a cloud that has never answered has none here,
// and a group whose ID clashes is left out. [Client.Refresh] reports both. Groups fails
// if no cloud answers, or if such a fault leaves it nothing to return.
func (c *Client) Groups(ctx context.Context) ([]nodegroup.Group, error) {
	errs := c.listAll(ctx)
	if !slices.Contains(errs, nil) {
		return nil, firstOf(errs...)
	}
	all := c.merge()
	if len(all.Groups) == 0 {
		return nil, firstOf(append(errs, all.clashes)...)
	}
	groups := make([]nodegroup.Group, len(all.Groups))
	for i, g := range all.Groups {
		groups[i] = g.Group
		groups[i].Aliases = slices.Clone(g.Aliases)
		if err := errs[all.owners[g.ID]]; err != nil && g.Err == nil {
			groups[i] = snapshots.Unreadable(groups[i], err)
		}
	}
	return groups, nil
}

// route returns the member that has the group, and the group's name there.
func (c *Client) route(ctx context.Context, group string) (*member, string, error) {
	all := c.merge()
	owner, err := all.find(group)
	// Until every member has been asked, a match may not be the only one.
	if err != nil || c.unseenNamesake(all, group) != nobody || slices.ContainsFunc(all.parts, func(p part) bool { return !p.listed() && p.own.Err == nil }) {
		owner, err = c.search(ctx, group)
	}
	if err != nil {
		return nil, "", err
	}
	m := c.members[owner]
	return m, strings.TrimPrefix(group, string(m.prefix)), nil
}

// unseenNamesake returns a member that has never answered and may have a group of this name
// too, or nobody. An ID needs no such care.
func (c *Client) unseenNamesake(all *merged, name string) int {
	if _, isID := all.owners[name]; isID {
		return nobody
	}
	for i, m := range c.members {
		if !all.parts[i].listed() && strings.HasPrefix(name, m.scope) {
			return i
		}
	}
	return nobody
}

// search is find for a group that the snapshots may not have yet.
func (c *Client) search(ctx context.Context, group string) (int, error) {
	down := c.listAll(ctx)
	all := c.merge()
	owner, err := all.find(group)
	if unseen := c.unseenNamesake(all, group); err == nil && unseen != nobody && down[unseen] != nil {
		return nobody, down[unseen]
	}
	if !errors.Is(err, nodegroup.ErrNotFound) {
		return owner, err
	}
	// Asking by name makes a member look for a group that is newer than its snapshot.
	failures := c.each(func(i int, m *member) error {
		own, possible := strings.CutPrefix(group, string(m.prefix))
		if !possible || own == "" {
			return nil
		}
		if down[i] != nil {
			return down[i]
		}
		_, err := m.client.Group(ctx, own)
		if err == nil {
			// A member without snapshots of its own shows the group after a list.
			_, err = m.client.Groups(ctx)
		} else if errors.Is(err, nodegroup.ErrNotFound) {
			return nil
		}
		return m.prefix.err(err)
	})
	if owner, err = c.merge().find(group); errors.Is(err, nodegroup.ErrNotFound) {
		err = cmp.Or(firstOf(failures...), err)
	}
	return owner, err
}

// find returns the index of the member that has a group with this ID, alias or name.
func (m *merged) find(name string) (int, error) {
	owner, found := m.owners[name]
	if !found {
		owner, found = m.named(name)
	}
	switch {
	case !found:
		return nobody, &nodegroup.Error{Kind: nodegroup.ErrNotFound, Group: name, Message: "no cloud has such a group"}
	case owner == nobody:
		return nobody, clash(name)
	}
	return owner, nil
}

// named is the owner of an alias or a name. If it fits several groups of one member,
// that member refuses it.
func (m *merged) named(name string) (owner int, found bool) {
	for i, part := range m.parts {
		for _, g := range part.prefixed {
			if g.Name != name && !slices.Contains(g.Aliases, name) {
				continue
			}
			if found && owner != i || m.owners[g.ID] != i {
				return nobody, true
			}
			owner, found = i, true
		}
	}
	return owner, found
}
