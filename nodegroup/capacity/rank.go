package capacity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// Ranking is where a need could be met.
type Ranking struct {
	// Choices are in the order in which they are tried: the cheapest first, then those of
	// unknown price, and then in the same way those that are sold out.
	Choices []Choice `json:"choices"`
	// PassedOver has each group that has no choice.
	PassedOver []PassedOver `json:"passedOver"`
}

// Choice is one way to buy from a group.
type Choice struct {
	// Group is the group's ID.
	Group string `json:"group"`
	nodegroup.Quote
	// Room is how far the group is below its maximum.
	Room int `json:"room"`
}

// PassedOver is a group that cannot meet a need.
type PassedOver struct {
	Group   string `json:"group"`
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
}

const (
	// parallel is how many groups are described at once. The clouds' limiters set the rate.
	parallel = 32
	// describeTimeout keeps one slow cloud from holding up the others.
	describeTimeout = 15 * time.Second
)

// Rank returns the ways to meet the need, best first. It only reads.
//
// If there is none, the error names the part of the need that the closest groups lack. It is
// [errors.ErrUnsupported] if no group fits, and [nodegroup.ErrOutOfBounds] if those that do are
// at their maximum. Prices in several currencies are [nodegroup.ErrInvalid], unless the need has
// a MaxPrice. The ranking is valid beside an error.
func Rank(ctx context.Context, client nodegroup.NodeGroupClient, need Need) (Ranking, error) {
	if err := need.check(); err != nil {
		return Ranking{}, err
	}
	groups, err := groupsFor(ctx, client, &need)
	if err != nil {
		return Ranking{}, err
	}
	return rank(ctx, client, &need, groups)
}

// groupsFor returns the groups that the need may buy from.
func groupsFor(ctx context.Context, client nodegroup.NodeGroupClient, need *Need) (groups []nodegroup.Group, _ error) {
	if len(need.Groups) == 0 {
		return client.Groups(ctx)
	}
	all, err := client.Groups(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range need.Groups {
		at := slices.IndexFunc(all, func(g nodegroup.Group) bool { return g.ID == name })
		if at < 0 {
			// The client knows names and aliases, and why one fits no group or several.
			group, err := client.Group(ctx, name)
			if err != nil {
				return nil, err
			}
			all, at = append(all, group), len(all)
		}
		if !slices.ContainsFunc(groups, func(g nodegroup.Group) bool { return g.ID == all[at].ID }) {
			groups = append(groups, all[at])
		}
	}
	return groups, nil
}

func rank(ctx context.Context, client nodegroup.NodeGroupClient, need *Need, groups []nodegroup.Group) (ranking Ranking, _ error) {
	describing, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	choices, verdicts := make([][]Choice, len(groups)), make([]PassedOver, len(groups))
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(parallel, len(groups)) {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < len(groups); i = int(next.Add(1)) - 1 {
				verdict := &verdicts[i]
				verdict.Group = groups[i].ID
				choices[i], verdict.Reason, verdict.Message = choicesOf(describing, client, need, &groups[i])
			}
		})
	}
	workers.Wait()
	if err := ctx.Err(); err != nil {
		return Ranking{}, &nodegroup.Error{Kind: nodegroup.ErrUnavailable, Op: "acquire", Err: err}
	}

	ranking.Choices = slices.Concat(choices...)
	ranking.PassedOver = slices.DeleteFunc(verdicts, func(v PassedOver) bool { return v.Reason == "" })
	if len(ranking.Choices) == 0 {
		return ranking, nothingFits(describing, client, groups, ranking.PassedOver)
	}
	if err := oneCurrency(ranking.Choices); err != nil {
		return Ranking{PassedOver: ranking.PassedOver}, err
	}
	ranking.Choices = sorted(ranking.Choices)
	return ranking, nil
}

// choicesOf returns the ways in which a group can meet the need, or why it cannot.
func choicesOf(ctx context.Context, client nodegroup.NodeGroupClient, need *Need, group *nodegroup.Group) (choices []Choice, reason Reason, message string) {
	if group.Err != nil {
		return nil, ReasonUnreadable, group.Err.Error()
	}
	template, err := client.Template(ctx, group.ID)
	if err != nil {
		return nil, reasonOf(err), err.Error()
	}
	if reason, message = need.misfit(&template); reason != "" {
		return nil, reason, message
	}
	quotes, err := nodegroup.QuotesOf(ctx, client, group.ID)
	if err != nil {
		return nil, ReasonUnreadable, err.Error()
	}
	room := group.MaxSize - group.TargetSize
	for _, quote := range quotes {
		// An offer says whether it is spot only where there is a choice.
		judged := quote
		judged.Spot = quote.Spot || template.Spot && !slices.ContainsFunc(quotes, func(q nodegroup.Quote) bool { return q.Spot })
		if why, text := need.refuses(&judged); why == "" {
			choices = append(choices, Choice{group.ID, quote, room})
		} else if slices.Index(reasons, why) > slices.Index(reasons, reason) {
			reason, message = why, text
		}
	}
	switch {
	case len(choices) == 0:
		return nil, reason, message
	case group.CannotGrow != "":
		return nil, ReasonCannotGrow, group.CannotGrow
	case room <= 0 || need.OneGroup && room < need.Nodes:
		return nil, ReasonNoRoom, fmt.Sprintf("it has room for %d more, below its maximum of %d", max(room, 0), group.MaxSize)
	}
	return choices, "", ""
}

func reasonOf(err error) Reason {
	if nodegroup.Retryable(err) {
		return ReasonUnreadable
	}
	return ReasonNoTemplate
}

// nothingFits tells of the groups that got furthest through the checks.
func nothingFits(ctx context.Context, client nodegroup.NodeGroupClient, groups []nodegroup.Group, passed []PassedOver) error {
	if len(passed) == 0 {
		return failure(nodegroup.ErrNotFound, "there are no groups")
	}
	closest := slices.MaxFunc(passed, func(a, b PassedOver) int {
		return cmp.Compare(slices.Index(reasons, a.Reason), slices.Index(reasons, b.Reason))
	})
	kind := errors.ErrUnsupported
	switch closest.Reason {
	case ReasonNoRoom:
		kind = nodegroup.ErrOutOfBounds
	case ReasonCannotGrow:
		// Only the client knows whether that is a shortage, a setting or a passing state.
		kind = nodegroup.ErrBusy
		_, err := client.Resize(ctx, closest.Group, nodegroup.By(1), nodegroup.DryRun())
		if refusal, refused := errors.AsType[*nodegroup.Error](err); refused {
			kind = refusal.Kind
		}
	default:
	}
	var messages, lacks []string
	for _, p := range passed {
		if p.Reason == closest.Reason && len(lacks) < 3 && !slices.Contains(messages, p.Message) {
			group := groups[slices.IndexFunc(groups, func(g nodegroup.Group) bool { return g.ID == p.Group })]
			messages, lacks = append(messages, p.Message), append(lacks, cmp.Or(group.Name, group.ID)+": "+p.Message)
		}
	}
	err := failure(kind, "no group meets the need; %s", strings.Join(lacks, "; "))
	if err.Code = string(closest.Reason); slices.ContainsFunc(passed, func(p PassedOver) bool { return p.Reason == ReasonUnreadable }) {
		err.Kind, err.Message = nodegroup.ErrUnavailable, err.Message+"; not every group could be read"
	}
	return err
}

func oneCurrency(choices []Choice) error {
	first := ""
	for i := range choices {
		currency := choices[i].Price.Currency
		if first = cmp.Or(first, currency); currency != "" && !strings.EqualFold(currency, first) {
			err := failure(nodegroup.ErrInvalid, "prices in %s and %s cannot be compared: choose a currency, and give a rate for the other", first, currency)
			err.Code = string(ReasonPrice)
			return err
		}
	}
	return nil
}

// sorted keeps the order of choices that cost the same, which is their group's preference.
func sorted(choices []Choice) []Choice {
	class := func(c *Choice) (class int) {
		if c.SoldOut {
			class += 2
		}
		if c.Price.PerHour == 0 {
			class++
		}
		return class
	}
	// Sorting places is several times as quick as moving the choices about.
	places := make([]int, len(choices))
	for i := range places {
		places[i] = i
	}
	slices.SortFunc(places, func(i, j int) int {
		a, b := &choices[i], &choices[j]
		return cmp.Or(cmp.Compare(class(a), class(b)), cmp.Compare(a.Price.PerHour, b.Price.PerHour), cmp.Compare(i, j))
	})
	ordered := make([]Choice, len(choices))
	for i, place := range places {
		ordered[i] = choices[place]
	}
	return ordered
}
