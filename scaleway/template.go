package scaleway

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/internal/lenient"
	"github.com/nodegroupkit/nodegroupkit/internal/paging"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

type serverType struct {
	name    string
	Arch    string `json:"arch"`
	CPUs    int64  `json:"ncpus"`
	RAM     int64  `json:"ram"`
	GPUs    int64  `json:"gpu"`
	GPUInfo struct {
		Name string `json:"gpu_name"`
	} `json:"gpu_info"`
}

func (s *serverType) UnmarshalJSON(data []byte) error {
	type plain serverType
	return lenient.Unmarshal(data, (*plain)(s))
}

type serverTypePage struct {
	total   int
	Servers map[string]serverType `json:"servers"`
}

// UnsafeSetTotalCount is how the SDK hands over the X-Total-Count header.
func (p *serverTypePage) UnsafeSetTotalCount(total int) { p.total = total }

func (p *serverTypePage) complete() bool { return p.Servers != nil && p.total > 0 }

func (a *api) listServerTypes(ctx context.Context, zone string) (map[string]serverType, error) {
	fetch := func(ctx context.Context, n, size int) (types []serverType, _ int, _ error) {
		var page serverTypePage
		query := url.Values{"page": {strconv.Itoa(n + 1)}, "per_page": {strconv.Itoa(size)}}
		err := a.get(ctx, "list server types", "/instance/v1/zones/"+zone+"/products/servers", query, &page)
		for name, server := range page.Servers {
			server.name = name
			types = append(types, server)
		}
		return types, page.total, err
	}
	all, err := paging.Numbered[serverType]{PageSize: pageSize, ID: func(s serverType) string { return s.name }, Fetch: fetch}.Read(ctx)
	byName := make(map[string]serverType, len(all))
	for _, server := range all {
		byName[typeName(server.name)] = server
	}
	return byName, err
}

// typeName turns a pool's pro2_xxs into PRO2-XXS, as catalogues and labels have it.
func typeName(nodeType string) string { return strings.ToUpper(strings.ReplaceAll(nodeType, "_", "-")) }

func (h *handle) zone() (string, error) {
	if !locality.MatchString(h.pool.Zone) || h.pool.NodeType == "external" {
		return "", nodegroup.Errorf(errors.ErrUnsupported, "the pool has no Scaleway zone and server type")
	}
	return h.pool.Zone, nil
}

func (h *handle) Template(ctx context.Context) (nodegroup.Template, error) {
	template := h.pool.template()
	zone, err := h.zone()
	if err != nil {
		return template, err
	}
	types, err := h.serverTypes.Get(ctx, zone, func(ctx context.Context) (map[string]serverType, error) { return h.api.listServerTypes(ctx, zone) })
	if err != nil {
		return template, err
	}
	server, listed := types[template.InstanceType]
	if !listed {
		return template, nodegroup.Errorf(errors.ErrUnsupported, "%s has no server type %s: override the group's template", zone, template.InstanceType)
	}
	template.Capacity.MilliCPU, template.Capacity.Memory, template.Capacity.GPUs = server.CPUs*1000, server.RAM, server.GPUs
	// Scaleway publishes no formula. This estimate errs on the small side.
	template.Reserved.MilliCPU, template.Reserved.Memory = 200, 1<<30+server.RAM/25
	if server.Arch != "x86_64" {
		template.Arch = server.Arch
	}
	if server.GPUs > 0 {
		template.GPUType = server.GPUInfo.Name
		template.Labels["k8s.scw.cloud/gpu"] = server.GPUInfo.Name
	}
	return template, nil
}

// template is what the pool says by itself.
func (p *pool) template() nodegroup.Template {
	pods, _ := strconv.ParseInt(p.KubeletArgs.MaxPods, 10, 64) // 0 means the default.
	template := nodegroup.Template{
		InstanceType: typeName(p.NodeType), Region: p.Region, Zone: p.Zone,
		Capacity: nodegroup.Resources{Disk: p.RootVolumeSize, Pods: max(pods, 0)},
		Reserved: nodegroup.Resources{Disk: p.RootVolumeSize / 5},
		Labels:   map[string]string{},
	}
	for _, tag := range p.Tags {
		applyTag(&template, tag)
	}
	template.Labels[tagPrefix+"pool"], template.Labels[tagPrefix+"pool-name"] = p.ID, p.Name
	template.Labels["topology.csi.scaleway.com/zone"] = p.Zone
	maps.Copy(template.Labels, p.Labels)
	for _, taint := range p.Taints {
		template.Taints = slices.DeleteFunc(template.Taints, func(t nodegroup.Taint) bool { return t.Key == taint.Key && t.Effect == taint.Effect })
		template.Taints = append(template.Taints, taint)
	}
	return template
}
