package transport

import (
	"math"
	"time"
)

const (
	// A refusal after a calm spell means that the limit was only just passed,
	// and gets the lightest cut. Another soon after aims just under the rate
	// that the cloud has been accepting, within bounds, as that rate says
	// little while the client is mostly idle.
	lightestCut = 0.92
	deepestCut  = 0.6
	headroom    = 0.97

	// After a cut the rate creeps up, so that it stays near the cloud's limit
	// for long. If no refusal comes, the limit has lifted and the rate climbs.
	creepTime      = 35 * time.Second
	creepPerSecond = 0.002
	climbTime      = 20 * time.Second

	// smallestSample is how many accepted requests make a rate worth trusting.
	smallestSample = 5

	slowestRate = 0.5
	// fastestRate stands in for an infinite rate, which cannot be cut.
	fastestRate = 200
)

// pace finds a rate that the cloud accepts, at or below the configured one.
type pace struct {
	configured float64

	cutTo    float64   // 0 before the first cut
	resumeAt time.Time // recovery starts here: a pause proves nothing

	// The accepted rate is measured over two spans, as one can be very short.
	previous, current span
	bestAccepted      float64
}

// span is the time from one cut to the next.
type span struct {
	start    time.Time
	accepted int
}

func (p *pace) full() float64 {
	if math.IsInf(p.configured, 1) {
		return fastestRate
	}
	return p.configured
}

func (p *pace) rate(now time.Time) float64 {
	if p.cutTo == 0 {
		return p.configured
	}
	calm := max(now.Sub(p.resumeAt), 0)
	climb := max(calm-creepTime, 0).Seconds() / climbTime.Seconds()
	if rate := p.cutTo * math.Exp(creepPerSecond*calm.Seconds()+climb*climb); rate < p.full() {
		return rate
	}
	return p.configured
}

func (p *pace) cut(now time.Time) {
	refused := min(p.rate(now), p.full())
	target := lightestCut * refused
	if elapsed := now.Sub(p.previous.start).Seconds(); now.Sub(p.resumeAt) < creepTime && elapsed > 0 {
		count := p.previous.accepted + p.current.accepted
		accepted := float64(count) / elapsed
		target = min(target, max(headroom*accepted, deepestCut*refused))
		if count >= smallestSample {
			p.bestAccepted = max(p.bestAccepted, accepted)
		}
	}
	// Refusals at half of a rate that was accepted may not depend on the rate
	// at all. Search again from the top, rather than sink to the floor.
	if target < p.bestAccepted/2 {
		target, p.bestAccepted = lightestCut*p.full(), 0
	}
	p.cutTo, p.resumeAt = max(target, min(slowestRate, p.configured/2)), now
	p.previous, p.current = p.current, span{start: now}
}
