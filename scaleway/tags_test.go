package scaleway

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

var sampleTags = []string{
	"a=b", "bare", "colon:c", "space d", "noprefix=example.com/e=f",
	"taint=g=h:NoSchedule", "taint=noprefix=i=j:NoExecute", "taint=k:PreferNoSchedule",
	"", "=x", "bad=two words", "taint=l=m", "taint=n=o:Never", "taint=", "noprefix=",
	"taint=role:db:NoExecute", "team = data", "url=x:y", "path=a=b/c", "noprefix=p=q=r/s", "noprefix=a/b=c=d/e", "noprefix=/t", "u/v=w",
	"taint=g=later:NoSchedule", "taint=NoSchedule", noLoadBalancers,
}

// The results follow scaleway/sync.go of scaleway-cloud-controller-manager.
func TestTags(t *testing.T) {
	template := nodegroup.Template{Labels: map[string]string{}}
	for _, tag := range sampleTags {
		applyTag(&template, tag)
	}
	assert.Equal(t, map[string]string{
		"k8s.scaleway.com/a": "b", "k8s.scaleway.com/bare": "", "k8s.scaleway.com/colon": "c", "k8s.scaleway.com/space": "d", "example.com/e": "f",
		"k8s.scaleway.com/bad": "two", "k8s.scaleway.com/team": "data", "k8s.scaleway.com/url": "x", "k8s.scaleway.com/path": "a",
		"node.kubernetes.io/exclude-from-external-load-balancers": "managed-by-scaleway-ccm",
	}, template.Labels)
	assert.Equal(t, []nodegroup.Taint{
		{Key: "i", Value: "j", Effect: "NoExecute"},
		{Key: "k8s.scaleway.com/k", Effect: "PreferNoSchedule"},
		{Key: "k8s.scaleway.com/roledb", Effect: "NoExecute"},
		{Key: "k8s.scaleway.com/g", Value: "later", Effect: "NoSchedule"},
	}, template.Taints)
}

func FuzzTag(f *testing.F) {
	for _, tag := range sampleTags {
		f.Add(tag)
	}
	f.Fuzz(func(t *testing.T, tag string) {
		template := nodegroup.Template{Labels: map[string]string{}}
		applyTag(&template, tag)
		assert.LessOrEqual(t, len(template.Labels)+len(template.Taints), 1)
		for key, value := range template.Labels {
			assert.Empty(t, append(validation.IsQualifiedName(key), validation.IsValidLabelValue(value)...))
		}
	})
}

func FuzzProviderID(f *testing.F) {
	f.Add("scaleway://instance/fr-par-1/d5e63ca1")
	f.Add("aws:///eu-west-1a/i-1")
	f.Fuzz(func(t *testing.T, providerID string) {
		for _, key := range keys(nodegroup.NodeRef{ProviderID: providerID}) {
			assert.True(t, key != "" && strings.HasPrefix(providerID, "scaleway://") && strings.HasSuffix(providerID, "/"+key))
		}
	})
}
