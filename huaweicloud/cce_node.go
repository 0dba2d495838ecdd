package huaweicloud

import (
	"cmp"
	"context"
	"time"

	cce "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/cce/v3"
	"github.com/huaweicloud/huaweicloud-sdk-go-v3/services/cce/v3/model"

	"github.com/nodegroupkit/nodegroupkit/internal/lenient"
	"github.com/nodegroupkit/nodegroupkit/internal/paging"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// machinesByPool lists the cluster's nodes, 2,000 to a page.
func (d *cceDriver) machinesByPool(ctx context.Context) (map[string][]nodegroup.Machine, error) {
	nodes, err := paging.Linked(ctx, func(n model.Node) string { return val(val(n.Metadata).Uid) }, func(ctx context.Context, marker string) ([]model.Node, string, error) {
		// Without ErrorStatus, a failed node is shown as Deleting.
		request := &model.ListNodesRequest{ClusterId: d.config.ClusterID, ErrorStatus: new("true"), Marker: optional(marker)}
		page, err := get(ctx, d.cce, "list nodes", (*cce.CceClient).ListNodes, request,
			func(r *model.ListNodesResponse) bool { return r.Kind != nil && r.Items != nil })
		return val(page.Items), val(val(page.PageInfo).NextMarker), err
	})
	machines := map[string][]nodegroup.Machine{}
	for _, node := range nodes {
		metadata := val(node.Metadata)
		// The annotation is ZONE#FLAVOR#OS for a node that is in no pool.
		pool := cmp.Or(val(val(metadata.OwnerReferences).NodepoolID), metadata.Annotations["kubernetes.io/node-pool.id"])
		machines[pool] = append(machines[pool], machineOfNode(node))
	}
	return machines, err
}

func machineOfNode(node model.Node) nodegroup.Machine {
	metadata, spec, status := val(node.Metadata), val(node.Spec), val(node.Status)
	created, err := time.Parse("2006-01-02 15:04:05 -0700 MST", val(metadata.CreationTimestamp))
	if err != nil {
		created = lenient.Time(val(metadata.CreationTimestamp))
	}
	m := nodegroup.Machine{Node: nodegroup.Node{
		ID: val(metadata.Uid), ProviderID: val(metadata.Uid), Name: val(metadata.Name), State: nodegroup.StateRunning, Created: created,
		Addresses: lenient.Addresses(val(status.PrivateIP), val(status.PrivateIPv6IP), val(status.PublicIP)),
		Zone:      zoneOf(spec.Az), Spot: isSpot(spec.ExtendParam),
	}}
	if server := val(status.ServerId); server != "" {
		m.Aliases = []string{server}
	}
	serverless := len(m.Aliases) == 0 && len(m.Addresses) == 0
	switch val(status.Phase).Value() {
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
	if val(spec.BillingMode).Value() != 0 {
		m.Protected = "it is prepaid, and must be unsubscribed from"
	}
	return m
}
