package scaleway

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/scaleway/scaleway-sdk-go/api/instance/v1"
	"github.com/scaleway/scaleway-sdk-go/api/k8s/v1"
	"github.com/scaleway/scaleway-sdk-go/scw"

	"github.com/nodegroupkit/nodegroupkit/internal/kubelet"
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
		page, err := send(ctx, "list server types", transport.Read, a.instance.ListServersTypes, &instance.ListServersTypesRequest{
			Zone: scw.Zone(zone), Page: new(int32(n + 1)), PerPage: new(uint32(size)),
		}, func(r *instance.ListServersTypesResponse) bool {
			return r.Servers != nil && sdkcall.Count(r.TotalCount) > 0
		})
		for name, server := range page.Servers {
			types = append(types, serverType{sdkcall.Value(server), name})
		}
		return types, int(page.TotalCount), err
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
	// Without the server type, what the pool says can still complete an override.
	server, err := h.serverType(ctx)
	return poolTemplate(&h.pool, server.ServerType), err
}

func (h *handle) serverType(ctx context.Context) (serverType, error) {
	zone, err := h.zone()
	if err != nil {
		return serverType{}, err
	}
	types, err := h.serverTypes.Get(ctx, zone, func(ctx context.Context) (map[string]serverType, error) { return h.api.listServerTypes(ctx, zone) })
	server, listed := types[typeName(h.pool.NodeType)]
	if err == nil && !listed {
		err = nodegroup.Errorf(errors.ErrUnsupported, "%s has no server type %s: override the group's template", zone, typeName(h.pool.NodeType))
	}
	return server, err
}

// reserved is what Kapsule keeps from pods. Scaleway publishes no figures, so the memory
// is fitted to the real node in the tests, and the CPU is a guess.
var reserved = nodegroup.Resources{MilliCPU: 200, Memory: 1280 << 20}

func poolTemplate(p *k8s.Pool, server instance.ServerType) nodegroup.Template {
	pods, _ := strconv.ParseInt(p.KubeletArgs["maxPods"], 10, 64) // 0 means the default.
	template := nodegroup.Template{
		InstanceType: typeName(p.NodeType), Region: string(p.Region), Zone: string(p.Zone),
		Capacity: nodegroup.Resources{
			MilliCPU: int64(server.Ncpus) * 1000, Memory: int64(server.RAM), GPUs: int64(sdkcall.Value(server.Gpu)),
			Disk: int64(sdkcall.Value(p.RootVolumeSize)), Pods: max(pods, 0),
		},
	}
	config := kubelet.Default()
	config.Reserved = reserved
	template.Reserved = config.Unavailable(template.Capacity)
	if server.Arch != instance.ArchX86_64 {
		template.Arch = string(server.Arch)
	}

	// The cloud controller still sets the beta labels, and the CSI driver has its own.
	template.Labels = map[string]string{
		"beta.kubernetes.io/instance-type": template.InstanceType, "failure-domain.beta.kubernetes.io/region": template.Region,
		"failure-domain.beta.kubernetes.io/zone": template.Zone, "topology.csi.scaleway.com/zone": template.Zone,
	}
	if template.Capacity.GPUs > 0 {
		// Scaleway installs NVIDIA's GPU Operator on every GPU pool.
		gpu := sdkcall.Value(server.GpuInfo)
		template.GPUType, template.GPUMemory = gpu.GpuName, max(int64(gpu.GpuMemory), 0)
		template.Labels["nvidia.com/gpu.present"], template.Labels["k8s.scw.cloud/gpu"] = "true", template.GPUType
	}
	// Kapsule adds these tags to each of its Instances.
	own := []string{"kapsule=" + p.ClusterID, "pool=" + p.ID, "pool-name=" + p.Name, "runtime=" + string(p.ContainerRuntime), "managed=true"}
	for _, tag := range slices.Concat(p.Tags, own) {
		applyTag(&template, tag)
	}
	maps.Copy(template.Labels, p.Labels)
	for _, optional := range p.Taints {
		taint := sdkcall.Value(optional)
		addTaint(&template, nodegroup.Taint{Key: taint.Key, Value: taint.Value, Effect: string(taint.Effect)})
	}
	return template
}
