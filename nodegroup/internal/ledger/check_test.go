//go:build !race

package ledger

import (
	"flag"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// The exhaustive check runs the ledger over every interleaving of a small world: one group, two
// writers whose clocks are a minute apart, and a hostile cloud. It is a breadth-first search, so
// the trace of a failure is a shortest one.

var (
	groupSize = flag.Int("size", 2, "the exhaustive check's group `size`")
	callCount = flag.Int("calls", 2, "the `number` of calls in the exhaustive check")
	faultCap  = flag.Int("faults", 1, "the most `faults` in one run of the exhaustive check")
	headroom  = flag.Int("headroom", 2, "how many `nodes` the maximum is above the group's size, at least 2")
	stateCap  = flag.Int("states", 500_000, "leave a scenario of the exhaustive check after this many `states`")
	timeLimit = flag.Duration("limit", 0, "stop the exhaustive check of each kind of cloud after this `time`, and say how far it came")
)

// start is how the group is when a scenario begins.
type start string

const (
	allRunning start = "all machines run"
	// soldOut has one place that the cloud cannot fill.
	soldOut start = "sold out"
	// leavingMachine has a machine that is being deleted, for which the target will drop.
	leavingMachine start = "a machine is leaving"
	// upgrading has two machines more than its target.
	upgrading start = "upgrading"
	// repairing lacks a machine, which the cloud orders when its own change ends.
	repairing start = "under repair"
)

type scenario struct {
	cloud  *kindOfCloud
	start  start
	size   int
	calls  []call
	faults int
	window window
}

func (s *scenario) limits() Limits { return Limits{Min: s.size - 1, Max: s.size + *headroom} }

func (s *scenario) firstTarget() int {
	if s.start == upgrading {
		return s.size - 2
	}
	return s.size
}

func (s *scenario) String() string {
	text := fmt.Sprintf("%s cloud, group of %d, %s", s.cloud.name, s.size, s.start)
	for _, c := range s.calls {
		text += fmt.Sprintf("; %c: %s", 'A'+c.writer, c.request.name)
	}
	return text
}

func (s *scenario) world() *world {
	w := &world{scenario: s, now: epoch, faults: s.faults, operationOf: noWriter}
	w.cloud = cloud{kind: s.cloud, target: int8(s.firstTarget()), min: int8(s.limits().Min), first: int8(s.size), surging: s.start == upgrading}
	w.writers[1].ahead = maxSkew
	copy(w.calls[:], s.calls)
	for i := range s.size {
		w.cloud.servers[i].stage = running
	}
	switch last := &w.cloud.servers[s.size-1]; {
	case s.start == leavingMachine:
		// Whoever deleted it does not share the journal, which counts for the faults.
		w.cloud.leaving, last.stage, w.faults = 1, deleting, 0
	case s.start == repairing:
		w.cloud.repairing, *last, w.faults = true, server{}, 0
	case s.start == soldOut && (s.cloud.groupless || s.cloud.replacesFailed):
		w.cloud.soldOut, *last = true, server{stage: ordered, doomed: true}
	case s.start == soldOut:
		w.cloud.soldOut, *last = true, server{}
	}
	return w
}

var requests = []*request{
	{name: "grow by 1", verb: ResizeBy, size: 1},
	{name: "grow to 2 more", verb: ResizeTo, size: 2},
	{name: "shrink by 1", verb: ResizeBy, size: -1},
	{name: "delete m1", verb: Delete, machine: "m1"},
	{name: "delete m2", verb: Delete, machine: "m2"},
	{name: "clear away a node that does not run", verb: Delete},
}

// scenarios returns every way to give the two writers n calls, from each start.
func scenarios(kind *kindOfCloud, size, n, faults int, window window) (all []*scenario) {
	starts := []start{allRunning, soldOut}
	if kind.oneByOne {
		starts = append(starts, leavingMachine, upgrading, repairing)
	}
	var extend func(calls []call)
	extend = func(calls []call) {
		if len(calls) == n {
			for _, start := range starts {
				// Only a machine that is there can be named.
				namesNothing := start != allRunning && size == 2 && slices.ContainsFunc(calls, func(c call) bool { return c.request.machine == "m2" })
				if !namesNothing {
					all = append(all, &scenario{kind, start, size, calls, faults, window})
				}
			}
			return
		}
		// Calls of different writers start in any order, so it is enough to list each pair once.
		for writer := range min(len(calls)+1, 2) {
			for at, request := range requests {
				last := len(calls) - 1
				mirrored := n == 2 && writer == 1 && at < slices.Index(requests, calls[0].request)
				if !mirrored && (last < 0 || writer >= calls[last].writer) {
					extend(append(slices.Clip(calls), call{request: request, writer: writer}))
				}
			}
		}
	}
	extend(nil)
	return all
}

// explore visits every state of a scenario. It returns their number, and the trace of the first
// violation if there is one.
func (s *scenario) explore() (states int, trace string) {
	// origin is the state that a state was first reached from, and the step that did it.
	type origin struct{ state, step int32 }
	var hash fingerprint
	origins, frontier := []origin{{}}, []*world{s.world()}
	visited := map[uint64]bool{hash.of(frontier[0]): true}
	traceTo := func(at origin, violation string) string {
		path := []int32{at.step}
		for state := at.state; state != 0; state = origins[state].state {
			path = append(path, origins[state].step)
		}
		w, lines := s.world(), []string{s.String()}
		for _, n := range slices.Backward(path) {
			step := w.steps()[n]
			next := new(*w)
			next.take(step)
			w, lines = next, append(lines, "  "+w.describe(step, next))
		}
		return strings.Join(append(lines, "VIOLATION: "+violation), "\n")
	}

	next := new(world)
	for state := 0; state < len(origins) && len(visited) < *stateCap; state++ {
		w := frontier[0]
		frontier[0], frontier = nil, frontier[1:]
		own := hash.of(w)
		for n, step := range w.steps() {
			*next = *w
			if next.take(step); next.usedWindow != "" && next.usedWindow != s.window {
				continue
			}
			key, at := hash.of(next), origin{int32(state), int32(n)}
			switch {
			case !visited[key]:
				// Once all is over, what is left to happen is part of the judgement.
				if visited[key] = true; !next.atRest() || !next.allEnded() {
					origins, frontier = append(origins, at), append(frontier, new(*next))
				}
				next.judge()
			case key == own && next.atRest() && next.now.After(w.now):
				// Time alone changes nothing any more.
				next.judgeRecovery()
			}
			if next.cloud.violation != "" {
				return len(visited), traceTo(at, next.cloud.violation)
			}
		}
	}
	return len(visited), ""
}

// exploreAll explores scenarios on two cores, until the first violation or the time limit. It
// counts those that it has explored to the end.
func exploreAll(all []*scenario, limit time.Duration) (explored, states int, trace string) {
	var mu sync.Mutex
	var next atomic.Int64
	var workers sync.WaitGroup
	began := time.Now()
	// Nearly all that a search allocates is short-lived, and little is kept.
	defer debug.SetGCPercent(debug.SetGCPercent(600))
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(4 << 30))
	for range 2 {
		workers.Go(func() {
			for stop := false; !stop; {
				// A prime stride spreads a run that is cut short over all the calls and starts.
				n := int(next.Add(1)) - 1
				if n >= len(all) {
					return
				}
				visited, found := all[n*7919%len(all)].explore()
				mu.Lock()
				if visited < *stateCap {
					explored++
				}
				if states += visited; trace == "" {
					trace = found
				}
				stop = trace != "" || limit > 0 && time.Since(began) > limit
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	return explored, states, trace
}

func TestEveryInterleaving(t *testing.T) {
	for i := range kindsOfCloud {
		t.Run(kindsOfCloud[i].name, func(t *testing.T) {
			all := scenarios(&kindsOfCloud[i], *groupSize, *callCount, *faultCap, "")
			explored, states, trace := exploreAll(all, *timeLimit)
			t.Logf("%d states; %d of %d scenarios explored to the end", states, explored, len(all))
			if trace != "" {
				t.Error(trace)
			} else if *timeLimit == 0 {
				assert.Len(t, all, explored)
			}
		})
	}
}

// A named order is bought once however often it is asked for, and undoing it takes no other machine.
func TestOrders(t *testing.T) {
	order, undo := &request{name: "fill the order", verb: FillOrder, size: 1}, &request{name: "undo the order", verb: Delete, undoes: true}
	grow := requests[0]
	for i := range kindsOfCloud {
		var all []*scenario
		for _, calls := range [][]call{
			{{request: order}, {request: order}},
			{{request: order}, {request: order, writer: 1}},
			{{request: order}, {request: grow}, {request: order, writer: 1}},
			{{request: order}, {request: undo, writer: 1}},
			{{request: order}, {request: undo}, {request: grow, writer: 1}},
		} {
			all = append(all, &scenario{&kindsOfCloud[i], allRunning, *groupSize, calls, *faultCap - len(calls) + 2, ""})
		}
		explored, states, trace := exploreAll(all, *timeLimit)
		t.Logf("%s: %d states; %d of %d scenarios explored to the end", kindsOfCloud[i].name, states, explored, len(all))
		if trace != "" {
			t.Error(trace)
		}
	}
}

// The check must be able to fail, and each window must be as real as the manual says.
func TestEachWindowLeadsToAViolation(t *testing.T) {
	for _, window := range []window{foreignWriter, slotFills, veryLate, journalLost} {
		t.Run(string(window), func(t *testing.T) {
			_, _, trace := exploreAll(scenarios(&kindsOfCloud[0], 2, 2, 1, window), 0)
			t.Log(trace)
			assert.Contains(t, trace, string(window))
		})
	}
}
