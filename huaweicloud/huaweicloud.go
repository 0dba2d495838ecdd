// Package huaweicloud manages the node pools of one CCE cluster, or named Auto
// Scaling (AS) groups, on Huawei Cloud and the clouds that run its software.
//
// A group's ID is the UUID of the pool or AS group. Prices come from
// [nodegroup.WithPrice]. See docs/huaweicloud.md for permissions and limits.
package huaweicloud

import (
	"strings"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

const (
	cloudName = "huaweicloud"
	// lag is a cautious guess: Huawei does not say how old its lists can be.
	lag = 30 * time.Second
)

// Huawei publishes no limits. CCE has been seen to allow ten writes a minute.
var (
	cceLimits = transport.Limits{Rate: 5, Burst: 30, WriteRate: 10.0 / 60, WriteBurst: 10}
	asLimits  = transport.Limits{Rate: 10, Burst: 60, WriteRate: 1, WriteBurst: 20}
)

// New returns a client for the configured cluster or AS groups. It sends nothing.
func New(config Config, opts ...nodegroup.Option) (*nodegroup.Client, error) {
	config, err := config.checked()
	if err != nil {
		return nil, err
	}
	return nodegroup.New(func(base transport.Config) (nodegroup.Driver, error) {
		if config.ClusterID != "" {
			api, err := newAPI(config, base, cceLimits)
			return &cceDriver{api: api, cluster: config.CCEEndpoint + "/api/v3/projects/" + config.ProjectID + "/clusters/" + config.ClusterID}, err
		}
		api, err := newAPI(config, base, asLimits)
		return &asDriver{api: api}, err
	}, opts...)
}

// keys takes the ID from a provider ID, which is bare or huaweicloud://ID.
func keys(ref nodegroup.NodeRef) []string {
	id := strings.TrimLeft(strings.TrimPrefix(ref.ProviderID, "huaweicloud://"), "/")
	if id == "" || strings.Contains(id, ":") {
		return nil
	}
	return []string{id}
}
