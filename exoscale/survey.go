package exoscale

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	v3 "github.com/exoscale/egoscale/v3"
	"golang.org/x/sync/errgroup"

	"github.com/nodegroupkit/nodegroupkit/internal/sdkcall"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// recheck is how long a refusal of a list stands, and the longest that the quota
// goes unread. Its usage lags by about as much.
const recheck = 10 * time.Minute

// account is what one reading hands to the next about the key and the quota.
type account struct {
	// denied holds when the key was last refused each list.
	denied    map[string]time.Time
	quota     v3.Quota
	quotaRead time.Time
}

func (a *account) denies(op string) bool { return !a.denied[op].IsZero() }

// survey is one round of parallel requests, and what they showed.
type survey struct {
	api      *api
	requests *errgroup.Group
	ctx      context.Context

	// mu guards account.denied while requests are out.
	mu        sync.Mutex
	account   account
	clusters  []v3.SKSCluster
	pools     []v3.InstancePool
	instances []instance
}

func newSurvey(ctx context.Context, a *api, earlier account) *survey {
	s := &survey{api: a, account: earlier}
	s.requests, s.ctx = errgroup.WithContext(ctx)
	s.account.denied = map[string]time.Time{}
	maps.Copy(s.account.denied, earlier.denied)
	return s
}

// ifAllowed starts a request that a restricted key can do without.
func (s *survey) ifAllowed(op string, request func() error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.account.denied[op]) < recheck {
		return
	}
	delete(s.account.denied, op)
	s.requests.Go(func() error {
		err := request()
		if !forbidden(err) {
			return err
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.account.denied[op] = time.Now()
		return nil
	})
}

func (s *survey) listClusters(required bool) {
	request := func() (err error) { s.clusters, err = s.api.clusters(s.ctx); return err }
	if required {
		s.requests.Go(request)
	} else {
		s.ifAllowed(listClusters, request)
	}
}

func (s *survey) listPools() {
	s.ifAllowed(listPools, func() (err error) { s.pools, err = s.api.pools(s.ctx); return err })
}

func (s *survey) listInstances(poolID string) {
	s.ifAllowed(listInstances, func() (err error) { s.instances, err = s.api.instances(s.ctx, poolID); return err })
}

func (s *survey) readQuota() {
	s.account.quotaRead = time.Now()
	s.ifAllowed(getQuota, func() (err error) { s.account.quota, err = s.api.quota(s.ctx); return err })
}

// groups joins the nodepools and Instance Pools, by the pool's ID.
func (s *survey) groups() map[string]*group {
	groups := map[string]*group{}
	for _, p := range s.pools {
		groups[p.ID.String()] = &group{id: p.ID.String(), pool: p}
	}
	for c := range s.clusters {
		for n := range s.clusters[c].Nodepools {
			nodepool := &s.clusters[c].Nodepools[n]
			id := sdkcall.Value(nodepool.InstancePool).ID.String()
			if groups[id] == nil {
				groups[id] = &group{id: id}
			}
			groups[id].nodepool, groups[id].cluster = nodepool, &s.clusters[c]
		}
	}
	// A nodepool that is being created may have no pool yet.
	delete(groups, "")
	return groups
}

// members sorts the instances by pool.
func (s *survey) members() map[string][]instance {
	members := map[string][]instance{}
	for _, i := range s.instances {
		members[i.poolID] = append(members[i.poolID], i)
	}
	return members
}

// readPool reads the group's Instance Pool by itself. Only a group with no
// nodepool is gone once that is.
func (g *group) readPool(ctx context.Context, a *api) error {
	p, err := a.pool(ctx, g.id)
	if err == nil {
		g.pool = p
	} else if g.nodepool != nil && errors.Is(err, nodegroup.ErrNotFound) {
		g.pool, err = v3.InstancePool{ID: v3.UUID(g.id), State: v3.InstancePoolStateDestroying}, nil
	}
	return err
}
