package huaweicloud

import (
	"cmp"
	"context"
	"net/url"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/lenient"
	"github.com/nodegroupkit/nodegroupkit/internal/paging"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

type node struct {
	Metadata struct {
		UID     string `json:"uid"`
		Name    string `json:"name"`
		Created string `json:"creationTimestamp"`
		Owner   struct {
			Pool string `json:"nodepoolID"`
		} `json:"ownerReferences"`
		Annotations struct {
			// Pool is ZONE#FLAVOR#OS for a node that is in no pool.
			Pool string `json:"kubernetes.io/node-pool.id"`
		} `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		BillingMode number `json:"billingMode"`
	} `json:"spec"`
	Status struct {
		Phase     string `json:"phase"`
		ServerID  string `json:"serverId"`
		PrivateIP string `json:"privateIP"`
		IPv6      string `json:"privateIPv6IP"`
		PublicIP  string `json:"publicIP"`
	} `json:"status"`
}

type nodePage struct {
	Kind     string     `json:"kind"`
	Items    list[node] `json:"items"`
	PageInfo struct {
		Next string `json:"nextMarker"`
	} `json:"pageInfo"`
}

func (p nodePage) complete() bool { return p.Kind != "" && p.Items != nil }

// machinesByPool lists the cluster's nodes, 2,000 to a page.
func (d *cceDriver) machinesByPool(ctx context.Context) (map[string][]nodegroup.Machine, error) {
	nodes, err := paging.Linked(ctx, func(n node) string { return n.Metadata.UID }, func(ctx context.Context, marker string) ([]node, string, error) {
		// Without errorStatus, a failed node is shown as Deleting.
		query := url.Values{"errorStatus": {"true"}}
		if marker != "" {
			query.Set("marker", marker)
		}
		page, err := get[nodePage](ctx, d.api, "list nodes", d.cluster+"/nodes", query)
		return page.Items, page.PageInfo.Next, err
	})
	machines := map[string][]nodegroup.Machine{}
	for i := range nodes {
		pool := cmp.Or(nodes[i].Metadata.Owner.Pool, nodes[i].Metadata.Annotations.Pool)
		machines[pool] = append(machines[pool], nodes[i].machine())
	}
	return machines, err
}

func (n *node) machine() nodegroup.Machine {
	created, err := time.Parse("2006-01-02 15:04:05 -0700 MST", n.Metadata.Created)
	if err != nil {
		created = lenient.Time(n.Metadata.Created)
	}
	m := nodegroup.Machine{Node: nodegroup.Node{
		ID: n.Metadata.UID, ProviderID: n.Metadata.UID, Name: n.Metadata.Name, State: nodegroup.StateRunning, Created: created,
	}}
	if n.Status.ServerID != "" {
		m.Aliases = []string{n.Status.ServerID}
	}
	m.Addresses = lenient.Addresses(n.Status.PrivateIP, n.Status.IPv6, n.Status.PublicIP)
	serverless := n.Status.ServerID == "" && len(m.Addresses) == 0
	switch n.Status.Phase {
	case "Deleting":
		m.State = nodegroup.StateDeleting
	case "Build":
		m.State, m.NeverBooted = nodegroup.StateCreating, serverless
	case "Installing":
		m.State = nodegroup.StateCreating
	case "Error":
		// It is also the phase of a node that ran and broke.
		if serverless {
			m.State = nodegroup.StateFailed
		}
	}
	if n.Spec.BillingMode != 0 {
		m.Protected = "it is prepaid, and must be unsubscribed from"
	}
	return m
}
