package crosscloud

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

func TestEveryGPUGroupHasGPUsAndAPrice(t *testing.T) {
	type offered struct {
		model   string
		gib     int64
		perHour float64
		in      string
	}
	want := map[string]offered{
		"scaleway":        {"L4", 24, 0.7875, "EUR"},
		"exoscale-sks":    {"A40", 48, 1.0453, "EUR"},
		"exoscale-pools":  {"A40", 48, 1.0453, "EUR"},
		"huaweicloud-cce": {"nvidia-t4", 16, 7.5, "CNY"},
		"huaweicloud-as":  {"nvidia-t4", 16, 7.5, "CNY"},
		"rancher":         {"NVIDIA_A10-24Q", 24, 1.5, "EUR"},
		"datacrunch":      {"H100", 80, 2.4, "USD"},
	}
	onEach(t, faces.All(), 0, func(w *world) {
		w.cloud.AddGroup(sim.GroupSpec{Name: "gpu", Max: 4})
		client, want := w.connect(), want[w.face.Name]
		template, err := client.Template(w.Context(), "gpu")
		require.NoError(w, err)
		assert.Equal(w, []any{int64(1), want.model, want.gib << 30, false}, []any{template.Allocatable().GPUs, template.GPUType, template.GPUMemory, template.Spot})

		quotes, err := client.Quotes(w.Context(), "gpu")
		require.NoError(w, err)
		require.Len(w, quotes, 1)
		assert.Equal(w, nodegroup.Price{PerHour: want.perHour, Currency: want.in}, quotes[0].Price)
		assert.False(w, quotes[0].SoldOut)
		assert.Empty(w, w.cloud.Requests(sim.Writes))
	})
}
