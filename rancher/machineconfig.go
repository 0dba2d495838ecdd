package rancher

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"regexp"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

const (
	machineConfigAPI = "rke-machine-config.cattle.io/v1"
	vsphereConfig    = "VmwarevsphereConfig"
	harvesterConfig  = "HarvesterConfig"

	mebibyte = 1 << 20
	gibibyte = 1 << 30
	// harvesterReserve is what Harvester keeps of a VM's memory for QEMU, unless it is told otherwise.
	harvesterReserve = 100 * mebibyte
)

// machineConfig has the fields of several node drivers, each named after the driver's flag.
// It leaves out the object's other fields, which can be secrets.
type machineConfig struct {
	typed
	CPUCount           count  `json:"cpuCount"`
	MemorySize         count  `json:"memorySize"`
	ReservedMemorySize count  `json:"reservedMemorySize"`
	DiskSize           count  `json:"diskSize"`
	RootSize           count  `json:"rootSize"`
	DiskInfo           string `json:"diskInfo"`
	VGPUInfo           string `json:"vgpuInfo"`

	InstanceType string `json:"instanceType"`
	Size         string `json:"size"`
	MachineType  string `json:"machineType"`
	ServerType   string `json:"serverType"`
	FlavorName   string `json:"flavorName"`

	// These are EC2's and Google's words for a spot machine.
	RequestSpotInstance bool `json:"requestSpotInstance"`
	Preemptible         bool `json:"preemptible"`

	Region           string `json:"region"`
	Location         string `json:"location"`
	ServerLocation   string `json:"serverLocation"`
	Zone             string `json:"zone"`
	AvailabilityZone string `json:"availabilityZone"`
}

// virtualMachine is what a machine config says of a node. Its type and place are spelt as the
// cloud's own controller manager labels them.
type virtualMachine struct {
	nodegroup.Template
	// hostMemory is the part of its memory that the guest never sees.
	hostMemory int64
}

// nodeDrivers reads each kind of machine config that is known.
var nodeDrivers = map[string]func(*machineConfig) virtualMachine{
	vsphereConfig:   func(c *machineConfig) virtualMachine { return sized(c.CPUCount, c.MemorySize, c.DiskSize, mebibyte) },
	harvesterConfig: (*machineConfig).harvester,
	"Amazonec2Config": func(c *machineConfig) virtualMachine {
		// The zone is a letter, unless the config has an endpoint of its own.
		if c.Zone != "" && !strings.HasPrefix(c.Zone, c.Region) {
			c.Zone = c.Region + c.Zone
		}
		return ofType(c.InstanceType, c.Region, c.Zone, c.RootSize)
	},
	"AzureConfig": func(c *machineConfig) virtualMachine {
		region, zone := strings.ToLower(strings.ReplaceAll(c.Location, " ", "")), ""
		if c.AvailabilityZone != "" {
			zone = region + "-" + c.AvailabilityZone
		}
		return ofType(c.Size, region, zone, c.DiskSize)
	},
	"GoogleConfig": func(c *machineConfig) virtualMachine {
		return ofType(c.MachineType, c.Zone[:max(0, strings.LastIndex(c.Zone, "-"))], c.Zone, c.DiskSize)
	},
	"DigitaloceanConfig": func(c *machineConfig) virtualMachine { return ofType(c.Size, c.Region, "", count{}) },
	"LinodeConfig":       func(c *machineConfig) virtualMachine { return ofType(c.InstanceType, c.Region, "", count{}) },
	"HetznerConfig":      func(c *machineConfig) virtualMachine { return ofType(c.ServerType, c.ServerLocation, "", count{}) },
	"OpenstackConfig": func(c *machineConfig) virtualMachine {
		return ofType(c.FlavorName, c.Region, c.AvailabilityZone, count{})
	},
}

// statesSize is true of the kinds that give CPU and memory. The others name a cloud's type.
func statesSize(kind string) bool { return kind == vsphereConfig || kind == harvesterConfig }

func sized(cpus, memory, disk count, unit int64) (vm virtualMachine) {
	vm.Capacity = nodegroup.Resources{MilliCPU: int64(cpus.n) * 1000, Memory: int64(memory.n) * unit, Disk: int64(disk.n) * unit}
	return vm
}

// armType matches the Arm types of EC2 (m7g.large), Azure (Standard_D4ps_v5), Google and Hetzner.
var armType = regexp.MustCompile(`^(a1|[a-z]+[0-9]+g[a-z]*)\.(medium|[0-9]*x?large|small|micro|nano|metal)|^Standard_[A-Z]+[0-9]+p[a-z]*_|^(t2a|c4a|n4a)-|^cax[0-9]`)

func ofType(instanceType, region, zone string, diskGiB count) virtualMachine {
	vm := sized(count{}, count{}, diskGiB, gibibyte)
	vm.InstanceType, vm.Region, vm.Zone = instanceType, region, zone
	if armType.MatchString(instanceType) {
		vm.Arch = "arm64"
	}
	return vm
}

// virtualMachine reads the pool's machine config, if it is of a known kind.
func (p *pool) virtualMachine(ctx context.Context) (virtualMachine, error) {
	ref := p.spec.MachineConfigRef
	read := nodeDrivers[ref.Kind]
	if read == nil || ref.Name == "" || ref.APIVersion != "" && ref.APIVersion != machineConfigAPI {
		return virtualMachine{}, nil
	}
	path := p.api.path("/apis/"+machineConfigAPI, strings.ToLower(ref.Kind)+"s", ref.Name)
	return p.machineConfigs.Get(ctx, path, func(ctx context.Context) (virtualMachine, error) {
		config, err := get[machineConfig](ctx, p.api, "get machine config", path, ref.Kind)
		if statusOf(err) == http.StatusNotFound {
			// Rancher serves a kind of config only while its node driver is active.
			err = nodegroup.Errorf(nodegroup.ErrNotFound, "there is no %s %q", ref.Kind, ref.Name)
		}
		if err != nil {
			return virtualMachine{}, err
		}
		vm := read(config)
		vm.Spot = config.RequestSpotInstance || config.Preemptible
		return vm, nil
	})
}

func (c *machineConfig) harvester() virtualMachine {
	vm := sized(c.CPUCount, c.MemorySize, c.bootDisk(), gibibyte)
	vm.hostMemory = cmp.Or(int64(c.ReservedMemorySize.n)*mebibyte, harvesterReserve)
	var gpus struct {
		Requests []struct {
			// DeviceName is such as nvidia.com/NVIDIA_A2-4Q.
			DeviceName string `json:"deviceName"`
		} `json:"vGPURequests"`
	}
	if json.Unmarshal([]byte(c.VGPUInfo), &gpus) == nil && len(gpus.Requests) > 0 {
		vm.Capacity.GPUs, vm.GPUType = int64(len(gpus.Requests)), strings.TrimPrefix(gpus.Requests[0].DeviceName, "nvidia.com/")
		vm.GPUMemory = vgpuMemory(vm.GPUType)
		for _, other := range gpus.Requests[1:] {
			vm.GPUMemory = min(vm.GPUMemory, vgpuMemory(other.DeviceName))
		}
	}
	return vm
}

// vgpuProfile matches the end of an NVIDIA vGPU type: its memory in GiB, and its series.
var vgpuProfile = regexp.MustCompile(`-([0-9]{1,3})[ABCQ]$`)

// vgpuMemory is 0 for a name of another form.
func vgpuMemory(name string) int64 {
	match := vgpuProfile.FindStringSubmatch(name)
	if match == nil {
		return 0
	}
	return int64(countOf(match[1]).n) * gibibyte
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
