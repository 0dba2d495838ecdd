package capacity

import (
	"context"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// Plan is what [Acquire] would begin with.
type Plan struct {
	// Nodes are those of earlier calls with the key that count for the need.
	Nodes []nodegroup.Node `json:"nodes,omitempty"`
	// Unwanted are the key's other nodes, which would be taken back: those that have failed, are
	// too many, or are in a second group. They may be at work.
	Unwanted []nodegroup.Node `json:"unwanted,omitempty"`
	// Missing is how many would be bought, and Room for how many the choices have room.
	Missing int `json:"missing"`
	Room    int `json:"room"`
	// Ranking is empty if none are missing.
	Ranking `json:"ranking,omitzero"`
}

// Preview is a dry run of [Acquire]. Unlike [Rank] it allows for what earlier calls with the key
// have bought, and so waits and fails as Acquire does before its first order. The plan is valid
// beside an error.
func Preview(ctx context.Context, client nodegroup.NodeGroupClient, need Need) (Plan, error) {
	a := &acquisition{client: client, need: need}
	err := need.check()
	if err == nil && need.Key != "" {
		err = a.resume(ctx)
	}
	if err != nil {
		return Plan{Nodes: a.acquired().Nodes}, err
	}
	a.keepAtMost(need.Nodes)
	plan := Plan{Nodes: a.acquired().Nodes}
	for _, h := range a.holdings {
		plan.Unwanted = append(plan.Unwanted, without(h.nodes, h.wanted())...)
	}
	if plan.Missing = need.Nodes - len(plan.Nodes); plan.Missing == 0 {
		return plan, nil
	}
	plan.Ranking, plan.Room, err = a.plan(ctx, plan.Missing)
	for i := range plan.Choices {
		choice := &plan.Choices[i]
		choice.Room = max(0, choice.Room-len(a.holdingOf(choice.Group).wanted()))
	}
	return plan, err
}
