package journal

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/internal/envelope"
)

// recheckAfter spares the saves of one write a list of Nodes each.
const recheckAfter = 30 * time.Second

// belongsToCluster asks the cluster about a cloud, unless the answer is known.
func (s *Selector) belongsToCluster(ctx context.Context, cloud string) (bool, error) {
	if s.InCluster(cloud) {
		return true, nil
	}
	s.mu.Lock()
	clients, keys, notFoundAt := s.clients, slices.Collect(maps.Keys(s.keys)), s.notFoundAt[cloud]
	s.mu.Unlock()
	if time.Since(notFoundAt) < recheckAfter {
		return false, nil
	}
	machines, listed := providerIDs(clients, cloud)
	if !listed {
		return false, nodegroup.Errorf(nodegroup.ErrUnavailable, "cannot tell whether the groups of %s are the cluster's, since no client that was added has listed them", cloud)
	}

	// The Loads of the cloud's other groups may have given up before the cluster answered.
	current, err := s.cluster.get(ctx)
	found := err == nil && slices.ContainsFunc(keys, func(key string) bool { return cloudOf(key) == cloud && current.data[envelope.Name(key)] != "" })
	// The Nodes can show that a cluster is a stranger's even if it denies its journal.
	if !found && len(machines) > 0 && (err == nil || errors.Is(err, nodegroup.ErrDenied)) {
		found, err = s.cluster.api.hasNode(ctx, func(providerID string) bool { return machines[strings.ToLower(providerID)] })
	}
	if found {
		s.markInCluster(cloud)
	} else if err == nil && len(machines) > 0 {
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
