package proof

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/datacrunchsim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/exoscalesim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/huaweicloudsim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/ranchersim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// A race is one write of ours, and something else that happens to the group.
type race struct {
	name string
	// slot begins with a slot that has long been empty.
	slot bool
	// Each returns what it was told that it did to the target.
	ours, intruder func(*track, *nodegroup.Client) int
}

var races = []race{
	{name: "we grow, another grows", ours: resizes(1), intruder: resizes(3)},
	{name: "we grow, another deletes", ours: resizes(1), intruder: deletes(1)},
	{name: "we delete, another grows", ours: deletes(0), intruder: resizes(3)},
	{name: "we delete, another deletes", ours: deletes(0), intruder: deletes(1)},
	{name: "we give up a slot, it fills", slot: true, ours: resizes(-1), intruder: func(k *track, _ *nodegroup.Client) int {
		k.cloud.Freeze(false)
		return 0
	}},
}

// track is the cloud of one run of a race.
type track struct {
	t        *testing.T
	face     sim.Face
	cloud    *sim.Cloud
	group    string
	machines []sim.Machine
	named    [2]string
}

func resizes(by int) func(*track, *nodegroup.Client) int {
	return func(k *track, client *nodegroup.Client) int {
		resized, _ := client.Resize(k.t.Context(), k.group, nodegroup.By(by)) // The result holds beside an error.
		return resized.To - resized.From
	}
}

func deletes(i int) func(*track, *nodegroup.Client) int {
	return func(k *track, client *nodegroup.Client) int {
		k.named[i] = k.machines[i].ID
		if _, err := client.DeleteNodes(k.t.Context(), k.group, refsTo(k.face, k.machines[i])); err != nil {
			return 0
		}
		return -1
	}
}

// harm counts running machines that went unnamed, and by how much the group's size
// differs from what its writers were told.
type harm struct{ lost, off int }

// run starts the intruder at an offset from our call, and returns how long that took.
func (r race) run(t *testing.T, face sim.Face, size int, offset time.Duration) (h harm, took time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		cloud := face.Open(groupsOf(1, size)...)
		defer cloud.Drain()
		k := &track{t: t, face: face, cloud: cloud, machines: cloud.Truth(workers).Machines}
		entry := face.Config(cloud, sim.URL)
		// The second writer uses the cloud's API too, but takes no time over it.
		us, other := connect(t, entry, overWire(cloud)), connect(t, entry, through(atOnce(cloud.Face())), unlimited(t))
		want := size
		if r.slot {
			cloud.Freeze(true)
			require.NoError(t, grow(t, us, 1))
			want++
			time.Sleep(rest)
			require.NoError(t, us.Refresh(t.Context()))
		}
		require.NoError(t, us.Refresh(t.Context()))
		// A name would cost a list before each write.
		group, err := us.Group(t.Context(), workers)
		require.NoError(t, err)
		k.group = group.ID
		cloud.SetLatency(roundTrip)

		theirs := make(chan int)
		go func() {
			time.Sleep(rest + offset)
			theirs <- r.intruder(k, other)
		}()
		time.Sleep(rest)
		began := time.Now()
		want += r.ours(k, us)
		took = time.Since(began)
		want += <-theirs
		time.Sleep(rest)

		h.off = len(cloud.Truth(workers).Live()) - want
		for _, m := range cloud.Casualties() {
			if !slices.Contains(k.named[:], m.ID) {
				h.lost++
			}
		}
	})
	return h, took
}

// window sweeps the intruder back from the end of our call, and bisects each edge.
func (r race) window(t *testing.T, face sim.Face, size int) (width time.Duration, worst harm) {
	const fineStep, fineSpan, precision = 40 * time.Millisecond, 600 * time.Millisecond, 2 * time.Millisecond
	alone, took := r.run(t, face, size, rest)
	require.Zero(t, alone, "with no overlap")
	harmful := func(offset time.Duration) bool {
		// No offset may tie with a request's arrival.
		h, _ := r.run(t, face, size, offset+time.Microsecond)
		if worst.lost = max(worst.lost, h.lost); h.off*h.off > worst.off*worst.off {
			worst.off = h.off
		}
		return h != harm{}
	}
	earliest := -slowness(face) - 2*roundTrip
	// A cloud that applies a write late keeps the window open after the reply.
	for later, inside := took+applying(face), false; later > earliest || inside; {
		step := fineStep
		if distance := (took - later).Abs(); distance > fineSpan {
			step = distance / 2
		}
		earlier := later - step
		require.Greater(t, earlier, -rest, "the window never closes")
		edge := earlier
		now := harmful(earlier)
		for high := later; now != inside && high-edge > precision; {
			if middle := (edge + high) / 2; harmful(middle) == now {
				edge = middle
			} else {
				high = middle
			}
		}
		if inside {
			width += later - edge
		}
		if now {
			width += edge - earlier
		}
		later, inside = earlier, now
	}
	return width.Round(10 * time.Millisecond), worst
}

func applying(face sim.Face) time.Duration {
	if face.Behavior.AppliesLate {
		return face.Behavior.OperationTime
	}
	return 0
}

// slowness is how long the cloud may hide a change from every reader.
func slowness(face sim.Face) time.Duration {
	return applying(face) + max(face.Behavior.ListLag, face.Behavior.DecrementDelay)
}

func (r race) measure(t *testing.T, face sim.Face, size int) {
	if r.slot && face.Behavior.Groupless {
		return
	}
	t.Run(fmt.Sprintf("%s/%d nodes/%s", face.Name, size, r.name), func(t *testing.T) {
		width, worst := r.window(t, face, size)
		t.Logf("window %v, machines lost %d, size off by %+d", width, worst.lost, worst.off)
		limit := roundTrip + slowness(face)
		if strings.Contains(face.Name, "update but not patch") {
			// The object must be fetched to be sent back whole.
			limit += roundTrip
		}
		assert.LessOrEqual(t, width, limit)
	})
}

func TestWindows(t *testing.T) {
	for _, face := range faces.All() {
		for _, r := range races {
			r.measure(t, face, 5)
		}
	}
}

// A read of several pages must not leave the target that it found first to grow old.
func TestWindowsOfALargeGroup(t *testing.T) {
	if !*thorough {
		t.Skip("needs -thorough")
	}
	for _, face := range faces.All() {
		for _, r := range races {
			if !strings.HasPrefix(r.name, "we delete") {
				r.measure(t, face, 500)
			}
		}
	}
}

func TestWindowsOfVariants(t *testing.T) {
	if !*thorough {
		t.Skip("needs -thorough")
	}
	for _, face := range slices.Concat(scalewaysim.Variants(), exoscalesim.Variants(), huaweicloudsim.Variants(), ranchersim.Variants(), datacrunchsim.Variants()) {
		for _, r := range races {
			if strings.Contains(face.Name, "/") {
				r.measure(t, face, 5)
			}
		}
	}
}
