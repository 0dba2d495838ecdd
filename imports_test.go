package nodegroupkit

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/nodegroupkit/nodegroupkit/"

func linkedBy(t *testing.T, packages ...string) string {
	t.Helper()
	out, err := exec.Command("go", append([]string{"list", "-deps"}, packages...)...).Output()
	require.NoError(t, err)
	return string(out)
}

// clouds has each cloud's package with its SDK.
var clouds = map[string]string{
	"scaleway": "scaleway-sdk-go", "exoscale": "egoscale", "huaweicloud": "huaweicloud-sdk-go", "rancher": "", "datacrunch": "",
}

func TestOneCloudLinksNoOther(t *testing.T) {
	for cloud := range clouds {
		linked := linkedBy(t, "./"+cloud)
		for _, heavy := range []string{"google.golang.org/grpc", "github.com/prometheus", "k8s.io/client-go", module + "internal/sim"} {
			assert.NotContains(t, linked, heavy, cloud)
		}
		for other, sdk := range clouds {
			if other != cloud {
				assert.NotContains(t, linked, module+other, cloud)
				assert.False(t, sdk != "" && strings.Contains(linked, sdk), "%s links %s", cloud, sdk)
			}
		}
	}
}

func TestTheCoreKnowsNoCloudAndNoKubernetes(t *testing.T) {
	linked := linkedBy(t, "./nodegroup", "./nodegroup/fake", "./nodegroup/multi")
	assert.NotContains(t, linked, "k8s.io")
	assert.Equal(t, 1, strings.Count(linkedBy(t, "./nodegroup/transport"), module), "the transport is a leaf")
	linked += linkedBy(t, "./internal/sim/...", "./autoscaler")
	for cloud := range clouds {
		assert.NotContains(t, linked, module+cloud)
	}
}

func TestOnlyTheJournalAndTheDrainLinkClientGo(t *testing.T) {
	assert.NotContains(t, linkedBy(t, "./config", "./autoscaler/...", "./nodegroup/kube"), "k8s.io/client-go")
	assert.NotContains(t, linkedBy(t, "./nodegroup/filejournal"), "k8s.io")
	// These link every API group, and tie a user to one release of k8s.io/api.
	linked := linkedBy(t, "./nodegroup/kube/journal", "./nodegroup/kube/drain", "./nodegroup/kube/inventory", "./cmd/nodegroupctl")
	for _, typed := range []string{"k8s.io/client-go/kubernetes", "k8s.io/client-go/applyconfigurations", "k8s.io/client-go/discovery", "k8s.io/kubectl"} {
		assert.NotContains(t, linked, typed)
	}
}

func TestNothingThatRunsInProductionLinksATestHelper(t *testing.T) {
	out, err := exec.Command("go", "list", "./...").Output()
	require.NoError(t, err)
	helpers := []string{module + "nodegroup/cloudsim", module + "nodegroup/fake", module + "nodegroup/drivertest"}
	library := slices.DeleteFunc(strings.Fields(string(out)), func(path string) bool {
		return slices.Contains(helpers, path) || strings.Contains(path, "/internal/") || strings.Contains(path, "/cmd/") || strings.Contains(path, "/examples/")
	})
	require.Contains(t, library, module+"config")
	assert.NotContains(t, linkedBy(t, library...), module+"internal/sim")
	// The command has the simulators, for its demo.
	for _, helper := range helpers {
		assert.NotContains(t, linkedBy(t, append(library, "./cmd/nodegroupctl")...), helper)
	}
}
