package capacity

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/internal/pace"
)

// Acquired is what a call of [Acquire] leaves you with. It is valid beside an error.
type Acquired struct {
	// Key is the need's.
	Key string `json:"key"`
	// Nodes are the need's. After success, all of them run.
	Nodes []nodegroup.Node `json:"nodes"`
	// Kept are nodes that came for the need and are not wanted, but could not be taken back.
	// They are billed until you delete them.
	Kept []nodegroup.Node `json:"kept,omitempty"`
}

// Attempt is an order, or the failure of its nodes.
type Attempt struct {
	Choice
	// Nodes is how many were asked for, or have failed. Ordered is how many the cloud accepted.
	Nodes, Ordered int
	Err            error
}

// Option changes one call of [Acquire].
type Option func(*acquisition)

// WithDrain has each machine that has booted drained before it is taken back.
func WithDrain(drain nodegroup.Drain) Option { return func(a *acquisition) { a.drain = drain } }

// WithProgress has each attempt reported as it ends, on the goroutine that called Acquire.
func WithProgress(report func(Attempt)) Option { return func(a *acquisition) { a.report = report } }

// Acquire returns once the need's nodes run. It orders them as [Rank] says, and goes on to the
// next choice when one is refused or its nodes fail. It gives up the nodes that fail.
//
// If the choices run out or ctx ends, the nodes that have come stay, unless the need is
// AllOrNothing. Then they are taken back as by [nodegroup.UndoOrder], those from earlier calls
// with the key too. Taking back goes on for up to 10 minutes after ctx has ended.
//
// A call with a key changes nothing until it knows what earlier calls have done. So it fails
// while a cloud has never answered this client. Name the groups to buy without that cloud.
func Acquire(ctx context.Context, client nodegroup.NodeGroupClient, need Need, opts ...Option) (Acquired, error) {
	a := &acquisition{client: client, need: need, report: func(Attempt) {}}
	for _, opt := range opts {
		opt(a)
	}
	err := need.check()
	if need.Key == "" {
		a.need.Key = "need-" + strings.ToLower(rand.Text()[:12])
	} else if err == nil {
		err = a.resume(ctx)
	}
	if err != nil {
		return a.acquired(), err
	}
	return a.finish(ctx, a.fill(ctx))
}

// acquisition is one call of Acquire. All that it has bought shows in the groups, as nodes
// with the need's key, so a call after a crash needs no record of its own.
type acquisition struct {
	client nodegroup.NodeGroupClient
	need   Need
	drain  nodegroup.Drain
	report func(Attempt)

	holdings []*holding
	// tries are the orders that are left to try, best first. It is nil until they are needed.
	tries []try
	// setback is why the last order came to nothing. A shortage is kept over other reasons.
	setback error
}

// try is a choice, of which at most limit nodes are ordered if that is not 0.
type try struct {
	Choice
	limit int
}

// orderTimeout is how long a busy group can keep the next choice waiting.
const orderTimeout = 30 * time.Second

// fill orders and waits until the need's nodes run.
func (a *acquisition) fill(ctx context.Context) error {
	for {
		coming, running := 0, 0
		for _, h := range a.holdings {
			a.clearFailed(ctx, h)
			coming, running = coming+len(h.wanted()), running+h.running()
		}
		if running >= a.need.Nodes {
			return nil
		}
		if missing := a.need.Nodes - coming; missing > 0 && ctx.Err() == nil {
			ordered, err := a.orderNext(ctx, missing)
			if ordered {
				continue
			}
			// Without AllOrNothing, those that are on their way are worth the wait.
			if err != nil && (a.need.AllOrNothing || running == coming) {
				return err
			}
		}
		if err := sleep(ctx, pace.Glance); err != nil {
			return &nodegroup.Error{Kind: nodegroup.ErrBusy, Op: "acquire", Message: fmt.Sprintf("%d of %d nodes run", running, a.need.Nodes), Err: err}
		}
		a.lookAtAll(ctx)
	}
}

// orderNext makes the best try that is left. With neither an order nor an error, it is waiting
// for a group's failed nodes to go.
func (a *acquisition) orderNext(ctx context.Context, missing int) (ordered bool, _ error) {
	if a.tries == nil {
		if err := a.plan(ctx, missing); err != nil {
			return false, err
		}
	}
	if a.need.OneGroup {
		// Another way to buy in the group that has begun to fill is better than starting over.
		slices.SortStableFunc(a.tries, func(x, y try) int { return len(a.holdingOf(y.Group).wanted()) - len(a.holdingOf(x.Group).wanted()) })
	}
	waiting := false
	for at, next := range a.tries {
		switch h := a.holdingOf(next.Group); {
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
	return false, failure(kind, "%d of %d nodes cannot be had: %v", missing, a.need.Nodes, cmp.Or(a.setback, errors.New("the groups are at their maximum")))
}

// plan ranks the groups, as if they had none of the need's nodes.
func (a *acquisition) plan(ctx context.Context, missing int) error {
	a.tries = []try{}
	groups, err := groupsFor(ctx, a.client, &a.need)
	if err != nil {
		a.setback = err
		return err
	}
	for i := range groups {
		groups[i].TargetSize -= len(a.holdingOf(groups[i].ID).nodes)
	}
	ranking, err := rank(ctx, a.client, &a.need, groups)
	room := map[string]int{}
	for _, choice := range ranking.Choices {
		a.tries, room[choice.Group] = append(a.tries, try{Choice: choice}), choice.Room-len(a.holdingOf(choice.Group).wanted())
	}
	total := 0
	for _, places := range room {
		total += max(0, places)
	}
	if err == nil && a.need.AllOrNothing && total < missing {
		err = failure(nodegroup.ErrOutOfBounds, "the groups that meet the need have room for %d more nodes, not %d", total, missing)
	}
	a.setback = err
	return err
}

// order makes the try at that place, together with the next ones of the same group.
func (a *acquisition) order(ctx context.Context, at, missing int) {
	first := a.tries[at]
	var offers []nodegroup.Offer
	for at < len(a.tries) && a.tries[at].Group == first.Group && a.tries[at].limit == first.limit {
		offers, a.tries = append(offers, a.tries[at].Offer), slices.Delete(a.tries, at, at+1)
	}
	h := a.hold(first.Group)
	if h.keep = unlimited; a.need.OneGroup {
		missing = a.need.Nodes - len(h.nodes)
	}
	ctx, cancel := context.WithTimeout(ctx, orderTimeout)
	defer cancel()
	n := min(missing, first.Room-len(h.nodes), cmp.Or(first.limit, missing))
	if n <= 0 {
		return
	}
	before := len(h.nodes)
	resized, err := a.client.Resize(ctx, h.group, nodegroup.By(before+n), nodegroup.ForOrder(a.need.Key), nodegroup.FromOffers(offers...))
	h.ordered, h.choice = time.Now(), first.Choice
	h.expect(a.need.Key, resized.Order.Size)
	a.report(Attempt{Choice: first.Choice, Nodes: n, Ordered: resized.To - resized.From, Err: err})
	a.noteSetback(err)

	switch grew := len(h.nodes) > before; {
	case grew && a.need.OneGroup:
		a.abandonAllBut(h)
	case grew && len(offers) > 1 && err == nil:
		// If the machines fail late, the client has learnt of that offer, and another may have stock.
		a.tries = slices.Insert(a.tries, at, triesOf(first, offers[1:])...)
	case grew && first.limit > 0 && err == nil:
		a.tries = slices.Insert(a.tries, at, first)
	case !grew && n > 1 && isShortage(err) && !a.need.OneGroup:
		// Some clouds refuse all if they lack one. Fewer are worth a try when nothing else is left.
		first.limit = n / 2
		a.tries = append(a.tries, triesOf(first, offers)...)
	}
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

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
