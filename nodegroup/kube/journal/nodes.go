package journal

import (
	"context"
	"strings"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// recheckNodesAfter spares the saves of one write a list of Nodes each.
const recheckNodesAfter = 30 * time.Second

// belongsToCluster looks for the cloud's machines among the Nodes, unless the answer is known.
func (s *Selector) belongsToCluster(ctx context.Context, cloud string) (bool, error) {
	if s.InCluster(cloud) {
		return true, nil
	}
	s.mu.Lock()
	clients, notFoundAt := s.clients, s.notFoundAt[cloud]
	s.mu.Unlock()
	if time.Since(notFoundAt) < recheckNodesAfter {
		return false, nil
	}
	machines, listed := providerIDs(clients, cloud)
	if !listed {
		return false, nodegroup.Errorf(nodegroup.ErrUnavailable, "cannot tell whether the groups of %s are the cluster's, since no client that was added has listed them", cloud)
	}
	if len(machines) == 0 {
		// Only the journal can tell, so it must be readable. Load has looked at its entries.
		_, err := s.cluster.get(ctx)
		return false, err
	}
	found, err := s.cluster.api.hasNode(ctx, func(providerID string) bool { return machines[strings.ToLower(providerID)] })
	if found {
		s.markInCluster(cloud)
	} else if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.notFoundAt[cloud] = time.Now()
	}
	return found, err
}

func (s *Selector) markInCluster(cloud string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inCluster[cloud] = true
}

// providerIDs returns those of a cloud's machines, in lower case.
func providerIDs(clients []nodegroup.Snapshotter, cloud string) (ids map[string]bool, listed bool) {
	ids = map[string]bool{}
	for _, client := range clients {
		for _, group := range client.Snapshot().Groups {
			if group.Cloud != cloud {
				continue
			}
			listed = true
			for _, node := range group.Nodes {
				if node.ProviderID != "" {
					ids[strings.ToLower(node.ProviderID)] = true
				}
			}
		}
	}
	return ids, listed
}
