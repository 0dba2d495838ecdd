package nodegroup_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

func TestCostCountsMachinesAndKeepsCurrenciesApart(t *testing.T) {
	euros := func(n float64) nodegroup.Price { return nodegroup.Price{PerHour: n, Currency: "EUR"} }
	dollars := func(n float64) nodegroup.Price { return nodegroup.Price{PerHour: n, Currency: "USD"} }
	nodes := []nodegroup.Node{
		{State: nodegroup.StateRunning, Price: dollars(3)}, {State: nodegroup.StateDeleting}, {State: nodegroup.StateFailed, ProviderID: "x://1"},
		{State: nodegroup.StateFailed}, {State: nodegroup.StateUnfilled},
	}
	priced, unpriced := nodegroup.CostOf(nodes, euros(1)), nodegroup.CostOf(nodes, nodegroup.Price{})
	require.Equal(t, nodegroup.Cost{Machines: 6, Sums: []nodegroup.Price{euros(2), dollars(6)}, Unpriced: nodes[1:3]}, priced.Plus(unpriced))
	require.Equal(t, nodegroup.Cost{Machines: 3, Sums: []nodegroup.Price{euros(2), dollars(3)}}, priced)
}
