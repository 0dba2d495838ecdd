package exoscale

import (
	"cmp"
	"fmt"
	"strings"

	v3 "github.com/exoscale/egoscale/v3"

	"github.com/nodegroupkit/nodegroupkit/internal/sdkcall"
)

// An instance type gives only the number of its GPUs, so the rest goes by its family.
var (
	// gpuModels has the families that are not named after their GPU.
	gpuModels = map[string]string{"gpu": "P100", "gpu2": "V100", "gpu3": "A40"}
	gpuGiB    = map[string]int64{
		"gpu": 16, "gpu2": 16, "gpu3": 48, "gpu3080ti": 12, "gpua5000": 24, "gpua30": 24, "gpurtx6000pro": 96, "gpub300": 269,
	}
)

func gpuModel(family string) string {
	return cmp.Or(gpuModels[family], strings.ToUpper(strings.TrimPrefix(family, "gpu")))
}

// migPartitions has the MIG profiles of which a GPU holds more than one.
var migPartitions = map[string]int64{
	"1g.6gb": 4, "2g.12gb": 2, "1g.24gb": 4, "2g.48gb": 2, "1g.34gb": 7, "1g.67gb": 4, "2g.67gb": 3, "3g.135gb": 2,
}

// partition says how many nvidia.com/gpu a node offers for each GPU of that family, and the
// bytes of memory that each has.
func partition(nodepool v3.SKSNodepool, family string) (devices, memory int64) {
	mig := sdkcall.Value(nodepool.NvidiaMigProfiles)
	profile := map[string]string{
		"gpua30": string(mig.A3024gb), "gpurtx6000pro": string(mig.Rtxpro600096gb), "gpub300": string(mig.B300269gb),
	}[family]
	memory = gpuGiB[family] * gibibyte
	if profile != "" {
		var slices, gib uint16
		_, _ = fmt.Sscanf(profile, "%dg.%dgb", &slices, &gib) // With another form, the memory is unknown.
		memory = int64(gib) * gibibyte
	}
	if sdkcall.Value(nodepool.NvidiaDraDriver) {
		return 0, memory
	}
	return max(1, migPartitions[strings.TrimSuffix(strings.TrimSuffix(profile, "+gfx"), "-me")]), memory
}
