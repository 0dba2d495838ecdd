package rancher

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// Clusters keep these values, so every later release must read them the same way.
func TestMarkFormat(t *testing.T) {
	want := mark{reason: reasonUnbooted, quantity: 4, until: time.Date(2026, 5, 1, 12, 0, 46, 0, time.UTC)}
	assert.Regexp(t, `^nodegroupkit/v2 reason=unbooted quantity=4 until=2026-05-01T12:00:46Z id=[a-z2-7]{8}$`, want.newValue())
	for value, why := range map[string]reason{
		"nodegroupkit/v2 later=field until=2026-05-01T12:00:46Z quantity=4 reason=unbooted id=x": reasonUnbooted,
		"nodegroupkit/v2 reason=named quantity=4 until=2026-05-01T12:00:46Z id=x":                reasonNamed,
		"nodegroupkit/v1 later=field until=2026-05-01T12:00:46Z quantity=4 id=x":                 "",
	} {
		got, ours := parseMark(value)
		want.reason = why
		assert.True(t, ours, value)
		assert.Equal(t, want, got, value)
	}
	for _, value := range []string{
		"", "true", "nodegroupkit/v1", "nodegroupkit/v1 quantity=4", "nodegroupkit/v2 reason=named quantity=-1 until=2026-05-01T12:00:46Z",
		"nodegroupkit/v3 quantity=4 until=2026-05-01T12:00:46Z", "quantity=4 until=2026-05-01T12:00:46Z",
	} {
		_, ours := parseMark(value)
		assert.False(t, ours, value)
	}
}

func FuzzParseMark(f *testing.F) {
	f.Add("nodegroupkit/v1 quantity=4 until=2026-05-01T12:00:46Z id=x")
	f.Add("nodegroupkit/v2 reason=named quantity=4 until=2026-05-01T12:00:46Z id=x")
	f.Fuzz(func(t *testing.T, value string) {
		if first, ours := parseMark(value); ours {
			assert.GreaterOrEqual(t, first.quantity, 0)
			assert.Regexp(t, `^nodegroupkit/v[12] `, value)
		}
	})
}

// The samples are in the first release's format, for a pool of 5 as a test's clock starts.
func TestV1Marks(t *testing.T) {
	samples, err := os.ReadFile("testdata/marks-v1.txt")
	require.NoError(t, err)
	lower := func(r *rig) { r.server.EditPool(work, func(pool sim.Object) { pool["quantity"] = 4 }) }
	for value := range strings.Lines(string(samples)) {
		value = strings.TrimSpace(value)
		t.Run("one that was never paid for is cleared", func(t *testing.T) {
			withPool(t, 5, func(r *rig) {
				r.server.SetMark(r.machine("work-3").ID, value)
				assert.Empty(r, r.group(work).CannotShrink)
				r.run(5 * time.Minute)
				r.endsWith(5)
			})
		})
		t.Run("one that Rancher has yet to act on stays", func(t *testing.T) {
			withPool(t, 5, func(r *rig) {
				r.server.Stall(true)
				r.server.SetMark(r.machine("work-3").ID, value)
				lower(r)
				r.run(5 * time.Minute)
				assert.Equal(r, 1, r.states()[nodegroup.StateDeleting])
				r.endsWith(4, "work-3")
			})
		})
		t.Run("an absorbed one spares a machine that has booted", func(t *testing.T) {
			withPool(t, 5, func(r *rig) {
				r.cloud.Evict(r.machine("work-5").ID)
				r.server.SetMark(r.machine("work-3").ID, value)
				lower(r)
				r.mustResize(nodegroup.By(1))
				r.run(5 * time.Minute)
				r.endsWith(5)
			})
		})
		t.Run("an absorbed one is finished on a machine that has not", func(t *testing.T) {
			withPool(t, 4, func(r *rig) {
				r.mustResize(nodegroup.By(1))
				unbooted := r.cloud.Truth(work).Machines[4]
				r.cloud.Evict(r.machine("work-4").ID)
				r.server.SetMark(unbooted.ID, value)
				lower(r)
				r.restart()
				r.run(10 * time.Second)
				assert.Equal(r, sim.Deleting, r.machine(unbooted.Name).Phase)
				r.endsWith(4)
			})
		})
	}
}
