package datacrunch

import (
	"context"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// A project may list its instances 120 times a minute. The reads before writes take
// at most 100 of those, which leaves enough for refreshes.
const (
	readRate  = 1.25
	readBurst = 25
)

// pacedMembers is members for one group's read. Past the rate, all who are waiting
// share the next list, so none may change it.
func (d *driver) pacedMembers(ctx context.Context) (map[string][]instance, error) {
	if d.pace.Allow() {
		return d.members(ctx)
	}
	leads := false
	next := d.nextList.DoChan("", func() (any, error) {
		leads = true
		err := d.pace.Wait(ctx)
		// A list that began before a caller came is not fresh enough for it.
		d.nextList.Forget("")
		if err != nil {
			return nil, &nodegroup.Error{Kind: nodegroup.ErrThrottled, Message: "the cloud limits how often instances are listed", Err: err}
		}
		return d.members(ctx)
	})
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case result := <-next:
		if result.Err != nil && !leads {
			// The failure may be the leader's own, such as its deadline.
			return d.members(ctx)
		}
		members, _ := result.Val.(map[string][]instance)
		return members, result.Err
	}
}
