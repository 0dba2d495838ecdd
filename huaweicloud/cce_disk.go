package huaweicloud

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/huaweicloud/huaweicloud-sdk-go-v3/services/cce/v3/model"

	"github.com/nodegroupkit/nodegroupkit/internal/kubelet"
)

// oldShare finds the kubelet's percentage in the setting that pools had before Storage.
var oldShare = regexp.MustCompile(`kubernetesLV=\w+/(\d+)%`)

// kubeletDisk is the space that holds pods' ephemeral storage: its nominal size, and
// the least size of the file system on it.
func (p *pool) kubeletDisk() (nominal, formatted int64) {
	root, data := amount(new(val(p.node.RootVolume).Size))*gib, val(p.node.DataVolumes)
	for _, group := range val(p.node.Storage).StorageGroups {
		for _, space := range group.VirtualSpaces {
			if space.Name != "kubernetes" && space.Name != "share" {
				continue
			}
			if size, onRoot := p.selected(group.SelectorNames); !onRoot {
				return logicalVolume(size, strings.TrimSuffix(space.Size, "%"))
			}
			return root, kubelet.DiskCapacity(root)
		}
	}
	if len(data) == 0 {
		return root, kubelet.DiskCapacity(root)
	}
	percent := "10"
	if match := oldShare.FindStringSubmatch(val(val(p.node.ExtendParam).DockerLVMConfigOverride)); match != nil {
		percent = match[1]
	}
	return logicalVolume(amount(&data[0].Size), percent)
}

// logicalVolume is a share of a volume group. Unlike a system disk it has no boot
// partitions, and loses only LVM's rounding and ext4's journal and tables.
func logicalVolume(groupGiB int64, percent string) (nominal, formatted int64) {
	nominal = min(groupGiB, math.MaxInt32) << 10 * min(count(percent), 100) / 100 * mib
	return nominal, max(0, nominal-72*mib-nominal/40)
}

// selected adds up the data disks that the named selectors get, or reports that one of
// them takes the system disk. Each selector in turn takes those that match and are left.
// The flavor's local disks count as nothing, as the pool does not give their size.
func (p *pool) selected(names []string) (totalGiB int64, onRoot bool) {
	left := slices.Clone(val(p.node.DataVolumes))
	for _, selector := range p.node.Storage.StorageSelectors {
		named, match := slices.Contains(names, selector.Name), val(selector.MatchLabels)
		if named && selector.StorageType == "system" {
			return 0, true
		}
		size, kind, most := count(val(match.Size)), val(match.VolumeType), count(val(match.Count))
		var taken, takenGiB int64
		left = slices.DeleteFunc(left, func(disk model.Volume) bool {
			matches := selector.StorageType == "evs" && (size == 0 || size == int64(disk.Size)) && (kind == "" || kind == disk.Volumetype)
			if !matches || most > 0 && taken == most {
				return false
			}
			taken, takenGiB = taken+1, takenGiB+amount(&disk.Size)
			return true
		})
		if named {
			// A selector with a size and a count says by itself what it gets.
			totalGiB += cmp.Or(size*most, takenGiB)
		}
	}
	return totalGiB, false
}
