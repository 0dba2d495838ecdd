package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// Steps are the mishaps, in order. Throttling comes last, as it slows what follows.
var Steps = []Step{
	{"lost reply", "Grow by 2. The cloud takes the order, but its reply is lost.", lostReply},
	{"stock-out", "Ask for a machine that is out of stock.", stockOut},
	{"shrink", "Shrink by 3, which would let the cloud pick the victims.", blindShrink},
	{"named delete", "Delete 3 nodes by name instead.", namedDelete},
	{"throttling", "Grow by 1 through a burst of 429 Too Many Requests.", throttling},
}

// orders matches a write that asks for machines, and not one that only prepares for it.
func orders(r sim.Request) bool { return r.Write && !strings.Contains(r.Path, "/scripts") }

func lostReply(ctx context.Context, s *stage) (Observation, error) {
	s.cloud.Inject(sim.Fault{Match: orders, Effect: sim.LoseReply})
	resized, running, err := s.grow(ctx, 2)
	if err != nil {
		return Observation{}, err
	}
	lost := len(s.cloud.Requests(func(r sim.Request) bool { return r.Effect == sim.LoseReply }))
	if lost == 0 {
		return Observation{}, errors.New("no reply was lost")
	}
	return Observation{
		Summary: fmt.Sprintf("%d → %d", resized.From, resized.To),
		Detail:  fmt.Sprintf("It happened once: target %d → %d, and %d machines run.", resized.From, resized.To, running),
	}, nil
}

func stockOut(ctx context.Context, s *stage) (Observation, error) {
	s.cloud.SetStock(gpu, 0, sim.ErrNoStock)
	// Some clouds refuse at once, and others accept and fail later.
	_, err := s.client.Resize(ctx, gpu, nodegroup.By(1))
	if err == nil {
		_, err = nodegroup.Wait(ctx, s.client, gpu)
	}
	refusal, err := expect(err, nodegroup.ErrNoCapacity)
	if err != nil {
		return Observation{}, err
	}
	if len(s.running(gpu)) > 0 {
		return Observation{}, errors.New("a machine runs although the client reported none")
	}
	return Observation{
		Summary: refusal.Kind.Error(),
		Detail:  fmt.Sprintf("Reported as %q: %s", refusal.Kind, cmp.Or(refusal.Message, refusal.Code)),
	}, nil
}

func blindShrink(ctx context.Context, s *stage) (Observation, error) {
	before := len(s.running(workers))
	_, err := s.client.Resize(ctx, workers, nodegroup.By(-3))
	refusal, err := expect(err, nodegroup.ErrWouldRemoveNodes)
	if err != nil {
		return Observation{}, err
	}
	writes := len(s.cloud.Requests(orders))
	if writes > 0 {
		return Observation{}, fmt.Errorf("a refusal sent %d writes", writes)
	}
	return Observation{
		Summary: "refused",
		Detail:  fmt.Sprintf("Refused as %q: %d writes sent, and all %d still run.", refusal.Kind, writes, before),
	}, s.settle(ctx, before)
}

func namedDelete(ctx context.Context, s *stage) (Observation, error) {
	// Neither the oldest nor the newest, which a cloud might pick by itself.
	before := s.running(workers)
	doomed := before[1:4]
	var refs []nodegroup.NodeRef
	for _, machine := range doomed {
		refs = append(refs, nodegroup.NodeRef{ProviderID: faces.ProviderID(s.face, machine)})
	}
	deletions, err := s.client.DeleteNodes(ctx, workers, refs)
	if err != nil {
		return Observation{}, err
	}
	if err := s.settle(ctx, len(before)-len(doomed), doomed...); err != nil {
		return Observation{}, err
	}
	var names []string
	for _, deletion := range deletions {
		if names = append(names, deletion.Node.Name); deletion.Outcome != nodegroup.OutcomeAccepted {
			return Observation{}, fmt.Errorf("the client reported %s as %q", deletion.Ref, deletion.Outcome)
		}
	}
	left := len(s.running(workers))
	return Observation{
		Summary: fmt.Sprintf("%d → %d", len(before), left),
		Detail:  fmt.Sprintf("%s are gone, and the other %d still run.", strings.Join(names, ", "), left),
	}, nil
}

func throttling(ctx context.Context, s *stage) (Observation, error) {
	s.cloud.Inject(sim.Reply(http.StatusTooManyRequests, nil, 3))
	resized, _, err := s.grow(ctx, 1)
	if err != nil {
		return Observation{}, err
	}
	refused := s.cloud.Requests(func(r sim.Request) bool { return r.Status == http.StatusTooManyRequests })
	ordered := s.cloud.Requests(orders)
	if len(refused) == 0 || len(ordered) == 0 {
		return Observation{}, fmt.Errorf("the cloud refused %d requests and got %d orders", len(refused), len(ordered))
	}
	delay := ordered[len(ordered)-1].Time.Sub(refused[0].Time)
	return Observation{
		Summary: fmt.Sprintf("%d → %d", resized.From, resized.To),
		Detail:  fmt.Sprintf("Backed off from %d refusals, and got through after %.1f s: target %d → %d.", len(refused), delay.Seconds(), resized.From, resized.To),
	}, nil
}

// expect returns err if it is of that kind, and else says what came instead.
func expect(err, kind error) (*nodegroup.Error, error) {
	if typed, ok := errors.AsType[*nodegroup.Error](err); ok && typed.Is(kind) {
		return typed, nil
	}
	return nil, fmt.Errorf("expected %q, and got: %w", kind.Error(), cmp.Or(err, errors.New("success")))
}

// grow adds workers, and checks that exactly as many came.
func (s *stage) grow(ctx context.Context, n int) (resized nodegroup.Resized, running int, err error) {
	before := s.cloud.Truth(workers).Target
	if resized, err = s.client.Resize(ctx, workers, nodegroup.By(n)); err != nil {
		return resized, 0, err
	}
	if resized.From != before || resized.To != before+n {
		return resized, 0, fmt.Errorf("the client reported %d → %d for %d more than %d", resized.From, resized.To, n, before)
	}
	err = s.settle(ctx, before+n)
	return resized, len(s.running(workers)), err
}

// settle waits for the workers to come to rest. Then the cloud and the client must
// both have that many, and no machine that ran may have gone but the named ones.
func (s *stage) settle(ctx context.Context, size int, named ...sim.Machine) error {
	nodes, err := nodegroup.Wait(ctx, s.client, workers)
	if err != nil {
		return err
	}
	// A cloud may call a machine running before it has booted.
	for slices.ContainsFunc(s.cloud.Truth(workers).Machines, func(m sim.Machine) bool { return m.Phase != sim.Running }) && ctx.Err() == nil {
		time.Sleep(bootTime / 10)
	}
	if lost := s.cloud.Casualties(); !slices.Equal(names(lost), names(named)) {
		return fmt.Errorf("the machines %q were deleted, and %q were named", names(lost), names(named))
	}
	if target, running := s.cloud.Truth(workers).Target, len(s.running(workers)); target != size || running != size || len(nodes) != size {
		return fmt.Errorf("%d nodes should run, but the cloud has %d for a target of %d, and the client shows %d", size, running, target, len(nodes))
	}
	return nil
}

func (s *stage) running(group string) []sim.Machine {
	return slices.DeleteFunc(s.cloud.Truth(group).Machines, func(m sim.Machine) bool { return m.Phase != sim.Running })
}

func names(machines []sim.Machine) []string {
	all := make([]string, len(machines))
	for i, machine := range machines {
		all[i] = machine.Name
	}
	return slices.Sorted(slices.Values(all))
}
