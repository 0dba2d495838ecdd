package drivertest

import (
	"context"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

// lateRisk is the chance that a write gets no reply, and is applied later.
const lateRisk = 0.04

// network is a process's way to the cloud.
type network struct{ *process }

func nameOf(r *http.Request) string { return r.Method + " " + r.URL.RequestURI() }

// RoundTrip is past the client's last check, so a write leaves even if its sender is frozen.
func (n network) RoundTrip(r *http.Request) (*http.Response, error) {
	m, name, writes := n.m, nameOf(r), sim.IsWrite(r)
	var fault sim.Fault
	if n.ctx.Err() == nil {
		m.sequencer.wait(r.Context(), n.name+" send "+name)
	}
	if n.ctx.Err() == nil && r.Context().Err() == nil {
		limit := maxFreeze
		if writes {
			limit = m.longestDelay(r.Context())
		}
		if fault.Delay = n.strike("before "+name, writes, limit); fault.Delay == 0 && writes && limit > 0 && !m.h.RealTime && m.chance(lateRisk) {
			fault = oneOf(m.rng, sim.Fault{Effect: sim.Drop}, sim.Fault{Effect: sim.Refuse, Status: http.StatusGatewayTimeout})
			fault.Late = upTo(m.rng, min(limit, oneOf(m.rng, 5*time.Second, maxDelay)))
		}
	}
	if err := n.ctx.Err(); err != nil {
		return nil, &net.OpError{Op: "dial", Err: err}
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	if fault.Delay+fault.Late > 0 {
		// The wire gets no other request before this one.
		m.cloud.Inject(fault)
	}
	if writes {
		m.landsIn(fault.Delay + fault.Late)
	}

	reply, err := m.cloud.HTTPClient().Transport.RoundTrip(r)
	if r.Context().Err() == nil && n.step(r.Context(), "reply "+name) == nil {
		if n.strike("after "+name, writes, maxFreeze) == 0 && n.ctx.Err() == nil || n.step(r.Context(), "reply "+name) == nil {
			return reply, err
		}
	}
	if reply != nil {
		_ = reply.Body.Close() // It is in memory.
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return nil, io.EOF
}

func (m *model) landsIn(delay time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if at := time.Now().Add(delay); at.After(m.landed) {
		m.landed = at
	}
}

// givesUpNothing marks the context of a call that relies on no machine being unbooted.
type givesUpNothing struct{}

// longestDelay is how long a write can be held up outside the windows that no client can
// close: it arrives within two minutes, and before a slot fills or a machine boots that it
// may give up.
func (m *model) longestDelay(ctx context.Context) time.Duration {
	limit, b := maxDelay, m.h.Face.Behavior
	if ctx.Value(givesUpNothing{}) != nil {
		return limit - margin
	}
	for _, group := range m.changed {
		truth := m.cloud.Truth(group)
		for _, machine := range truth.Machines {
			for _, at := range fillings(b, machine, truth.Target > len(truth.Live())) {
				limit = min(limit, time.Until(at)-b.OperationTime)
			}
		}
	}
	return limit - margin
}

// fillings returns when a machine may boot, or another may take its place. No other slot
// fills in a round, since stock returns only between them.
func fillings(b sim.Behavior, machine sim.Machine, slotWaits bool) (times []time.Time) {
	var held time.Duration
	if b.CountsDeleting {
		held = b.DeleteTime
	}
	if machine.Phase == sim.Ordered || machine.Phase == sim.Booting {
		times = append(times, machine.Created.Add(b.BootTime))
	}
	if b.ReplacesFailedAfter > 0 && (machine.Phase == sim.Ordered || machine.Phase == sim.Failed) {
		times = append(times, machine.Created.Add(b.ServerTime+b.ReplacesFailedAfter+held))
	}
	if b.CountsDeleting && machine.Phase == sim.Deleting && (machine.Failure != nil || slotWaits) {
		times = append(times, machine.Deleted.Add(held))
	}
	return times
}
