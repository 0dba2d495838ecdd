package capacity

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// This file decides what to order next. The ranking becomes a queue of tries. An order takes
// its tries off the queue, and puts back only less than it took, or the same after the group
// has gained nodes or for when another's write has ended. So the queue runs out.

// try is a choice that has not been ordered from yet, or is worth another order.
type try struct {
	Choice
	// limit, if not 0, is the most nodes to ask for.
	limit int
	// held is how many of the need's nodes the group had when this try was put back. With
	// fewer, some have failed, and more of the same would fail too.
	held int
	// notBefore is when the group will no longer be busy with another write.
	notBefore time.Time
}

// orderTimeout is how long a busy group can keep the next choice waiting.
const orderTimeout = 30 * time.Second

// orderNext makes the best try that is left. A group must first be rid of its unwanted nodes,
// since they count for the order. With neither an order nor an error, it is waiting for that.
func (a *acquisition) orderNext(ctx context.Context, missing int) (ordered bool, _ error) {
	if a.tries == nil {
		if _, _, err := a.plan(ctx, missing); err != nil {
			// If an earlier call's nodes have failed for lack of stock, that says more.
			a.tries = []try{}
			if a.noteSetback(err); !isShortage(a.setback) || isShortage(err) {
				return false, err
			}
		}
	}
	if a.need.OneGroup {
		// Another way to buy in the group that has begun to fill is better than starting over.
		slices.SortStableFunc(a.tries, func(x, y try) int { return len(a.holdingOf(y.Group).wanted()) - len(a.holdingOf(x.Group).wanted()) })
	}
	waiting := false
	for at, next := range a.tries {
		switch h := a.holdingOf(next.Group); {
		case time.Now().Before(next.notBefore):
			waiting = true
		case !h.hasUnwanted():
			a.order(ctx, at, missing)
			return true, nil
		case h.aboutToClear():
			return false, nil
		default:
			waiting = waiting || h.trim.running()
		}
	}
	if waiting {
		return false, nil
	}
	kind := nodegroup.ErrOutOfBounds
	if last, ok := errors.AsType[*nodegroup.Error](a.setback); ok {
		kind = last.Kind
	}
	if errors.Is(kind, nodegroup.ErrOutcomeUnknown) {
		// Such an order has ended by now.
		kind = nodegroup.ErrUnavailable
	}
	return false, failure(kind, "%d of %d nodes cannot be had: %v", missing, a.need.Nodes, cmp.Or(a.setback, errors.New("the groups are at their maximum, or nodes that came have gone again")))
}

// plan ranks the groups, as if they had none of the need's nodes, and queues the choices. total
// is for how many more nodes they have room.
func (a *acquisition) plan(ctx context.Context, missing int) (_ Ranking, total int, _ error) {
	a.tries = []try{}
	groups, err := groupsFor(ctx, a.client, &a.need)
	if err != nil {
		return Ranking{}, 0, err
	}
	for i := range groups {
		groups[i].TargetSize -= len(a.holdingOf(groups[i].ID).nodes)
	}
	ranking, err := rank(ctx, a.client, &a.need, groups)
	ranking.Choices = slices.DeleteFunc(ranking.Choices, func(c Choice) bool { return a.boundTo != "" && c.Group != a.boundTo })
	room := map[string]int{}
	for _, choice := range ranking.Choices {
		a.tries = append(a.tries, try{Choice: choice})
		room[choice.Group] = choice.Room - len(a.holdingOf(choice.Group).wanted())
	}
	for _, places := range room {
		total += max(0, places)
	}
	if err == nil && a.need.AllOrNothing && total < missing {
		err = failure(nodegroup.ErrOutOfBounds, "the groups that meet the need have room for %d more nodes, not %d", total, missing)
	}
	return ranking, total, err
}

// order makes the try at that place. The same group's tries that follow it go into the same
// order, as offers to fall back on.
func (a *acquisition) order(ctx context.Context, at, missing int) {
	first := a.tries[at]
	var offers []nodegroup.Offer
	for at < len(a.tries) && a.tries[at].Group == first.Group && a.tries[at].limit == first.limit {
		offers, a.tries = append(offers, a.tries[at].Offer), slices.Delete(a.tries, at, at+1)
	}
	h := a.hold(first.Group)
	before := len(h.nodes)
	if a.need.OneGroup {
		missing = a.need.Nodes - before
	}
	n := min(missing, first.Room-before, cmp.Or(first.limit, missing))
	if n <= 0 || before < first.held {
		return
	}

	ordering, cancel := context.WithTimeout(ctx, orderTimeout)
	defer cancel()
	resized, err := a.client.Resize(ordering, h.group, nodegroup.By(before+n), nodegroup.ForOrder(a.need.Key), nodegroup.FromOffers(offers...))
	h.keep, h.ordered, h.choice = unlimited, time.Now(), first.Choice
	a.hasOrdered = true
	h.expect(a.need.Key, resized.Order.Size)
	a.report(Attempt{Choice: first.Choice, Nodes: n, Ordered: resized.To - resized.From, Err: err})
	a.noteSetback(err)

	grew := len(h.nodes) > before
	switch {
	case grew && err == nil && first.limit > 0, resized.To > resized.From && nodegroup.Retryable(err):
		// The limit or the clock has ended the order, and the group may have more.
		first.held = len(h.nodes)
		a.tries = slices.Insert(a.tries, at, triesOf(first, offers)...)
	case grew && err == nil:
		// If the machines fail late, the other offers may have stock.
		a.tries = slices.Insert(a.tries, at, triesOf(try{Choice: first.Choice}, offers[1:])...)
	case !grew && n > 1 && !a.need.OneGroup && (isShortage(err) || errors.Is(err, nodegroup.ErrOutOfBounds)):
		// All may have been refused for lack of one. Fewer are worth a try when nothing else is left.
		first.limit = n / 2
		a.tries = append(a.tries, triesOf(first, offers)...)
	case !grew && !busyUntil(ctx, err).IsZero():
		first.notBefore = busyUntil(ctx, err)
		a.tries = append(a.tries, triesOf(first, offers)...)
	}
	if grew && a.need.OneGroup {
		a.abandonAllBut(h)
	}
}

// busyUntil returns when a busy group will be free, or zero if that is not known or too late for ctx.
func busyUntil(ctx context.Context, err error) time.Time {
	busy, ok := errors.AsType[*nodegroup.Error](err)
	if !ok || !errors.Is(busy.Kind, nodegroup.ErrBusy) || busy.RetryAfter <= 0 {
		return time.Time{}
	}
	free := time.Now().Add(busy.RetryAfter)
	if deadline, has := ctx.Deadline(); has && deadline.Before(free) {
		return time.Time{}
	}
	return free
}

func triesOf(like try, offers []nodegroup.Offer) (tries []try) {
	for _, like.Offer = range offers {
		tries = append(tries, like)
	}
	return tries
}

func isShortage(err error) bool {
	return errors.Is(err, nodegroup.ErrNoCapacity) || errors.Is(err, nodegroup.ErrQuota)
}

func (a *acquisition) noteSetback(err error) {
	if err != nil && (isShortage(err) || !isShortage(a.setback)) {
		a.setback = err
	}
}
