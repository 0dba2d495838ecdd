package huaweicloud

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"

	ecs "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/ecs/v2"
	"github.com/huaweicloud/huaweicloud-sdk-go-v3/services/ecs/v2/model"

	"github.com/nodegroupkit/nodegroupkit/internal/paging"
	"github.com/nodegroupkit/nodegroupkit/internal/sdkcall"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

const (
	mib = 1 << 20
	gib = 1 << 30

	flavorPageSize = 1000
)

// flavors is the region's catalogue of server types.
type flavors struct {
	ecs  service[ecs.EcsClient]
	byID nodegroup.Catalog[flavor]
	// stocks has the same flavors, for the little in them that goes stale soon.
	stocks nodegroup.Catalog[model.FlavorExtraSpec]
}

// flavor is what a server's type alone says about a node.
type flavor struct {
	nodegroup.Template
	// interfaces is how many network interfaces it has for pods, or 0 if that is unknown.
	interfaces int64
}

// get returns the flavor with exactly this ID.
func (c *flavors) get(ctx context.Context, id string) (flavor, error) {
	return c.byID.Get(ctx, id, func(ctx context.Context) (flavor, error) {
		f, err := c.fetch(ctx, id)
		if err != nil {
			return flavor{}, err
		}
		return flavorOf(f), nil
	})
}

func (c *flavors) fetch(ctx context.Context, id string) (model.Flavor, error) {
	// A sister cloud may ignore the filter and list them all.
	all, err := paging.Linked(ctx, func(f model.Flavor) string { return f.Id }, func(ctx context.Context, marker string) ([]model.Flavor, string, error) {
		request := &model.ListFlavorsRequest{FlavorId: &id, Limit: new(int32(flavorPageSize)), Marker: optional(marker)}
		reply, err := get(ctx, c.ecs, "list flavors", (*ecs.EcsClient).ListFlavors, request, func(r *model.ListFlavorsResponse) bool { return r.Flavors != nil })
		page := val(reply.Flavors)
		if len(page) != flavorPageSize {
			return page, "", err
		}
		return page, page[flavorPageSize-1].Id, err
	})
	for _, f := range all {
		if f.Id == id {
			return f, nil
		}
	}
	return model.Flavor{}, cmp.Or[error](err, nodegroup.Errorf(errors.ErrUnsupported, "ECS lists no flavor %q: override the group's template", id))
}

func flavorOf(f model.Flavor) flavor {
	specs := val(f.OsExtraSpecs)
	template := nodegroup.Template{
		InstanceType: f.Id, Arch: "amd64",
		Capacity: nodegroup.Resources{MilliCPU: count(f.Vcpus) * 1000, Memory: amount(&f.Ram) * mib, Extended: map[string]int64{}},
	}
	if val(specs.EcsinstanceArchitecture) == "arm64" {
		template.Arch = "arm64"
	}
	if name, gpus, _ := strings.Cut(val(specs.PciPassthroughalias), ":"); strings.HasPrefix(name, "nvidia") {
		template.GPUType, template.Capacity.GPUs = name, count(gpus)
	}
	if gpus := cards(specs.Infogpus); len(gpus) > 0 {
		template.GPUMemory = amount(gpus[0].MemoryMB) * mib
		if template.Capacity.GPUs == 0 {
			name := strings.Join(strings.Fields(strings.ToLower(gpus[0].Name)), "-")
			template.GPUType, template.Capacity.GPUs = "nvidia-"+strings.TrimPrefix(name, "nvidia-"), amount(gpus[0].Count)
		}
	}
	for _, npu := range cards(specs.InfoasicAccelerators) {
		if strings.Contains(npu.Name, "310") {
			template.Capacity.Extended["huawei.com/ascend-310"] += amount(npu.Count)
		} else if strings.Contains(npu.Name, "910") || strings.Contains(npu.Name, "1980") {
			template.Capacity.Extended["huawei.com/ascend-1980"] += amount(npu.Count)
		}
	}
	return flavor{template, count(val(specs.QuotasubNetworkInterfaceMaxNum))}
}

type card struct {
	Name     string `json:"name"`
	Count    *int32 `json:"count"`
	MemoryMB *int32 `json:"memory_mb"`
}

// cards reads a list of accelerators, which comes as JSON inside a string.
func cards(text *string) []card { return sdkcall.Decode[[]card](format, val(text)) }

// amount is a size that may be missing or unreadable, and is 0 then.
func amount(n *int32) int64 { return max(int64(val(n)), 0) }

// count is an amount that comes as text. It is 0 if it is unreadable or absurd.
func count(text string) int64 {
	n, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0
	}
	return int64(n)
}
