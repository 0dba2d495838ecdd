package nodegroup

import (
	"slices"
	"strings"
)

// Cost is what some machines cost. The zero value is that of none.
type Cost struct {
	// Machines counts them, with or without a price.
	Machines int
	// Sums has what those with a price cost together: one sum for each currency, in order.
	Sums []Price
	// Unpriced are the others. While there are any, Sums is only a part of the cost.
	Unpriced []Node
}

// CostOf adds up a group's machines, each at its own price where the cloud says, and otherwise at
// the group's, which may be zero. A machine counts until it has gone, and a slot with none does not.
func CostOf(nodes []Node, groupPrice Price) (cost Cost) {
	for i := range nodes {
		node := &nodes[i]
		if node.State == StateUnfilled || node.State == StateFailed && node.ProviderID == "" {
			continue
		}
		switch cost.Machines++; {
		case node.Price.known():
			cost.addPrice(node.Price)
		case groupPrice.known():
			cost.addPrice(groupPrice)
		default:
			cost.Unpriced = append(cost.Unpriced, *node)
		}
	}
	return cost
}

// Plus returns the cost of both. Currencies stay apart: see [WithCurrency].
func (c Cost) Plus(other Cost) Cost {
	sum := Cost{c.Machines + other.Machines, slices.Clone(c.Sums), slices.Concat(c.Unpriced, other.Unpriced)}
	for _, price := range other.Sums {
		sum.addPrice(price)
	}
	return sum
}

func (c *Cost) addPrice(price Price) {
	at, found := slices.BinarySearchFunc(c.Sums, price.Currency, func(p Price, currency string) int { return strings.Compare(p.Currency, currency) })
	if !found {
		c.Sums = slices.Insert(c.Sums, at, Price{Currency: price.Currency})
	}
	c.Sums[at].PerHour += price.PerHour
}
