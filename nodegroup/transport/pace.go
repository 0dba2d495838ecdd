package transport

import (
	"math"
	"time"
)

const (
	// A cut aims just under the rate that the cloud has been accepting. It is
	// bounded, as that rate says little while the client is mostly idle.
	headroom    = 0.97
	deepestCut  = 0.6
	lightestCut = 0.92

	// After a cut the rate creeps up, so that it stays near the cloud's limit
	// for long. If no refusal comes, the limit has lifted and the rate climbs.
	creepTime      = 35 * time.Second
	creepPerSecond = 0.002
	climbTime      = 20 * time.Second

	slowestRate = 0.5
	// fastestRate stands in for an infinite rate, which cannot be cut.
	fastestRate = 200
)

// pace finds a rate that the cloud accepts, at or below the configured one.
type pace struct {
	configured float64

	cutTo    float64 // 0 before the first cut
	cutAt    time.Time
	accepted int       // requests since cutAt
	resumeAt time.Time // recovery starts here: a pause proves nothing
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
	current := min(p.rate(now), p.full())
	target := 0.0
	if elapsed := now.Sub(p.cutAt).Seconds(); elapsed > 0 {
		target = headroom * float64(p.accepted) / elapsed
	}
	target = min(max(target, deepestCut*current), lightestCut*current)
	p.cutTo = max(target, min(slowestRate, p.configured/2))
	p.cutAt, p.resumeAt, p.accepted = now, now, 0
}
