package multi

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// listAll lists every member. It waits for all of them, but once one has answered,
// for no list that is older than the grace.
func (c *Client) listAll(ctx context.Context) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	answered, signal := context.WithCancel(ctx)
	defer signal()
	c.each(func(_ int, m *member) error {
		done, began := m.begin(ctx, false)
		select {
		case <-done:
		case <-answered.Done():
			select {
			case <-done:
			case <-time.After(time.Until(began.Add(grace))):
			case <-ctx.Done():
			}
		}
		if m.down() == nil {
			signal()
		}
		return nil
	})
}

// Groups implements [nodegroup.NodeGroupClient], but for one thing: a cloud that
// has never answered has no groups here, so that it cannot stop the others.
// [Client.Refresh] reports it. Groups fails if no cloud answers, or IDs clash.
func (c *Client) Groups(ctx context.Context) ([]nodegroup.Group, error) {
	c.listAll(ctx)
	var all []nodegroup.Group
	var errs []error
	for _, m := range c.members {
		groups, err := m.lastSeen()
		if all = append(all, groups...); err != nil {
			errs = append(errs, err)
		}
	}
	if len(errs) == len(c.members) {
		return nil, errors.Join(append(errs, ctx.Err())...)
	}
	seen := make(map[string]bool, len(all))
	for _, group := range all {
		if seen[group.ID] {
			return nil, clash(group.ID)
		}
		seen[group.ID] = true
	}
	slices.SortFunc(all, func(a, b nodegroup.Group) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return all, nil
}

func clash(name string) error {
	return nodegroup.Errorf(nodegroup.ErrInvalid, "groups of several clouds are called %q: give one of the clouds a prefix", name)
}

// route returns the member that has the group, and the group's name there.
func (c *Client) route(ctx context.Context, group string) (*member, string, error) {
	m, err := c.owner(group, false)
	if m == nil {
		c.listAll(ctx)
		m, err = c.owner(group, true)
	}
	if errors.Is(err, nodegroup.ErrNotFound) {
		// Asking by name makes a member look for a group that is newer than its snapshot.
		c.each(func(_ int, m *member) error {
			if own, ok := strings.CutPrefix(group, m.Prefix); ok {
				if _, err := m.Client.Group(ctx, own); err == nil {
					m.list(ctx, true)
				}
			}
			return nil
		})
		m, err = c.owner(group, true)
	}
	if err != nil {
		return nil, "", err
	}
	return m, strings.TrimPrefix(group, m.Prefix), nil
}

// owner finds the group in the last good lists. Until every member has been asked,
// a match is not trusted, since it may not be the only one.
func (c *Client) owner(group string, asked bool) (*member, error) {
	var byID, byName []*member
	var outage, unseen error
	for _, m := range c.members {
		if !strings.HasPrefix(group, m.Prefix) {
			continue
		}
		ids, listed, trouble := m.ids(group)
		if !listed && trouble == nil && !asked {
			return nil, nil
		}
		if outage = cmp.Or(outage, trouble); !listed {
			unseen = trouble
		}
		if slices.Contains(ids, group) {
			byID = append(byID, m)
		} else if len(ids) > 0 {
			byName = append(byName, m)
		}
	}
	switch {
	case len(byID) == 1:
		return byID[0], nil
	case len(byID)+len(byName) > 1:
		return nil, clash(group)
	case len(byName) == 1 && unseen == nil:
		return byName[0], nil
	case outage != nil:
		return nil, outage
	}
	return nil, &nodegroup.Error{Kind: nodegroup.ErrNotFound, Group: group, Message: "no cloud has such a group"}
}
