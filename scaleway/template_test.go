package scaleway

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// templateOf returns the template of an empty pool with that server type.
func templateOf(t *testing.T, nodeType, server string) (template nodegroup.Template) {
	inCluster(t, scalewaysim.Face, 0, func(t *testing.T, c cluster) {
		c.rewrite(`"pro2_xxs"`, `"`+nodeType+`"`)
		c.rewrite(`"pro2_xxs"`, `"`+nodeType+`"`) // Once for each pool.
		c.Inject(sim.Fault{
			Match: func(r sim.Request) bool { return strings.HasSuffix(r.Path, "/products/servers") }, Effect: sim.Refuse, Status: http.StatusOK,
			Header: http.Header{"Content-Type": {"application/json"}, "X-Total-Count": {"1"}}, Body: `{"servers":{"` + typeName(nodeType) + `":` + server + `}}`,
		})
		var err error
		template, err = c.Template(t.Context(), "a")
		require.NoError(t, err)
	})
	return template
}

// The figure is from a note in a user's public Terraform module, for Kubernetes 1.36.
func TestARealNodeHonoursItsTemplate(t *testing.T) {
	const actual = int64(2274 << 20)
	promised := templateOf(t, "dev1_m", `{"arch":"x86_64","ncpus":3,"ram":4294967296}`).Allocatable()
	assert.LessOrEqual(t, promised.Memory, actual)
	assert.InEpsilon(t, actual, promised.Memory, 0.15)
}

func TestOnlyAGPUPoolHasTheGPUOperatorsLabel(t *testing.T) {
	gpu := templateOf(t, "l4_1_24g", `{"arch":"x86_64","ncpus":8,"ram":51539607552,"gpu":1,"gpu_info":{"gpu_name":"L4"}}`)
	assert.Equal(t, "true", gpu.Labels["nvidia.com/gpu.present"])
	assert.EqualValues(t, 1, gpu.Allocatable().GPUs)
	assert.NotContains(t, templateOf(t, "dev1_m", `{"ncpus":3,"ram":4294967296,"gpu":0}`).Labels, "nvidia.com/gpu.present")
}

// The tags that these come from are in a user's listing of a Kapsule node's Instance.
func TestTheLabelsOfEveryKapsuleNode(t *testing.T) {
	assert.Subset(t, templateOf(t, "dev1_m", `{"ncpus":3,"ram":4294967296}`).Labels, map[string]string{
		"k8s.scaleway.com/kapsule": scalewaysim.ClusterID, "k8s.scaleway.com/pool-name": "a",
		"k8s.scaleway.com/runtime": "containerd", "k8s.scaleway.com/managed": "true",
	})
}
