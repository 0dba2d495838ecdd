package ledger_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/nodegroup/internal/ledger"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func newLedger(writer string) ledger.Group {
	return ledger.New(ledger.Traits{Lag: 15 * time.Second}, ledger.Writer{ID: writer, Name: writer})
}

// running is a reading with that target, and that many running machines.
func running(at time.Time, target, machines int) ledger.Reading {
	r := ledger.Reading{Began: at, Target: target}
	for i := range machines {
		r.Machines = append(r.Machines, ledger.Machine{ID: fmt.Sprint("m", i+1), Phase: ledger.PhaseRunning})
	}
	return r
}

func growBy(g ledger.Group, n int, now time.Time) ledger.Plan {
	return g.Plan([]ledger.Wish{{Verb: ledger.ResizeBy, Size: n, Deadline: now.Add(time.Minute)}}, ledger.Limits{Max: 50_000}, now)
}

// The story of the package comment, in which the request never arrives.
func Example() {
	alice := newLedger("alice").Observe(running(noon, 3, 3), noon)
	write := growBy(alice, 1, noon).Write
	alice = alice.Intend(write).Record(write, ledger.Result{Reply: ledger.NoReply}, noon)
	fmt.Println(alice)

	now := noon.Add(30 * time.Second)
	bob := newLedger("bob").Load(alice.Entry(noon), now).Observe(running(now, 3, 3), now)
	fmt.Println(growBy(bob, 2, now).Wishes[0].Wait.Reason)

	now = now.Add(2*time.Minute + 15*time.Second)
	bob = bob.Observe(running(now, 3, 3), now)
	fmt.Println(bob)
	next := growBy(bob, 2, now).Write
	fmt.Println(&next)
	// Output:
	// size 4: m1 running, m2 running, m3 running, slot-alicew1-0 unfilled, alicew1 grow from 3 to 4 (unknown)
	// a write by alice (grow, from 3 to 4) has had no reply, and may still arrive
	// size 4: m1 running, m2 running, m3 running, slot-alicew1-0 failed
	// bobw2 grow from 3 to 5 (intended)
}

// Every later release must read this entry the same way.
func TestAnEntryOfFormat1OpensWhole(t *testing.T) {
	data, err := os.ReadFile("testdata/entry-v1.json")
	require.NoError(t, err)
	entry, err := ledger.Decode(data)
	require.NoError(t, err)
	again, err := entry.Encode()
	require.NoError(t, err)
	assert.JSONEq(t, string(data), string(again))

	now := noon.Add(time.Minute)
	assert.Equal(t, "size 6: m1 running, m2 running, m3 running, m9 failed, slot-aw3-0 unfilled, slot-aw3-1 unfilled, aw3 grow from 4 to 6 (intended)",
		newLedger("b").Load(entry, now).Observe(running(now, 4, 3), now).String())
}

func TestMakingRoomKeepsWhatIsPending(t *testing.T) {
	data, err := os.ReadFile("testdata/entry-v1.json")
	require.NoError(t, err)
	entry, err := ledger.Decode(ledger.WithoutHistory(data))
	require.NoError(t, err)
	assert.Empty(t, entry.History)
	assert.Len(t, entry.Writes, 1)

	since, ok := ledger.IdleSince(data)
	require.True(t, ok)
	assert.True(t, since.After(entry.Writes[0].Until))
	_, ok = ledger.IdleSince([]byte(`{"version":2}`))
	assert.False(t, ok, "a later release may have a write pending")
}

func TestAnEntryStaysSmall(t *testing.T) {
	g, now := newLedger("a"), noon
	for target := range 500 {
		now = now.Add(time.Minute)
		g = g.Observe(running(now, target, target), now)
		write := growBy(g, 1+target/499*10_000, now).Write
		g = g.Intend(write).Record(write, ledger.Result{Reply: ledger.Taken}, now)
	}
	data, err := g.Entry(now).Encode()
	require.NoError(t, err)
	assert.Less(t, len(data), 5000, "after 500 writes, the last of them for 10,001 machines")
}

func FuzzDecode(f *testing.F) {
	data, err := os.ReadFile("testdata/entry-v1.json")
	require.NoError(f, err)
	f.Add(data, false)
	f.Add(data, true)
	f.Fuzz(func(t *testing.T, data []byte, groupless bool) {
		entry, err := ledger.Decode(data)
		if err != nil {
			return
		}
		g := ledger.New(ledger.Traits{Lag: time.Second, Groupless: groupless}, ledger.Writer{ID: "b"})
		g = g.Load(entry, noon).Observe(running(noon, 4, 3), noon)
		wishes := []ledger.Wish{{Verb: ledger.ResizeTo, Size: 3}, {Verb: ledger.ResizeBy, Size: 1}}
		for _, node := range g.View().Nodes {
			if node.Phase != ledger.PhaseRunning {
				wishes = append(wishes, ledger.Wish{Verb: ledger.Delete, Nodes: []ledger.Deletion{{ID: node.ID}}})
			}
		}
		for _, wish := range wishes[:min(len(wishes), 10)] {
			assert.Empty(t, g.Plan([]ledger.Wish{wish}, ledger.Limits{Max: 9}, noon).Write.Machines, "an entry must never cost a running machine")
		}
	})
}

func TestAListThatIsOlderThanAMachineDoesNotShowItsRemoval(t *testing.T) {
	traits := ledger.Traits{Lag: time.Minute, Groupless: true}
	later := noon.Add(2 * time.Minute)
	remover := ledger.New(traits, ledger.Writer{ID: "a"}).Observe(running(later, 2, 2), later)
	wish := ledger.Wish{Verb: ledger.Delete, Nodes: []ledger.Deletion{{ID: "m2"}}}
	entry := remover.Intend(remover.Plan([]ledger.Wish{wish}, ledger.Limits{}, later).Write).Entry(later)

	frozen := ledger.New(traits, ledger.Writer{ID: "b"}).Load(entry, later).Observe(running(noon, 1, 1), later)
	assert.Equal(t, 2, frozen.Observe(running(later, 2, 2), later).View().Size)
}
