package rancher

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// followUpPauses are the waits for Rancher to pass a new quantity on. After them an
// absorbed deletion is left to the next write or sweep.
var followUpPauses = []time.Duration{250 * time.Millisecond, 750 * time.Millisecond, 2 * time.Second}

// Tidy finishes absorbed deletions and clears stale marks of ours. It calls off a removal
// that would take a Machine which nobody named, and which has booted since.
func (p *pool) Tidy(ctx context.Context, _ []nodegroup.Node, sweep bool) (err error) {
	if !p.untidy() {
		return nil
	}
	if !sweep {
		// A write has come between the reading and now.
		if p, err = p.reread(ctx); err != nil || p.readOnly() != "" {
			return err
		}
	}
	if p.restore > 0 {
		// That leaves the removal's marks unpaid, and a later call clears them.
		_, err = p.api.setQuantity(ctx, p.cluster, p.index, p.quantity()+p.restore)
		return err
	}
	_, err = p.finishAbsorbed(ctx)
	return errors.Join(err, p.clearMarks(ctx, p.clearable()))
}

// followUp finishes a removal at once if it was absorbed. written is the cluster as
// the removal left it, or nil if the reply was lost.
func (p *pool) followUp(ctx context.Context, written *cluster) (err error) {
	if written == nil {
		if written, err = p.api.getCluster(ctx); err != nil {
			return err
		}
	}
	now, err := p.relist(ctx, written)
	for try := 0; err == nil; try++ {
		if done, err := now.finishAbsorbed(ctx); done || err != nil || try == len(followUpPauses) {
			return err
		}
		time.Sleep(followUpPauses[try])
		now, err = p.reread(ctx)
	}
	return err
}

// finishAbsorbed deletes the paid Machines if the lower quantity will not. It waits
// for that quantity to reach the MachineDeployment: until then each would be replaced,
// and the surplus would later cost the oldest Machine.
func (p *pool) finishAbsorbed(ctx context.Context) (done bool, err error) {
	if !p.absorbed() {
		return true, nil
	}
	replicas, err := p.api.replicas(ctx, p.paid[0])
	if err == nil && replicas != p.spec.Quantity {
		return false, nil
	}
	if err == nil {
		err = each(p.paid, func(m *machine) error { return p.api.deleteMachine(ctx, m) })
	}
	switch {
	case overtaken(err):
		return false, nil
	case forbidden(err) && p.surplus <= 0:
		// No surplus rests on the marks, and left there they would hold the pool up.
		p.report("finish deletion", fmt.Errorf("%s will stay: %w", names(p.paid), err))
		return true, p.clearMarks(ctx, p.paid)
	case forbidden(err):
		// The surplus takes some of them first.
		return false, nil
	}
	return err == nil, err
}

func (p *pool) clearMarks(ctx context.Context, machines []*machine) error {
	return each(machines, func(m *machine) error { return p.api.unmark(ctx, m, m.Metadata.Annotations[markKey]) })
}

// report logs the failure of work that no caller waits for.
func (p *pool) report(op string, err error) {
	if err != nil {
		p.log.Warn("clean-up failed", "cloud", cloudName, "group", p.spec.Name, "op", op, "error", err)
	}
}
