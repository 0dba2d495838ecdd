package rancher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// defaultMaxPods is the kubelet's.
const defaultMaxPods = 110

// Template lays the pool's own labels and taints over its annotations, and those over its
// machine config and kubelet arguments.
func (p *pool) Template(ctx context.Context) (nodegroup.Template, error) {
	vm, unread := p.virtualMachine(ctx)
	annotated, badAnnotation := annotatedTemplate(p.spec.Annotations)
	args, badSelector := p.kubeletArgs()
	flags, badArg := parseKubeletArgs(args)

	template := vm.Template.Merge(p.cloudLabels(vm.Template)).Merge(p.roles()).
		Merge(nodegroup.Template{Labels: flags.labels, Taints: flags.taints}).
		Merge(annotated).
		Merge(nodegroup.Template{Labels: p.spec.Labels, Taints: p.spec.Taints})
	template.OS = cmp.Or(template.Labels["kubernetes.io/os"], p.spec.os())
	template.Arch = cmp.Or(template.Labels["kubernetes.io/arch"], template.Arch)
	template.Capacity.Pods = flags.pods(template.Capacity)
	guest := template.Capacity
	guest.Memory = max(0, guest.Memory-vm.hostMemory)
	template.Reserved = flags.Unavailable(guest)
	template.Reserved.Memory += vm.hostMemory

	switch invalid := errors.Join(badAnnotation, badSelector, badArg); {
	case unread != nil && !hidden(unread):
		return template, unread
	case invalid != nil:
		return template, nodegroup.Errorf(nodegroup.ErrInvalid, "%s", strings.ReplaceAll(invalid.Error(), "\n", "; "))
	case template.Capacity.MilliCPU > 0 && template.Capacity.Memory > 0:
		return template, nil
	}
	advice := fmt.Sprintf("the CPU and memory of its nodes are unknown: add %[1]sresource-cpu and %[1]sresource-memory "+
		"to the pool's machineDeploymentAnnotations, or override the group's template", providerPrefix)
	if unread != nil && statesSize(p.spec.MachineConfigRef.Kind) {
		advice += fmt.Sprintf(", or let its machine config be read (%v)", unread)
	}
	return template, nodegroup.Errorf(errors.ErrUnsupported, "%s", advice)
}

// pods returns the least of the limits on a node's pods. capacity may have one from an annotation.
func (f *kubeletFlags) pods(capacity nodegroup.Resources) int64 {
	limits := []int64{cmp.Or(f.maxPods, capacity.Pods, defaultMaxPods), capacity.Pods, f.podsPerCore * (capacity.MilliCPU / 1000)}
	return slices.Min(slices.DeleteFunc(limits, func(limit int64) bool { return limit <= 0 }))
}

// roles returns the labels and taints that a node gets for the pool's roles.
func (p *pool) roles() nodegroup.Template {
	const prefix = "node-role.kubernetes.io/"
	spec, template := p.spec, nodegroup.Template{Labels: map[string]string{}}
	for role, has := range map[string]bool{"worker": spec.WorkerRole, "etcd": spec.EtcdRole, "control-plane": spec.ControlPlaneRole} {
		if has {
			template.Labels[prefix+role] = "true"
		}
	}
	if spec.WorkerRole {
		return template
	}
	// The charts of K3s do not tolerate both taints at once.
	if spec.EtcdRole && (!spec.ControlPlaneRole || p.cluster.distribution() != "k3s") {
		template.Taints = append(template.Taints, nodegroup.Taint{Key: prefix + "etcd", Effect: "NoExecute"})
	}
	if spec.ControlPlaneRole {
		template.Taints = append(template.Taints, nodegroup.Taint{Key: prefix + "control-plane", Effect: "NoSchedule"})
	}
	return template
}

// cloudLabels returns the labels that the cloud controller manager gives the VM's node. The
// one that is built into RKE2 and K3s knows no place, and has its own name for a type.
func (p *pool) cloudLabels(vm nodegroup.Template) nodegroup.Template {
	if !p.cluster.hasExternalCloudProvider() {
		vm = nodegroup.Template{InstanceType: p.cluster.distribution()}
	}
	// An empty value keeps the client from making that label of the template's field.
	all := map[string]string{
		"node.kubernetes.io/instance-type": vm.InstanceType, "topology.kubernetes.io/region": vm.Region, "topology.kubernetes.io/zone": vm.Zone,
	}
	for older, value := range map[string]string{
		"beta.kubernetes.io/instance-type": vm.InstanceType, "failure-domain.beta.kubernetes.io/region": vm.Region, "failure-domain.beta.kubernetes.io/zone": vm.Zone,
	} {
		if value != "" {
			all[older] = value
		}
	}
	return nodegroup.Template{Labels: all}
}
