package scaleway

import (
	"context"
	"net/url"
	"slices"
	"time"

	"github.com/scaleway/scaleway-sdk-go/api/k8s/v1"

	"github.com/nodegroupkit/nodegroupkit/internal/lenient"
	"github.com/nodegroupkit/nodegroupkit/internal/paging"
	"github.com/nodegroupkit/nodegroupkit/internal/sdkcall"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// listNodes lists one pool's nodes, or with no pool the cluster's, oldest first.
func (a *api) listNodes(ctx context.Context, poolID *string) ([]k8s.Node, error) {
	created := func(n k8s.Node) time.Time { return sdkcall.Value(n.CreatedAt) }
	nodes, err := paging.Numbered[k8s.Node]{
		PageSize: pageSize,
		ID:       func(n k8s.Node) string { return n.ID },
		Created:  func(n k8s.Node) string { return created(n).Format(time.RFC3339) },
		Fetch: func(ctx context.Context, n, size int) ([]k8s.Node, int, error) {
			// Newest first puts new nodes on the first page, where they cost no further requests.
			page, err := send(ctx, "list nodes", transport.Read, a.k8s.ListNodes, &k8s.ListNodesRequest{
				Region: a.region, ClusterID: a.cluster, PoolID: poolID,
				OrderBy: k8s.ListNodesRequestOrderByCreatedAtDesc, Page: new(int32(n + 1)), PageSize: new(uint32(size)),
			}, func(r *k8s.ListNodesResponse) bool { return isPage(r.Nodes, r.TotalCount) })
			return values(page.Nodes), int(page.TotalCount), err
		},
	}.Read(ctx)
	slices.Reverse(nodes)
	// Nodes that came while the list was read are out of place.
	slices.SortStableFunc(nodes, func(a, b k8s.Node) int { return created(a).Compare(created(b)) })
	return nodes, err
}

func machineOf(n *k8s.Node) nodegroup.Machine {
	m := nodegroup.Machine{Node: nodegroup.Node{
		ID: n.ID, ProviderID: n.ProviderID, Name: n.Name, State: nodegroup.StateRunning, Created: sdkcall.Value(n.CreatedAt),
	}}
	if id := serverID(n.ProviderID); id != "" {
		m.Aliases = []string{id}
	}
	m.Addresses = lenient.Addresses(sdkcall.Value(n.PublicIPV4).String(), sdkcall.Value(n.PublicIPV6).String()) //nolint:staticcheck // Deprecated, but still sent.
	// Ready is False from the start. Only a kubelet reports on memory, so such a node
	// has joined the cluster, whatever its status.
	joined := n.Conditions["Ready"] == "True" || n.Conditions["MemoryPressure"] != "" //nolint:staticcheck // Likewise, and nothing replaces it.
	switch n.Status {
	case k8s.NodeStatusDeleting, k8s.NodeStatusDeleted:
		m.State = nodegroup.StateDeleting
	case k8s.NodeStatusCreating, k8s.NodeStatusStarting, k8s.NodeStatusRegistering:
		if !joined {
			m.State, m.NeverBooted = nodegroup.StateCreating, n.Status == k8s.NodeStatusCreating && n.ProviderID == ""
		}
	case k8s.NodeStatusCreationError:
		if !joined {
			m.State, m.Failure = nodegroup.StateFailed, failureOf(string(n.Status), sdkcall.Value(n.ErrorMessage))
		}
	default:
	}
	return m
}

func (h *handle) Remove(ctx context.Context, ids []string) (nodegroup.Receipt, error) {
	// The SDK puts IDs into paths as they are.
	request := &k8s.DeleteNodeRequest{Region: h.api.region, NodeID: url.PathEscape(ids[0])}
	_, err := send(ctx, "delete node", transport.Once, h.api.k8s.DeleteNode, request, func(n *k8s.Node) bool { return n.ID != "" })
	return nodegroup.Receipt{}, err
}
