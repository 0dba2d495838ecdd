package nodegroup

import (
	"context"
	"crypto/rand"
	"strings"
	"unicode"

	"github.com/nodegroupkit/nodegroupkit/nodegroup/internal/ledger"
)

// maxOrderID keeps the journal's entries small.
const maxOrderID = 100

// Resize implements [NodeGroupClient]. It waits for a busy group until ctx's
// deadline, or for two minutes if there is none.
func (c *Client) Resize(ctx context.Context, group string, change Change, opts ...WriteOption) (Resized, error) {
	ctx, call := c.begin(ctx, "resize", group)
	resized, err := c.resize(ctx, group, change, WriteOptionsOf(opts...))
	return resized, call.end(err)
}

func verbFor(change Change, order string) (ledger.Verb, error) {
	switch size := change.size; {
	case !change.absolute && size == 0:
		return 0, Errorf(ErrInvalid, "the change is 0")
	case change.absolute && size < 0, size > maxGroupSize, size < -maxGroupSize:
		return 0, Errorf(ErrOutOfBounds, "%d is not a possible size or change", size)
	case order == "" && change.absolute:
		return ledger.ResizeTo, nil
	case order == "":
		return ledger.ResizeBy, nil
	case change.absolute || size < 0:
		return 0, Errorf(ErrInvalid, "an order is placed with By and a number above 0")
	case len(order) > maxOrderID || strings.ToValidUTF8(order, "") != order || strings.ContainsFunc(order, unicode.IsControl):
		return 0, Errorf(ErrInvalid, "the ID of an order is text of up to %d bytes, on one line", maxOrderID)
	}
	return ledger.FillOrder, nil
}

func (c *Client) resize(ctx context.Context, group string, change Change, opts WriteOptions) (Resized, error) {
	verb, err := verbFor(change, opts.Order)
	if err != nil {
		return Resized{}, err
	}
	ctx, cancel := withWriteTimeout(ctx)
	defer cancel()
	g, err := c.groupToWrite(ctx, group)
	if err != nil {
		return Resized{}, err
	}
	call := newCall(ctx, group, verb, opts)
	// A shared write would make it unsure whose each machine is, and has one list of offers.
	call.wish.Size, call.wish.Alone = change.size, opts.Order != "" || opts.Offers != nil
	if opts.Order == "" {
		call.wish.Order = "order-" + strings.ToLower(rand.Text()[:12])
	}
	c.submit(g, call)

	c.mu.RLock()
	defer c.mu.RUnlock()
	wish := &call.wish
	resized, ordered := Resized{From: wish.From, To: wish.From + wish.Moved}, wish.Held+wish.Moved
	failure := call.failure(g)
	switch {
	case failure == nil:
	case wish.Unanswered() && !call.sentNothing(""):
		err, ordered = call.unknown(failure), ordered+wish.Awaited()
	default:
		err = failure.settled()
	}
	if wish.DryRun {
		ordered = wish.Held
	}
	if ordered > 0 {
		resized.Order = Order{ID: wish.Order, Group: g.id, Size: ordered}
	}
	return resized, err
}
