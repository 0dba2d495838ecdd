// Package huaweicloud manages the node pools of one CCE cluster, or named Auto
// Scaling (AS) groups, on Huawei Cloud and the clouds that run its software.
//
// A group's ID is the UUID of the pool or AS group. See docs/huaweicloud.md for
// permissions, prices and limits.
package huaweicloud

import (
	"strings"
	"time"

	as "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/as/v1"
	cce "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/cce/v3"
	ecs "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/ecs/v2"

	"github.com/nodegroupkit/nodegroupkit/internal/sdkcall"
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
		base.Cloud, base.Limits, base.Decode, base.Sign = cloudName, asLimits, decodeError, config.sign
		if config.ClusterID != "" {
			base.Limits = cceLimits
		}
		client, err := transport.New(base)
		if err != nil {
			return nil, err
		}
		billing, err := newBilling(config, base)
		http := &sdkcall.Transport{Client: client, Format: format}
		flavors := &flavors{ecs: service[ecs.EcsClient]{http, config.ECSEndpoint, config.ProjectID, ecs.NewEcsClient}}
		flavors.stocks.Age = time.Minute
		if config.ClusterID != "" {
			return &cceDriver{config: config, flavors: flavors, billing: billing, cce: service[cce.CceClient]{http, config.CCEEndpoint, config.ProjectID, cce.NewCceClient}}, err
		}
		return &asDriver{config: config, flavors: flavors, billing: billing, as: service[as.AsClient]{http, config.ASEndpoint, config.ProjectID, as.NewAsClient}}, err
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

func countLive(machines []nodegroup.Machine) (live int) {
	for i := range machines {
		if machines[i].State != nodegroup.StateDeleting {
			live++
		}
	}
	return live
}

// holdsAll refuses a size below the cloud's own count of a group's machines. That count
// comes with the group, so it shows machines that their list leaves out.
func holdsAll(size int, counted *int32) error {
	if n := int(val(counted)); n < 0 {
		return nodegroup.Errorf(nodegroup.ErrUnavailable, "the cloud's count of the machines cannot be read")
	} else if n > size {
		return nodegroup.Errorf(nodegroup.ErrBusy, "the cloud counts %d machines, more than it lists", n)
	}
	return nil
}
