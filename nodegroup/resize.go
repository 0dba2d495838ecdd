package nodegroup

import (
	"context"

	"github.com/nodegroupkit/nodegroupkit/nodegroup/internal/ledger"
)

// Resize implements [NodeGroupClient]. It waits for a busy group until ctx's
// deadline, or for two minutes if there is none.
func (c *Client) Resize(ctx context.Context, group string, change Change, opts ...WriteOption) (Resized, error) {
	resized, err := c.resize(ctx, group, change, opts)
	return resized, c.report("resize", group, err)
}

func (c *Client) resize(ctx context.Context, group string, change Change, opts []WriteOption) (Resized, error) {
	verb := ledger.ResizeBy
	switch size := change.size; {
	case !change.absolute && size == 0:
		return Resized{}, Errorf(ErrInvalid, "the change is 0")
	case change.absolute && size < 0, size > maxGroupSize, size < -maxGroupSize:
		return Resized{}, Errorf(ErrOutOfBounds, "%d is not a possible size or change", size)
	case change.absolute:
		verb = ledger.ResizeTo
	}
	ctx, cancel := withWriteTimeout(ctx)
	defer cancel()
	g, err := c.groupToWrite(ctx, group)
	if err != nil {
		return Resized{}, err
	}
	call := newCall(ctx, group, verb, opts)
	call.wish.Size = change.size
	c.submit(g, call)

	c.mu.RLock()
	defer c.mu.RUnlock()
	resized := Resized{From: call.wish.From, To: call.wish.From + call.wish.Moved}
	switch failure := call.failure(g); {
	case failure == nil:
		return resized, nil
	case call.wish.Unanswered() && !call.sentNothing(""):
		return resized, call.unknown(failure)
	default:
		return resized, failure.settled()
	}
}
