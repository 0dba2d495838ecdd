package kubelet

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

const kibibyte = 1 << 10

func assertHonoured(t *testing.T, estimate, actual int64, node string) {
	t.Helper()
	assert.LessOrEqual(t, estimate, actual, "%s has less than is promised", node)
	assert.GreaterOrEqual(t, float64(estimate), 0.85*float64(actual), "%s has over 15%% more", node)
}

func TestMemoryOfRealNodes(t *testing.T) {
	// Measured by aws/karpenter-provider-aws (zz_generated.memory_overhead.go): for each size, the
	// types that lose the least and the most.
	lost := func(nominal, overhead int64) [2]int64 {
		return [2]int64{nominal * gibibyte, nominal*gibibyte - overhead}
	}
	for node, memory := range map[string][2]int64{
		"EC2 c6g.medium":   lost(2, 218644480),
		"EC2 a1.medium":    lost(2, 252067840),
		"EC2 c5a.large":    lost(4, 264941568),
		"EC2 c5.large":     lost(4, 453677056),
		"EC2 m4.large":     lost(8, 278482944),
		"EC2 m5.large":     lost(8, 585805824),
		"EC2 m4.xlarge":    lost(16, 425283584),
		"EC2 c5.2xlarge":   lost(16, 910217216),
		"EC2 c5.4xlarge":   lost(32, 1558085632),
		"EC2 m5.4xlarge":   lost(64, 2849939456),
		"EC2 c5.9xlarge":   lost(72, 3691565056),
		"EC2 c5.18xlarge":  lost(144, 7053815808),
		"EC2 c5.metal":     lost(192, 3753250816),
		"EC2 g5.48xlarge":  lost(768, 21549379584),
		"EC2 m6a.48xlarge": lost(768, 30038941696),

		"EC2 t3a.nano (aws/karpenter-provider-aws pull request 419)":            {512 * mebibyte, 463452 * kibibyte},
		"Hetzner CAX11 (mysticaltech/terraform-hcloud-kube-hetzner issue 1248)": {4 * gibibyte, 3907112 * kibibyte},
		"Azure E8s v3 (Azure/AKS issue 930)":                                    {64 * gibibyte, 65970940 * kibibyte},
		"Huawei CCE with 4 vCPUs (CCE's FAQ)":                                   {8 * gibibyte, 7436 * mebibyte},
	} {
		assertHonoured(t, MemoryCapacity(memory[0]), memory[1], node)
	}
}

func TestDiskOfRealNodes(t *testing.T) {
	for node, disk := range map[string][2]int64{
		"Amazon Linux on XFS (aws/karpenter-provider-aws pull request 419)": {20 * gibibyte, 20624592 * kibibyte},
		"Ubuntu 24.04, with /boot apart (many users' reports)":              {20 * gibibyte, 19221248 * kibibyte},
		"Ubuntu on ext4 (Azure/AKS issue 930)":                              {30 * gibibyte, 30428648 * kibibyte},
		"SKS (exoscale/terraform-provider-exoscale pull request 564)":       {50 * gibibyte, 481 * gibibyte / 10},
	} {
		assertHonoured(t, DiskCapacity(disk[0]), disk[1], node)
	}
}

func TestAllocatableOfARealNode(t *testing.T) {
	// Azure/AKS issue 930: default thresholds on the disk, and nothing of it reserved.
	nominal := nodegroup.Resources{MilliCPU: 8000, Memory: 64 * gibibyte, Disk: 30 * gibibyte}
	config := Default()
	config.Reserved.MilliCPU = 89
	allocatable := nodegroup.Template{Capacity: nominal, Reserved: config.Unavailable(nominal)}.Allocatable()

	assert.EqualValues(t, 7911, allocatable.MilliCPU)
	assertHonoured(t, allocatable.Disk, 28043041951, "the disk")
	assert.Equal(t, MemoryCapacity(nominal.Memory)-100*mebibyte, allocatable.Memory)
}

func TestAnUnknownDiskLosesNothing(t *testing.T) {
	assert.Zero(t, Default().Unavailable(nodegroup.Resources{Memory: gibibyte}).Disk)
}
