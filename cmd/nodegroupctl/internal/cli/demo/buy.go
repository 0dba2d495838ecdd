package demo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/capacity"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/multi"
)

// BuyStory says what [Buy] does.
const BuyStory = "Buy 2 GPU machines from the cheapest cloud that has them. The cheapest of all has none."

// rates are made up, like the simulators' prices.
var rates = map[string]float64{"USD": 0.9, "CHF": 1.05, "CNY": 0.125}

// market is one client of several clouds. Each has a gpu group, with its face's name as a prefix.
type market struct {
	clouds map[string]*faces.Server
	client *multi.Client
}

// Buy plays the one step that spans the clouds. It needs at least two faces.
func Buy(ctx context.Context, chosen []sim.Face) (Result, error) {
	result := Result{Kind: "all", Step: "cheapest GPUs"}
	err := playBuy(ctx, chosen, &result)
	if err != nil {
		result.Error = err.Error()
	}
	return result, err
}

func playBuy(ctx context.Context, chosen []sim.Face, result *Result) (err error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	m := market{clouds: map[string]*faces.Server{}}
	var members []multi.Member
	for _, face := range chosen {
		s, closeStage, err := open(ctx, face, nodegroup.WithPrefix(face.Name+"/"), nodegroup.WithCurrency("EUR", rates))
		if err != nil {
			return err
		}
		defer closeStage()
		m.clouds[face.Name], members = s.cloud, append(members, multi.Member{Client: s.client})
	}
	if m.client, err = multi.New(members...); err == nil {
		result.Observation, err = m.buy(ctx)
	}
	for _, cloud := range m.clouds {
		result.Requests += len(cloud.Requests(nil))
	}
	return err
}

func kindOf(group string) string {
	kind, _, _ := strings.Cut(group, "/")
	return kind
}

func (m *market) buy(ctx context.Context) (Observation, error) {
	need := capacity.Need{Nodes: 2, GPUs: 1, AllOrNothing: true}
	for kind := range m.clouds {
		need.Groups = append(need.Groups, kind+"/"+gpu)
	}
	slices.Sort(need.Groups)
	ranking, err := capacity.Rank(ctx, m.client, need)
	if err != nil {
		return Observation{}, err
	}
	soldOut := kindOf(ranking.Choices[0].Group)
	m.clouds[soldOut].SetStock(gpu, 0, sim.ErrNoStock)
	at := slices.IndexFunc(ranking.Choices, func(c capacity.Choice) bool { return kindOf(c.Group) != soldOut })
	if at < 0 {
		return Observation{}, errors.New("only one cloud has GPUs")
	}
	winner, price := kindOf(ranking.Choices[at].Group), ranking.Choices[at].Price

	if _, err := capacity.Acquire(ctx, m.client, need); err != nil {
		return Observation{}, err
	}
	for kind, cloud := range m.clouds {
		if target, want := cloud.Truth(gpu).Target, map[string]int{winner: need.Nodes}[kind]; target != want {
			return Observation{}, fmt.Errorf("%s has a target of %d, and should have %d", kind, target, want)
		}
	}
	return Observation{
		Summary: winner,
		Detail:  fmt.Sprintf("Bought on %s at %.2f EUR an hour each. Nothing is left on order at %s.", winner, price.PerHour, soldOut),
	}, nil
}
