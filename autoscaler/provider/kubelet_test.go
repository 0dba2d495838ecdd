package provider_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	kubeletapis "k8s.io/kubelet/pkg/apis"

	"github.com/nodegroupkit/nodegroupkit/internal/kubelet"
)

// The test is here since this module depends on the kubelet's code anyway.
func TestLabelsAreCheckedAsTheKubeletDoes(t *testing.T) {
	reserved := append(kubeletapis.KubeletLabels(),
		"node-role.kubernetes.io/worker", "kubernetes.io/role", "node-restriction.kubernetes.io/a", "topology.kubernetes.io/rack",
		"k8s.io/a", "cloud.k8s.io/a", "node.k8s.io/a", "anode.kubernetes.io/a")
	for _, namespace := range kubeletapis.KubeletLabelNamespaces() {
		reserved = append(reserved, namespace+"/a", "below."+namespace+"/a")
	}
	for _, key := range reserved {
		assert.Equal(t, kubeletapis.IsKubeletLabel(key), kubelet.AcceptsLabel(key), key)
	}
	for _, key := range []string{"pool", "kubernetes.io", "example.com/kubernetes.io", "cluster.x-k8s.io/a", "notkubernetes.io/a"} {
		assert.True(t, kubelet.AcceptsLabel(key), key)
	}
}
