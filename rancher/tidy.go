package rancher

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// followUpPauses are the waits for a new quantity to reach the MachineSet. After them an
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
	// The removal has logged what the role lacks, and each sweep need not.
	_, err = p.finishAbsorbed(ctx)
	return errors.Join(unlessHidden(err), p.clearStale(ctx, p.clearable()))
}

// followUp finishes a removal at once if it was absorbed. written is the cluster as
// the removal left it.
func (p *pool) followUp(ctx context.Context, written *cluster) error {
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

// finishAbsorbed deletes the paid Machines if the lower quantity will not. If the role
// cannot tell whether that is safe, they stay as they are, marked.
func (p *pool) finishAbsorbed(ctx context.Context) (done bool, err error) {
	if !p.absorbed() {
		return true, nil
	}
	switch passed, err := p.replicasAtMost(ctx, p.quantity(), p.paid); {
	case forbidden(err):
		return false, fmt.Errorf("%s may stay: %w", names(p.paid), err)
	case !passed:
		return false, unlessHidden(err)
	}
	err = each(p.paid, func(m *machine) error { return p.api.deleteMachine(ctx, m) })
	switch {
	case forbidden(err) && p.surplus <= 0:
		// No surplus rests on the marks, and left there they would hold the pool up.
		p.report("finish deletion", fmt.Errorf("%s will stay: %w", names(p.paid), err))
		return true, p.clearMarks(ctx, p.paid)
	case forbidden(err), overtaken(err):
		// The surplus takes some of them first, or one has changed.
		return false, nil
	}
	return err == nil, err
}

// replicasAtMost reports whether neither the MachineDeployment nor the MachineSets of these
// Machines ask for more than n. A set that a lower quantity has yet to reach replaces whichever
// Machine goes, and has too many when it arrives. If no marked one is left by then, the oldest goes.
//
// The MachineDeployment alone does not tell: a paused one has the new replicas, and even
// the new observedGeneration, while its MachineSet has the old.
func (p *pool) replicasAtMost(ctx context.Context, n int, machines []*machine) (bool, error) {
	deployment, err := p.api.getDeployment(ctx, p.spec.Name)
	if err != nil || !deployment.Spec.Replicas.atMost(n) {
		return false, err
	}
	checked := map[string]bool{}
	for _, m := range machines {
		if name := m.Metadata.Labels.Set; !checked[name] {
			if set, err := p.api.getSet(ctx, name); err != nil || !set.Spec.Replicas.atMost(n) {
				return false, err
			}
			checked[name] = true
		}
	}
	return true, nil
}

// clearStale removes stale marks, unless a lower quantity that is still on its way would
// then find too few marked Machines.
func (p *pool) clearStale(ctx context.Context, stale []*machine) error {
	if len(stale) == 0 {
		return nil
	}
	accountedFor := p.quantity() + len(p.going())
	safe, err := p.replicasAtMost(ctx, accountedFor, stale)
	if hidden(err) {
		safe, err = p.machinesStayAtMost(ctx, accountedFor)
	}
	if !safe {
		return err
	}
	return p.clearMarks(ctx, stale)
}

// machinesStayAtMost stands in for replicasAtMost where marks would otherwise hold the pool
// up for ever. A MachineSet with more replicas would have more Machines, deleting ones
// included, or would make them within the lag.
func (p *pool) machinesStayAtMost(ctx context.Context, n int) (bool, error) {
	if len(p.machines) > n {
		return false, nil
	}
	select {
	case <-time.After(lag):
	case <-ctx.Done():
		return false, ctx.Err()
	}
	now, err := p.reread(ctx)
	return err == nil && now.spec.Quantity == p.spec.Quantity && len(now.machines) <= n, err
}

func (p *pool) clearMarks(ctx context.Context, machines []*machine) error {
	return each(machines, func(m *machine) error { return p.api.unmark(ctx, m, m.Metadata.Annotations[markKey]) })
}

// report logs the failure of work that no caller waits for.
func (p *pool) report(op string, err error) {
	if err != nil {
		p.log.Warn("clean-up failed", "cloud", cloudName, "group", p.spec.Name, "groupName", p.spec.Name, "op", op, "error", err)
	}
}
