// Package kubelet knows what a kubelet makes of a machine, on any cloud.
package kubelet

import "github.com/nodegroupkit/nodegroupkit/nodegroup"

const (
	mebibyte = 1 << 20
	gibibyte = 1 << 30
)

// Config is the part of a kubelet's configuration that decides what is allocatable.
type Config struct {
	// Reserved is kube-reserved and system-reserved together.
	Reserved nodegroup.Resources
	// The hard eviction thresholds memory.available and nodefs.available.
	MemoryEviction, DiskEviction Threshold
}

// Threshold is an eviction threshold, in bytes or in percent of the capacity.
type Threshold struct {
	Bytes   int64
	Percent float64
}

// Default returns the configuration of a kubelet that is given no flags.
func Default() Config {
	return Config{MemoryEviction: Threshold{Bytes: 100 * mebibyte}, DiskEviction: Threshold{Percent: 10}}
}

// Unavailable returns what pods cannot have of a machine with the nominal size, as it is sold.
// That is a template's Reserved, where the nominal size is its Capacity.
//
// It errs on the large side. A template that promises too much buys a node that the pod
// does not fit, while one that promises too little only picks a larger node.
func (c Config) Unavailable(nominal nodegroup.Resources) nodegroup.Resources {
	memory, disk := MemoryCapacity(nominal.Memory), DiskCapacity(nominal.Disk)
	unavailable := c.Reserved
	unavailable.Memory += nominal.Memory - memory + c.MemoryEviction.of(memory)
	unavailable.Disk += nominal.Disk - disk + c.DiskEviction.of(disk)
	return unavailable
}

func (t Threshold) of(capacity int64) int64 {
	return t.Bytes + int64(float64(capacity)*t.Percent/100)
}

// MemoryCapacity returns the least memory that a kubelet finds on a machine with the nominal
// amount. The firmware, the kernel and its crash kernel keep the rest.
func MemoryCapacity(nominal int64) int64 {
	return nominal - min(nominal/8, 384*mebibyte+nominal/20)
}

// DiskCapacity returns the least size of the root file system on a disk of the nominal size.
// Boot partitions and the file system's own tables take the rest.
func DiskCapacity(nominal int64) int64 {
	return max(0, nominal-(gibibyte+256*mebibyte)-nominal/25)
}
