package scaleway

import (
	"context"
	"net/http"
	"net/url"
	"slices"

	k8s "github.com/scaleway/scaleway-sdk-go/api/k8s/v1"
	"github.com/scaleway/scaleway-sdk-go/scw"

	"github.com/nodegroupkit/nodegroupkit/internal/lenient"
	"github.com/nodegroupkit/nodegroupkit/internal/paging"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

type node struct {
	ID           string         `json:"id"`
	PoolID       string         `json:"pool_id"`
	Name         string         `json:"name"`
	ProviderID   string         `json:"provider_id"`
	Status       k8s.NodeStatus `json:"status"`
	ErrorMessage string         `json:"error_message"`
	CreatedAt    string         `json:"created_at"`
	PublicIPv4   string         `json:"public_ip_v4"`
	PublicIPv6   string         `json:"public_ip_v6"`
	Conditions   struct {
		Ready          string `json:"Ready"`
		MemoryPressure string `json:"MemoryPressure"`
	} `json:"conditions"`
}

func (n *node) UnmarshalJSON(data []byte) error {
	type plain node
	return lenient.Unmarshal(data, (*plain)(n))
}

func (n *node) complete() bool { return n.ID != "" }

type nodePage struct {
	Total *int   `json:"total_count"`
	Nodes []node `json:"nodes"`
}

func (p *nodePage) complete() bool { return p.Total != nil && p.Nodes != nil }

// listNodes lists one pool's nodes, or with no pool the cluster's, oldest first.
func (a *api) listNodes(ctx context.Context, poolID string) ([]node, error) {
	nodes, err := paging.Numbered[node]{
		PageSize: pageSize,
		ID:       func(n node) string { return n.ID },
		Created:  func(n node) string { return n.CreatedAt },
		Fetch: func(ctx context.Context, n, size int) ([]node, int, error) {
			var page nodePage
			query := onPage(n, size, newestFirst())
			if poolID != "" {
				query.Set("pool_id", poolID)
			}
			if err := a.get(ctx, "list nodes", a.k8s+"/clusters/"+a.cluster+"/nodes", query, &page); err != nil {
				return nil, 0, err
			}
			return page.Nodes, *page.Total, nil
		},
	}.Read(ctx)
	slices.Reverse(nodes)
	// Nodes that came while the list was read are out of place.
	slices.SortStableFunc(nodes, func(a, b node) int { return lenient.Time(a.CreatedAt).Compare(lenient.Time(b.CreatedAt)) })
	return nodes, err
}

func (n *node) machine() nodegroup.Machine {
	m := nodegroup.Machine{Node: nodegroup.Node{
		ID: n.ID, ProviderID: n.ProviderID, Name: n.Name, State: nodegroup.StateRunning, Created: lenient.Time(n.CreatedAt),
	}}
	if id := serverID(n.ProviderID); id != "" {
		m.Aliases = []string{id}
	}
	m.Addresses = lenient.Addresses(n.PublicIPv4, n.PublicIPv6)
	// Ready is False from the start. Only a kubelet reports on memory, so such a node
	// has joined the cluster, whatever its status.
	joined := n.Conditions.Ready == "True" || n.Conditions.MemoryPressure != ""
	switch n.Status {
	case k8s.NodeStatusDeleting, k8s.NodeStatusDeleted:
		m.State = nodegroup.StateDeleting
	case k8s.NodeStatusCreating, k8s.NodeStatusStarting, k8s.NodeStatusRegistering:
		if !joined {
			m.State, m.NeverBooted = nodegroup.StateCreating, n.Status == k8s.NodeStatusCreating && n.ProviderID == ""
		}
	case k8s.NodeStatusCreationError:
		if !joined {
			m.State, m.Failure = nodegroup.StateFailed, failureOf(string(n.Status), n.ErrorMessage)
		}
	default:
	}
	return m
}

func (h *handle) Remove(ctx context.Context, ids []string) (nodegroup.Receipt, error) {
	req := &scw.ScalewayRequest{Method: http.MethodDelete, Path: h.api.k8s + "/nodes/" + url.PathEscape(ids[0]), Query: url.Values{"skip_drain": {"false"}}}
	return nodegroup.Receipt{}, h.api.do(ctx, "delete node", transport.Once, req, &node{})
}
