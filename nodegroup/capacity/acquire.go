package capacity

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/pace"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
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

// WithDrain has each machine that has booted drained before it is taken back, several at once.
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
// while a cloud has never answered this client. Name the groups to buy without that cloud. It
// waits for a cloud that has nodes of the key. If those do not fit the need, it is
// [nodegroup.ErrInvalid].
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
	// boundTo, if not empty, is the only group that may be ordered from.
	boundTo string
	// tries are the orders that are left to try, best first. It is nil until they are needed.
	tries      []try
	hasOrdered bool
	// setback is why the last order came to nothing. A shortage is kept over other reasons.
	setback error
}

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

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
