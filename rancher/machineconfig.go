package rancher

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

const (
	machineConfigAPI = "rke-machine-config.cattle.io/v1"
	// These two kinds state a node's size. The others name a cloud's machine type.
	vsphereConfig   = "VmwarevsphereConfig"
	harvesterConfig = "HarvesterConfig"

	mebibyte = 1 << 20
	gibibyte = 1 << 30
)

// machineConfig holds only sizes. The object's other fields can be secrets.
type machineConfig struct {
	typed
	CPUCount   count  `json:"cpuCount"`
	MemorySize count  `json:"memorySize"`
	DiskSize   count  `json:"diskSize"`
	DiskInfo   string `json:"diskInfo"`
}

// shape returns what the pool's machine config says of a node, if anything.
func (p *pool) shape(ctx context.Context) (nodegroup.Resources, error) {
	ref := p.spec.MachineConfigRef
	if ref.Kind != vsphereConfig && ref.Kind != harvesterConfig || ref.Name == "" || ref.APIVersion != "" && ref.APIVersion != machineConfigAPI {
		return nodegroup.Resources{}, nil
	}
	path := p.api.path("/apis/"+machineConfigAPI, strings.ToLower(ref.Kind)+"s", ref.Name)
	return p.shapes.Get(ctx, path, func(ctx context.Context) (nodegroup.Resources, error) {
		config, err := get[machineConfig](ctx, p.api, "get machine config", path, ref.Kind)
		if statusOf(err) == http.StatusNotFound {
			// Rancher serves a kind of config only while its node driver is active.
			err = nodegroup.Errorf(nodegroup.ErrNotFound, "there is no %s %q", ref.Kind, ref.Name)
		}
		if err != nil {
			return nodegroup.Resources{}, err
		}
		return config.resources(), nil
	})
}

func (c *machineConfig) resources() nodegroup.Resources {
	unit, disk := int64(mebibyte), c.DiskSize
	if c.Kind == harvesterConfig {
		unit, disk = gibibyte, c.bootDisk()
	}
	return nodegroup.Resources{MilliCPU: int64(c.CPUCount.n) * 1000, Memory: int64(c.MemorySize.n) * unit, Disk: int64(disk.n) * unit}
}

// bootDisk returns the size of the Harvester disk that the kubelet's files are on.
func (c *machineConfig) bootDisk() count {
	var info struct {
		Disks []struct {
			Size      count `json:"size"`
			BootOrder count `json:"bootOrder"`
		} `json:"disks"`
	}
	if json.Unmarshal([]byte(c.DiskInfo), &info) != nil || len(info.Disks) == 0 {
		return c.DiskSize
	}
	boot := info.Disks[0]
	for _, disk := range info.Disks {
		if order := disk.BootOrder.n; order > 0 && (boot.BootOrder.n == 0 || order < boot.BootOrder.n) {
			boot = disk
		}
	}
	return boot.Size
}
