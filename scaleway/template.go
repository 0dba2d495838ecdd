package scaleway

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/scaleway/scaleway-sdk-go/api/instance/v1"
	"github.com/scaleway/scaleway-sdk-go/scw"

	"github.com/nodegroupkit/nodegroupkit/internal/paging"
	"github.com/nodegroupkit/nodegroupkit/internal/sdkcall"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

type serverType struct {
	instance.ServerType
	name string
}

func (a *api) listServerTypes(ctx context.Context, zone string) (map[string]serverType, error) {
	fetch := func(ctx context.Context, n, size int) (types []serverType, _ int, _ error) {
		page, reply, err := send(ctx, "list server types", transport.Read, a.instance.ListServersTypes, &instance.ListServersTypesRequest{
			Zone: scw.Zone(zone), Page: new(int32(n + 1)), PerPage: new(uint32(size)),
		})
		// The SDK copies this header only if it could decode every type.
		total, _ := strconv.Atoi(reply.Header.Get("X-Total-Count"))
		if err == nil && (page.Servers == nil || total <= 0) {
			err = errHollow
		}
		for name, server := range page.Servers {
			types = append(types, serverType{sdkcall.Value(server), name})
		}
		return types, total, err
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
	if !locality.MatchString(string(h.pool.Zone)) || h.pool.NodeType == "external" {
		return "", nodegroup.Errorf(errors.ErrUnsupported, "the pool has no Scaleway zone and server type")
	}
	return string(h.pool.Zone), nil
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
	template.Capacity.MilliCPU, template.Capacity.Memory, template.Capacity.GPUs = int64(server.Ncpus)*1000, int64(server.RAM), int64(sdkcall.Value(server.Gpu))
	// Scaleway publishes no formula. This estimate errs on the small side.
	template.Reserved.MilliCPU, template.Reserved.Memory = 200, 1<<30+template.Capacity.Memory/25
	if server.Arch != instance.ArchX86_64 {
		template.Arch = string(server.Arch)
	}
	if template.Capacity.GPUs > 0 {
		template.GPUType = sdkcall.Value(server.GpuInfo).GpuName
		template.Labels["k8s.scw.cloud/gpu"] = template.GPUType
	}
	return template, nil
}

// template is what the pool says by itself.
func (p *pool) template() nodegroup.Template {
	pods, _ := strconv.ParseInt(p.KubeletArgs["maxPods"], 10, 64) // 0 means the default.
	template := nodegroup.Template{
		InstanceType: typeName(p.NodeType), Region: string(p.Region), Zone: string(p.Zone),
		Capacity: nodegroup.Resources{Disk: int64(sdkcall.Value(p.RootVolumeSize)), Pods: max(pods, 0)},
		Reserved: nodegroup.Resources{Disk: int64(sdkcall.Value(p.RootVolumeSize)) / 5},
		Labels:   map[string]string{},
	}
	for _, tag := range p.Tags {
		applyTag(&template, tag)
	}
	template.Labels[tagPrefix+"pool"], template.Labels[tagPrefix+"pool-name"] = p.ID, p.Name
	template.Labels["topology.csi.scaleway.com/zone"] = template.Zone
	maps.Copy(template.Labels, p.Labels)
	for _, set := range p.Taints {
		set := sdkcall.Value(set)
		taint := nodegroup.Taint{Key: set.Key, Value: set.Value, Effect: string(set.Effect)}
		template.Taints = slices.DeleteFunc(template.Taints, func(t nodegroup.Taint) bool { return t.Key == taint.Key && t.Effect == taint.Effect })
		template.Taints = append(template.Taints, taint)
	}
	return template
}
