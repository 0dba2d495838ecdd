package sidebyside_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

// BenchmarkFallOver times the way from a failed create in the preferred group, which
// is sold out, to the cloud's accepting a scale-up of another.
func BenchmarkFallOver(b *testing.B) {
	// Exoscale's own provider gets as far as a create only in a small fleet.
	withSmall := append([]fleet{{groups: 2, size: 2}}, fleets...)
	compare(b, withSmall, map[string]string{"expander": "priority"}, func(t *trial) {
		// The result depends on how old a provider's cache is, and the oldest last a minute.
		time.Sleep(rand.N(time.Minute))
		t.cloud.SetStock(t.groups[0].Name, 0, sim.ErrNoStock)
		t.cloud.ClearLog()
		t.AddPods(2, nil)

		var failed, grown time.Time
		if !t.within(*patience, func() bool { failed = t.firstFailure(); return !failed.IsZero() }) {
			t.report(patience.Seconds(), "s-to-first-create", false)
			return
		}
		if !t.within(*patience-time.Since(failed), func() bool { grown = t.firstOtherOrder(); return !grown.IsZero() }) {
			t.report(patience.Seconds(), "s", false)
			return
		}
		t.report(grown.Sub(failed).Seconds(), "s", true)
	})
}

// firstFailure returns when the shortage showed in the cloud, or zero.
func (t *trial) firstFailure() time.Time {
	if refusals := t.cloud.Requests(func(r sim.Request) bool { return r.Write && refused(r) }); len(refusals) > 0 {
		return refusals[0].Time.Add(roundTrip / 2)
	}
	group := t.cloud.Truth(t.groups[0].Name)
	if i := slices.IndexFunc(group.Machines, func(m sim.Machine) bool { return m.Phase == sim.Failed }); i >= 0 {
		return group.Machines[i].Created.Add(t.face.Behavior.ServerTime)
	}
	return group.FailedAt
}

// firstOtherOrder returns when a group other than the first got a new machine, or zero.
func (t *trial) firstOtherOrder() time.Time {
	for _, group := range t.groups[1:] {
		if machines := t.cloud.Truth(group.Name).Machines; len(machines) > group.Size {
			return machines[group.Size].Created
		}
	}
	return time.Time{}
}
