package crosscloud

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/exoscalesim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/huaweicloudsim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/ranchersim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// "Not found" would tell a caller that a node is not ours, or is gone.
func TestAClusterThatDoesNotExistIsInvalid(t *testing.T) {
	const wrong = "99999999-9999-4999-8999-999999999999"
	for _, c := range []struct {
		face  sim.Face
		right string
	}{
		{scalewaysim.Face, scalewaysim.ClusterID}, {exoscalesim.SKS, exoscalesim.ClusterID}, {exoscalesim.Pools, work},
		{huaweicloudsim.CCE, huaweicloudsim.ClusterID}, {huaweicloudsim.AS, work}, {ranchersim.Face, ranchersim.ClusterName},
	} {
		onEach(t, []sim.Face{c.face}, 1, func(w *world) {
			truth := w.cloud.Truth(work)
			entry := strings.ReplaceAll(strings.ReplaceAll(w.entry(), truth.ID, work), c.right, wrong)
			_, err := w.connectTo(entry).Locate(w.Context(), w.ref(truth.Machines[0]))
			require.ErrorIs(w, err, nodegroup.ErrInvalid)
			assert.NotErrorIs(w, err, nodegroup.ErrNotFound)
			assert.ErrorContains(w, err, wrong)
		})
	}
}
