package huaweicloud

import (
	"cmp"
	"maps"
	"strconv"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// osNames are the values of the label os.name on amd64, as real nodes show them. They follow no rule.
var osNames = map[string]string{
	"EulerOS 2.5":              "EulerOS_2.0_SP5",
	"EulerOS 2.9":              "EulerOS_2.0_SP9x86_64",
	"Huawei Cloud EulerOS 2.0": "Huawei_Cloud_EulerOS_2.0_x86_64",
	"CentOS 7.6":               "CentOS_Linux_7_Core",
}

// labels are those that CCE puts on every node of the pool, where their values can be known.
func (p *pool) labels(t nodegroup.Template, n network) map[string]string {
	labels := map[string]string{
		"cce.cloud.com/cce-nodepool":    p.name,
		"cce.cloud.com/cce-nodepool-id": p.id,
		// Volumes of EVS select on these.
		"failure-domain.beta.kubernetes.io/region": t.Region,
		"failure-domain.beta.kubernetes.io/zone":   t.Zone,
		"beta.kubernetes.io/instance-type":         t.InstanceType,
		"node.kubernetes.io/baremetal":             strconv.FormatBool(strings.HasPrefix(t.InstanceType, "physical.")),
		"node.kubernetes.io/container-engine":      p.runtime(),
		"node.kubernetes.io/subnetid":              p.subnet(n),
		"os.architecture":                          t.Arch,
		"accelerator":                              t.GPUType,
	}
	if t.Arch == "amd64" {
		labels["os.name"] = osNames[val(p.node.Os)]
	}
	maps.DeleteFunc(labels, func(_, value string) bool { return value == "" })
	return labels
}

// subnet is empty if CCE picks one of several.
func (p *pool) subnet(n network) string {
	nic := val(val(p.node.NodeNicSpec).PrimaryNic)
	switch listed := val(nic.SubnetList); len(listed) {
	case 0:
		return cmp.Or(val(nic.SubnetId), n.subnet)
	case 1:
		return listed[0]
	}
	return ""
}

func (p *pool) runtime() string {
	usual := "containerd"
	if os := val(p.node.Os); os == "EulerOS 2.5" || os == "EulerOS 2.8" {
		usual = "docker"
	}
	return cmp.Or(val(val(p.node.Runtime).Name).Value(), usual)
}
