package exoscale

import (
	"context"
	"maps"
	"slices"
	"strings"

	v3 "github.com/exoscale/egoscale/v3"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// inScope picks ours from all the groups of the account. One that no list shows
// has only its ID, and may turn out not to exist.
func (d *driver) inScope(ctx context.Context, s *survey, known map[string]*handle, sought []string) ([]*group, error) {
	groups := s.groups()
	if id := d.config.ClusterID; id != "" {
		if !slices.ContainsFunc(s.clusters, func(c v3.SKSCluster) bool { return c.ID.String() == id }) {
			return nil, nodegroup.Errorf(nodegroup.ErrInvalid, "the account has no SKS cluster %s in %s", id, d.config.Zone)
		}
		maps.DeleteFunc(groups, func(_ string, g *group) bool { return g.home() != id })
	}
	var ids []string
	var err error
	switch {
	case d.config.FollowNodes:
		ids, err = s.poolsOf(ctx, sought)
		ids = slices.AppendSeq(ids, maps.Keys(known))
		if d.resuming(known) {
			ids = append(ids, d.config.Followed...)
		}
		ids = append(ids, emptySiblings(groups, ids)...)
	case len(d.config.Pools) > 0:
		ids, err = d.named(groups, known, d.config.ClusterID == "" && s.account.denies(listPools))
	default:
		ids = slices.Collect(maps.Keys(groups))
	}

	var ours []*group
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		if g := groups[id]; g != nil {
			ours = append(ours, g)
		} else if known[id] == nil || known[id].nodepool == nil {
			ours = append(ours, &group{id: id})
		}
	}
	return ours, err
}

// resuming reports whether the list is to pick up the pools of an earlier client.
func (d *driver) resuming(known map[string]*handle) bool {
	return d.config.FollowNodes && len(known) == 0 && len(d.config.Followed) > 0
}

// emptySiblings returns the IDs of the empty nodepools in the clusters of these
// pools. They are ours too, but have no node to be found by.
func emptySiblings(groups map[string]*group, ids []string) (siblings []string) {
	ours := map[string]bool{}
	for _, id := range ids {
		if g := groups[id]; g != nil && g.nodepool != nil {
			ours[g.home()] = true
		}
	}
	for id, g := range groups {
		if g.nodepool != nil && g.nodepool.Size <= 0 && ours[g.home()] {
			siblings = append(siblings, id)
		}
	}
	return siblings
}

// pinned returns the group that a name has been found to mean. It keeps that
// meaning when a namesake appears.
func pinned(known map[string]*handle, name string) *handle {
	for _, h := range known {
		if h.answersTo(name) {
			return h
		}
	}
	return nil
}

// named returns the IDs of the configured pools. unlisted says that there may be
// more Instance Pools than groups holds.
func (d *driver) named(groups map[string]*group, known map[string]*handle, unlisted bool) (ids []string, _ error) {
	for _, name := range d.config.Pools {
		var matches []*group
		home, found := d.homes.Load(name)
		for _, g := range groups {
			if g.answersTo(name) && (!found || home == g.home()) {
				matches = append(matches, g)
			}
		}
		switch h := pinned(known, name); {
		case h != nil && (groups[h.id] == nil || groups[h.id].answersTo(name)):
			ids = append(ids, h.id)
		case h != nil:
			// It was renamed. Only the next refresh lists enough to say who has the name now.
		case len(matches) > 1:
			return nil, nodegroup.Errorf(nodegroup.ErrInvalid, "%d pools are named %q, among them %s and %s: use an ID, or set the cluster's", len(matches), name, matches[0], matches[1])
		case len(matches) == 1:
			ids = append(ids, matches[0].id)
			if !isUUID(name) {
				d.homes.Store(name, matches[0].home())
			}
		case unlisted && isUUID(name):
			ids = append(ids, name)
		}
	}
	return ids, nil
}

// checkNames explains a first list that misses configured pools for want of a
// permission, or misses them all.
func (d *driver) checkNames(s *survey, readings []nodegroup.Reading) error {
	missing := slices.DeleteFunc(slices.Clone(d.config.Pools), func(name string) bool {
		return slices.ContainsFunc(readings, func(r nodegroup.Reading) bool { return r.Handle.(*handle).answersTo(name) })
	})
	denied := slices.DeleteFunc([]string{listClusters, listPools}, func(op string) bool { return !s.account.denies(op) })
	switch {
	case len(missing) > 0 && len(denied) > 0:
		return nodegroup.Errorf(nodegroup.ErrDenied, "cannot find the pools %q: give their Instance Pool IDs, or allow the API key %s", missing, strings.Join(denied, " and "))
	case len(missing) > 0 && len(readings) == 0:
		return nodegroup.Errorf(nodegroup.ErrInvalid, "none of the pools %q is in %s", missing, d.config.Zone)
	}
	return nil
}

// poolsOf returns the IDs of the pools that have these instances.
func (s *survey) poolsOf(ctx context.Context, instanceIDs []string) (ids []string, _ error) {
	sought := make(map[string]bool, len(instanceIDs))
	for _, id := range instanceIDs {
		sought[id] = true
	}
	if s.account.denies(listInstances) {
		for id := range sought {
			s.instances = append(s.instances, instance{Node: nodegroup.Node{ID: id}})
		}
		if err := s.api.update(ctx, s.instances, func(*instance) bool { return true }); err != nil {
			return nil, err
		}
	}
	for _, i := range s.instances {
		if sought[i.ID] && i.poolID != "" {
			ids = append(ids, i.poolID)
		}
	}
	return ids, nil
}
