package crosscloud

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// AS and Rancher do not say what a group buys without a further request.
func TestGroupsOfOneTypeAndZoneShareAShortage(t *testing.T) {
	kinds, err := faces.Select("scaleway", "exoscale", "huaweicloud-cce")
	require.NoError(t, err)
	onEach(t, kinds, 1, func(w *world) {
		w.cloud.AddGroup(sim.GroupSpec{Name: "same", Max: 4})
		w.cloud.AddGroup(sim.GroupSpec{Name: "gpu", Max: 4})
		w.cloud.SetStock(work, 0, sim.ErrNoStock)
		client := w.connect()
		if _, err := client.Resize(w.Context(), work, nodegroup.By(1)); err != nil {
			require.ErrorIs(w, err, nodegroup.ErrNoCapacity)
		}
		time.Sleep(time.Minute)
		require.NoError(w, client.Refresh(w.Context()))
		for group, want := range map[string]bool{work: true, "same": true, "gpu": false} {
			quotes, err := client.Quotes(w.Context(), group)
			require.NoError(w, err)
			assert.Equal(w, want, quotes[0].SoldOut, group)
		}
	})
}
