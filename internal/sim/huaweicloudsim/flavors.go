package huaweicloudsim

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

func flavor(id string, cpus, gib int, specs sim.Object) sim.Object {
	specs["ecs:virtualization_env_types"], specs["cond:operation:status"] = "CloudCompute", "normal"
	return sim.Object{
		"id": id, "name": id, "vcpus": strconv.Itoa(cpus), "ram": gib << 10, "disk": "0", "swap": "",
		"os-flavor-access:is_public": true, "os_extra_specs": specs,
	}
}

var flavors = []sim.Object{
	flavor("ai1s.large.4", 2, 8, sim.Object{"info:asic_accelerators": `[{"name":"Ascend 310","memory_mb":8192,"count":1}]`}),
	// Its name ends in Flavor's, to mislead a match by substring.
	flavor("a"+Flavor, 64, 256, sim.Object{}),
	flavor("c7.large.8", 2, 16, sim.Object{}),
	flavor("kc1.xlarge.2", 4, 8, sim.Object{"ecs:instance_architecture": "arm64"}),
	flavor("p2s.4xlarge.8", 16, 128, sim.Object{"info:gpus": `[{"name":"NVIDIA V100","memory_mb":32768,"count":2}]`}),
	flavor(GPUFlavor, 8, 32, sim.Object{
		"pci_passthrough:enable_gpu": "true", "pci_passthrough:alias": "nvidia-t4:1", "info:gpus": `[{"name":"NVIDIA T4","memory_mb":16384,"count":1}]`,
	}),
	flavor(Flavor, 4, 8, sim.Object{"quota:sub_network_interface_max_num": "32"}),
}

func flavorOf(g sim.Group) string {
	if g.HasGPUs() {
		return GPUFlavor
	}
	return Flavor
}

// listFlavors ignores flavor_id, as sister clouds do. It knows nothing of a shortage that is
// set for a group, as the cloud's list may miss one too.
func listFlavors(w http.ResponseWriter, r *http.Request) {
	after := slices.IndexFunc(flavors, func(f sim.Object) bool { return f["id"] == r.URL.Query().Get("marker") })
	sim.WriteJSON(w, http.StatusOK, sim.Object{"flavors": sim.Page(flavors, after+1, sim.QueryInt(r, "limit", 1000))})
}
