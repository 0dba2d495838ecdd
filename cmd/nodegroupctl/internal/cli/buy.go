package cli

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli/screen"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/capacity"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube/inventory"
)

// This file carries out what acquire has planned, and says what is billed afterwards.

// drain refuses a machine whose pods it could miss, as delete does. The machine then stays.
func (p *purchase) drain(ctx context.Context, machine nodegroup.Node) error {
	// Another cloud's Nodes do not show that this is the machine's cluster.
	cloud := p.clouds.subject(machine.Group).cloud
	view, err := readView(ctx, p.view.cluster, inventory.Fleet{Client: cloud, Machines: []nodegroup.Node{machine}})
	if err != nil {
		return err
	}
	// A machine is drained only once it has booted, which it may have since it was listed.
	view.Machines[0].State = nodegroup.StateRunning
	if err := view.CheckDrain(view.Machines[0]); err != nil {
		return err
	}
	return p.drainer.Drain(ctx, machine)
}

func (a *app) buy(ctx context.Context, p *purchase) (err error) {
	opts := []capacity.Option{capacity.WithProgress(func(attempt capacity.Attempt) { a.noteAttempt(p, attempt) })}
	if p.drainer != nil {
		opts = append(opts, capacity.WithDrain(func(ctx context.Context, machine nodegroup.Node) error {
			err := p.drain(ctx, machine)
			if err != nil {
				a.warnf("%v", err)
			}
			return err
		}))
	}
	limited, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	stop := a.followPurchase(limited, p)
	p.result.Acquired, err = capacity.Acquire(limited, p.clouds.client, p.need, opts...)
	took := stop()
	if p.result.Met = err == nil; len(p.result.Nodes)+len(p.result.Kept) == 0 {
		// It may have ended before it had found those of earlier runs.
		p.result.Nodes = p.lastSeen()
	}
	for _, node := range p.result.Kept {
		if p.drainer != nil && node.State == nodegroup.StateRunning {
			if err := p.drainer.Uncordon(ctx, node); err != nil {
				a.warnf("%s may still be cordoned: %v", nameOf(node), err)
			}
		}
	}
	if a.format.isTable() {
		p.printNodes(a.out, p.result.Nodes, p.result.Kept, "could not be taken back")
	}
	if err == nil && len(p.result.Kept) == 0 {
		a.errOut.Line(screen.Good.Of("✓ "), screen.Plain.Sprintf("%s has %s running after %s", p.need.Key, count(p.need.Nodes, "node"), took))
		return nil
	}
	if errors.Is(err, context.DeadlineExceeded) && limited.Err() != nil {
		err = advise(err, "It gave up after %s. To wait longer, raise --timeout.", p.timeout)
	}
	return p.explainOutcome(err)
}

// explainOutcome says what is billed now, and gives the exit code that says so.
func (p *purchase) explainOutcome(err error) error {
	nodes, kept := p.result.Nodes, p.result.Kept
	switch {
	case err == nil:
		err = errors.New("the nodes run, but some that are not wanted could not be taken back")
	case len(nodes) > 0:
		err = advise(unfinished(err), "The key keeps %s, running or on order. To go on, run the same command.", count(len(nodes), "node"))
		err = p.adviseDeleting(err, "Or delete them", nodes)
	case len(kept) == 0:
		err = advise(err, "The key has no nodes, and nothing is left on order.")
	}
	if len(kept) == 0 {
		return err
	}
	// Also after a shortage, since a script would take that for "nothing is billed".
	unwanted := failureOf(err)
	unwanted.code = exitUnfinished
	return p.adviseDeleting(unwanted, "Those that were not taken back are billed until you delete them", kept)
}

// adviseDeleting adds a command for each group that has some of the nodes.
func (p *purchase) adviseDeleting(err error, advice string, nodes []nodegroup.Node) error {
	var groups []string
	ids := map[string][]string{}
	for _, node := range nodes {
		if node.ID == "" {
			// It has been ordered, and not listed yet.
			continue
		}
		if ids[node.Group] = append(ids[node.Group], node.ID); len(ids[node.Group]) == 1 {
			groups = append(groups, node.Group)
		}
	}
	if len(groups) > 0 {
		err = advise(err, "%s:", advice)
	}
	for _, id := range groups {
		err = advise(err, "  %s", p.clouds.subject(id).command("delete", ids[id]...))
	}
	return err
}

func (a *app) noteAttempt(p *purchase, attempt capacity.Attempt) {
	group := p.clouds.subject(attempt.Group)
	output := attemptOutput{Group: attempt.Group, Quote: attempt.Quote, Nodes: attempt.Nodes, Ordered: attempt.Ordered}
	if attempt.Ordered > 0 {
		a.errOut.Line(screen.Strong.Of(group.Name), screen.Plain.Sprintf(": ordered %s, price %s", count(attempt.Ordered, "node"), hourly(attempt.Price)))
	}
	if attempt.Err != nil {
		output.Error = group.named(attempt.Err).Error()
		a.errOut.Line(screen.Strong.Of(group.Name), screen.Warn.Sprintf(": did not get %s", count(attempt.Nodes-attempt.Ordered, "node")))
		a.errOut.Line(screen.Muted.Of("  " + output.Error))
	}
	p.result.Attempts = append(p.result.Attempts, output)
}

// lastSeen returns the key's nodes. It sends nothing.
func (p *purchase) lastSeen() (nodes []nodegroup.Node) {
	for _, group := range p.clouds.client.Snapshot().Groups {
		nodes = append(nodes, nodegroup.Order{ID: p.need.Key}.Nodes(group.Nodes)...)
	}
	return nodes
}

// followPurchase shows the key's nodes, and why the command goes on once ctx has ended.
func (a *app) followPurchase(ctx context.Context, p *purchase) (stop func() time.Duration) {
	progress, done := a.errOut.Progress(screen.Plain.Of(p.need.Key+awaitingTheCloud)), make(chan struct{})
	var following sync.WaitGroup
	following.Go(func() {
		for said := false; ; {
			select {
			case <-done:
				return
			case <-time.After(time.Second):
			}
			if ctx.Err() != nil && !said {
				said = true
				a.errOut.Linef("Taking back what is not wanted. Ending the command now may leave it billed.")
			}
			if nodes := p.lastSeen(); len(nodes) > 0 {
				progress.Update(screen.Plain.Of(p.need.Key+": "), tally(nodes))
			} else {
				progress.Update(screen.Plain.Of(p.need.Key + awaitingTheCloud))
			}
		}
	})
	return func() time.Duration {
		close(done)
		following.Wait()
		return progress.Stop()
	}
}
