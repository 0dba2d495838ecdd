package capacity_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/nodegroup/capacity"
)

func TestAPreviewAllowsForTheKeysNodes(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		_, err := capacity.Acquire(t.Context(), m.restart(), capacity.Need{Key: "k", Nodes: 3})
		require.NoError(t, err)
		preview := func(need capacity.Need, keptUnwantedMissingRoom ...int) capacity.Plan {
			plan, err := capacity.Preview(t.Context(), m.restart(), need)
			require.NoError(t, err)
			require.Equal(t, keptUnwantedMissingRoom, []int{len(plan.Nodes), len(plan.Unwanted), plan.Missing, plan.Room})
			return plan
		}
		preview(capacity.Need{Nodes: 3}, 0, 0, 3, 5)
		preview(capacity.Need{Key: "k", Nodes: 3}, 3, 0, 0, 0)
		require.Equal(t, 1, preview(capacity.Need{Key: "k", Nodes: 5}, 3, 0, 2, 5).Choices[0].Room)
		require.Len(t, preview(capacity.Need{Key: "k", Nodes: 4, OneGroup: true}, 3, 0, 1, 1).Choices, 1)
		fewer := preview(capacity.Need{Key: "k", Nodes: 1}, 1, 2, 0, 0)
		require.Equal(t, []int{3, 0}, m.bought())

		_, err = capacity.Acquire(t.Context(), m.restart(), capacity.Need{Key: "k", Nodes: 1})
		require.NoError(t, err)
		require.ElementsMatch(t, []string{fewer.Unwanted[0].ID, fewer.Unwanted[1].ID}, m.Deleted())
	})
}
