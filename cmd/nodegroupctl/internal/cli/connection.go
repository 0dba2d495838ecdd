package cli

import (
	"errors"
	"slices"

	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cluster"
	"github.com/nodegroupkit/nodegroupkit/config"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube/journal"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/multi"
)

// snapshotClient is what [config.Join] promises to return.
type snapshotClient interface {
	config.Client
	nodegroup.Snapshotter
}

// connection is some clouds as one client, and each alone.
type connection struct {
	client  snapshotClient
	each    []snapshotClient
	journal *journal.Selector
	// source and cluster are how the user named them.
	source  config.Source
	cluster cluster.Flags
}

func (a *app) connect(clouds []config.Cloud, access access, opts ...nodegroup.Option) (connection, error) {
	selector, err := a.selectJournal(clouds, access)
	if err != nil {
		return connection{}, err
	}
	a.journal = selector
	c := connection{journal: selector, source: a.source, cluster: a.cluster}
	var members []multi.Member
	var errs []error
	for i := range clouds {
		client, err := a.join(clouds[i:i+1], selector, opts)
		if errs = append(errs, err); err == nil {
			c.each, members = append(c.each, client.(snapshotClient)), append(members, multi.Member{Client: client})
		}
	}
	if err := errors.Join(errs...); err != nil {
		return connection{}, err
	}
	if len(clouds) == 1 {
		c.client = c.each[0]
		return c, nil
	}
	c.client, err = multi.New(members...)
	return c, err
}

// subject returns the group with this ID as it was last seen.
func (c connection) subject(id string) subject {
	s := subject{Group: nodegroup.Group{ID: id, Name: id}, client: c.client, cloud: c.client, source: c.source, cluster: c.cluster, arg: id}
	for _, cloud := range c.each {
		groups := cloud.Snapshot().Groups
		if at := slices.IndexFunc(groups, func(g *nodegroup.GroupSnapshot) bool { return g.ID == id }); at >= 0 {
			s.Group, s.cloud = groups[at].Group, cloud
		}
	}
	return s
}
