package huaweicloud

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"strconv"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/internal/lenient"
	"github.com/nodegroupkit/nodegroupkit/internal/paging"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

const (
	mib = 1 << 20
	gib = 1 << 30

	flavorPageSize = 1000
)

type flavor struct {
	ID   string `json:"id"`
	CPUs number `json:"vcpus"`
	// RAM is in MiB.
	RAM   number `json:"ram"`
	Specs struct {
		Arch string `json:"ecs:instance_architecture"`
		// Passthrough is MODEL:COUNT.
		Passthrough string `json:"pci_passthrough:alias"`
		GPUs        cards  `json:"info:gpus"`
		NPUs        cards  `json:"info:asic_accelerators"`
		Interfaces  number `json:"quota:sub_network_interface_max_num"`
	} `json:"os_extra_specs"`
}

// cards are accelerators. They come as JSON inside a string.
type cards []card

type card struct {
	Name  string `json:"name"`
	Count number `json:"count"`
}

func (c *cards) UnmarshalText(text []byte) error {
	_ = lenient.Unmarshal(text, (*[]card)(c)) // Other text means no cards, and must not fail the list.
	return nil
}

type flavorPage struct {
	Flavors list[flavor] `json:"flavors"`
}

func (p flavorPage) complete() bool { return p.Flavors != nil }

// flavor returns the flavor with exactly this ID.
func (a *api) flavor(ctx context.Context, id string) (flavor, error) {
	return a.flavors.Get(ctx, id, func(ctx context.Context) (flavor, error) {
		// A sister cloud may ignore the filter and list them all.
		all, err := paging.Linked(ctx, func(f flavor) string { return f.ID }, func(ctx context.Context, marker string) ([]flavor, string, error) {
			query := url.Values{"flavor_id": {id}, "limit": {strconv.Itoa(flavorPageSize)}}
			if marker != "" {
				query.Set("marker", marker)
			}
			page, err := get[flavorPage](ctx, a, "list flavors", a.config.ECSEndpoint+"/v1/"+a.config.ProjectID+"/cloudservers/flavors", query)
			if len(page.Flavors) != flavorPageSize {
				return page.Flavors, "", err
			}
			return page.Flavors, page.Flavors[flavorPageSize-1].ID, err
		})
		for _, f := range all {
			if f.ID == id {
				return f, nil
			}
		}
		return flavor{}, cmp.Or[error](err, nodegroup.Errorf(errors.ErrUnsupported, "ECS lists no flavor %q: override the group's template", id))
	})
}

// template is what the flavor alone says about a node.
func (f *flavor) template() nodegroup.Template {
	template := nodegroup.Template{
		InstanceType: f.ID, Arch: "amd64",
		Capacity: nodegroup.Resources{MilliCPU: f.CPUs.or(0) * 1000, Memory: f.RAM.or(0) * mib, Extended: map[string]int64{}},
	}
	if f.Specs.Arch == "arm64" {
		template.Arch = "arm64"
	}
	if model, count, _ := strings.Cut(f.Specs.Passthrough, ":"); strings.HasPrefix(model, "nvidia") {
		gpus, _ := strconv.ParseUint(count, 10, 16) // 0 leaves it to the list of cards.
		template.GPUType, template.Capacity.GPUs = model, int64(gpus)
	}
	if gpus := f.Specs.GPUs; len(gpus) > 0 && template.Capacity.GPUs == 0 {
		model := strings.Join(strings.Fields(strings.ToLower(gpus[0].Name)), "-")
		template.GPUType, template.Capacity.GPUs = "nvidia-"+strings.TrimPrefix(model, "nvidia-"), gpus[0].Count.or(0)
	}
	for _, npu := range f.Specs.NPUs {
		if strings.Contains(npu.Name, "310") {
			template.Capacity.Extended["huawei.com/ascend-310"] += npu.Count.or(0)
		} else if strings.Contains(npu.Name, "910") || strings.Contains(npu.Name, "1980") {
			template.Capacity.Extended["huawei.com/ascend-1980"] += npu.Count.or(0)
		}
	}
	return template
}
