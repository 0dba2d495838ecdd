package exoscale

import (
	"cmp"
	"context"
	"slices"
	"time"

	v3 "github.com/exoscale/egoscale/v3"

	"github.com/nodegroupkit/nodegroupkit/internal/pergroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

func (d *driver) List(ctx context.Context, hints nodegroup.Hints) ([]nodegroup.Reading, error) {
	began := time.Now()
	known, latest := map[string]*handle{}, account{quota: v3.Quota{Limit: -1}}
	for _, reading := range hints.Known {
		h := reading.Handle.(*handle)
		if known[h.id] = h; h.account.quotaRead.After(latest.quotaRead) {
			latest = h.account
		}
	}
	s := newSurvey(ctx, d.api, latest)
	d.ask(s, known, hints.Sought)
	if err := s.requests.Wait(); err != nil {
		return nil, err
	}
	groups, err := d.inScope(ctx, s, known, hints.Sought)
	if err != nil {
		return nil, err
	}

	members := s.members()
	readings, err := pergroup.Read(ctx, began, len(groups), parallelGets, func(ctx context.Context, i int) (_ nodegroup.Reading, err error) {
		h, earlier := &handle{driver: d, group: *groups[i], account: s.account}, known[groups[i].id]
		if h.needsPool() {
			err = h.readPool(ctx, d.api)
		}
		if err == nil {
			err = h.gather(ctx, members[h.id], earlier)
		}
		if err != nil && earlier != nil {
			// The next list goes by its name, its members and its last eviction.
			h = earlier
		}
		reading := h.reading()
		// No list shows a pool that a restricted key knows by its ID.
		reading.Name = cmp.Or(reading.Name, h.id)
		return reading, err
	})
	if err == nil && len(known) == 0 {
		err = d.checkNames(s, readings)
	}
	return readings, err
}

// ask starts the three requests that tell the most. Nodepools at rest need no list
// of Instance Pools, and plain pools none of clusters. That leaves room for the quota.
func (d *driver) ask(s *survey, known map[string]*handle, sought []string) {
	sks := d.config.ClusterID != ""
	searching := d.resuming(known) || !sks && slices.ContainsFunc(d.config.Pools, func(name string) bool { return pinned(known, name) == nil })
	clusters, pools := sks || searching || d.config.FollowNodes && len(sought) > 0, searching
	quotaDue := time.Since(s.account.quotaRead) >= recheck
	for _, h := range known {
		sks = sks || h.nodepool != nil
		clusters = clusters || sks || h.pool.Manager != nil
		// The pool under a changing nodepool can go unread once: a write reads it anyway.
		watched := h.failure() != nodegroup.Failure{} || h.changing() && !quotaDue
		pools = pools || h.nodepool == nil || watched && !s.account.denies(listInstances)
	}

	s.listInstances("")
	if clusters {
		s.listClusters(sks)
	}
	if pools {
		s.listPools()
	}
	if !clusters || !pools || quotaDue {
		s.readQuota()
	}
}

func (h *handle) changing() bool { return h.pending() != "" || h.live() != h.size() }

// needsPool reports whether the lists leave out the group itself, its members or
// the cause of its failure.
func (h *handle) needsPool() bool {
	if h.account.denies(listInstances) && h.pool.Instances == nil {
		return true
	}
	return h.pool.ID == "" && (h.nodepool == nil || h.nodepoolFailing())
}
