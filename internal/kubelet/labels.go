package kubelet

import (
	"slices"
	"strings"
)

// ownLabels are the labels in Kubernetes' own namespaces that a kubelet may set by name.
var ownLabels = []string{
	"kubernetes.io/hostname", "kubernetes.io/os", "kubernetes.io/arch",
	"topology.kubernetes.io/region", "topology.kubernetes.io/zone",
	"beta.kubernetes.io/os", "beta.kubernetes.io/arch", "beta.kubernetes.io/instance-type",
	"failure-domain.beta.kubernetes.io/region", "failure-domain.beta.kubernetes.io/zone",
}

// AcceptsLabel reports whether a kubelet starts with this key in --node-labels.
//
// Kubernetes has the rule in k8s.io/kubelet, which would link all of the core API into a
// program, and raise its version of k8s.io/apiserver. A test of autoscaler/provider compares the two.
func AcceptsLabel(key string) bool {
	namespace, _, qualified := strings.Cut(key, "/")
	under := func(domain string) bool { return qualified && strings.HasSuffix("."+namespace, "."+domain) }
	reserved := under("kubernetes.io") || under("k8s.io")
	return !reserved || under("kubelet.kubernetes.io") || under("node.kubernetes.io") || slices.Contains(ownLabels, key)
}
