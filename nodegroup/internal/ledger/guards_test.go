//go:build !race

package ledger

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var takeOutGuards = flag.Bool("guards", false, "run the exhaustive check once without each guard")

// guard is a piece of the rules, and what stands in its place when it is taken out.
type guard struct {
	name, file, code, without string
	// search holds the arguments of a run of the exhaustive check that misses it.
	search string
}

const (
	oneByOne   = "-run Every/one_by_one"
	batches    = "-run Every/batches"
	operations = "-run Every/operations"
	groupless  = "-run Every/groupless"
	orders     = "-run Orders"
	threeCalls = " -size 3 -calls 3 -faults 0"
)

var guards = []guard{
	{"writes wait for an unanswered one", "waits.go", "if p.unansweredWrite != nil {", "if false {", oneByOne},
	{"sizes wait for an unanswered write", "resize.go", "return p.unansweredWrite", "return nil", groupless},
	{"a first copy stays pending after its resend", "waits.go", "case w.Resends > 0:", "case false:", oneByOne},
	{"a resend does not shorten the wait", "write.go", "w.Resends == 0 && shown.Before(w.Until)", "shown.Before(w.Until)", oneByOne},
	{"writes wait until the last one shows", "waits.go", "case w.State == Accepted:", "case false:", oneByOne + threeCalls},
	{"a stale target is not built on", "waits.go", "if p.reading.Target != p.target {", "if false {", oneByOne},
	{"writes wait for the cloud's own change", "waits.go", "return poll(p.reading.Pending)", "return Wait{}", oneByOne},
	{"writes wait after a failed operation", "waits.go", "case w.State == Failed:", "case false:", operations},
	{"recent writes decide the target", "group.go", "last != nil && !g.raisedByOthers()", "last != nil && false", oneByOne},
	{"recent removals override the list", "group.go", "m != nil && s.answered() {", "m != nil && false {", groupless},
	{"recent creations override the list", "group.go", "	g.addCreated(before)\n", "", groupless},
	{"a request may arrive late", "write.go", "w.setUntil(now.Add(maxDelay+lag), now)", "w.setUntil(now.Add(lag), now)", oneByOne},
	{"a crashed writer's request may arrive late", "write.go", "sendBy.Add(maxDelay+lag)", "sendBy.Add(lag)", oneByOne},
	{"a write must leave in time", "write.go", "return now.Before(w.SendBy)", "return !w.SendBy.IsZero() && now.Before(w.Until.Add(time.Hour))", oneByOne},
	{"clocks may differ", "entry.go", "saved[i].shiftBy(min(now.Sub(saved[i].At), maxSkew))", "saved[i].shiftBy(0)", oneByOne},
	{"a write is not seen while it is being sent", "observe.go", "w.ended() || w.MaySend(g.reading.Began)", "w.ended()", oneByOne},
	{"an old reply does not show a new write", "observe.go", " && !slices.ContainsFunc(g.writes, couldBeOld)", " && (true || slices.ContainsFunc(g.writes, couldBeOld))", oneByOne},
	{"a reply from during a change shows no write", "observe.go", `target && g.reading.Pending == "" &&`, "target &&", oneByOne + " -faults 2"},
	{"a lost removal needs a lower target to count", "observe.go", "if !g.traits.Groupless && !g.reached(", "if false && !g.reached(", oneByOne + " -faults 2"},
	{"the lag counts from an operation's end", "observe.go", "&& shown.After(w.Until) {", "&& false {", operations},
	{"a machine in doubt is not removed again", "waits.go", "case p.inDoubt[node.machineID] != nil:", "case false:", groupless},
	{"a machine in doubt counts against the minimum", "plan.go", "	p.claim(doubtful)\n", "", groupless},
	{"creations wait for a nameless one", "resize.go", "return w.nameless() }", "return false }", groupless + " -calls 3"},
	{"a crashed writer's machines are found", "observe.go", "	if !w.nameless() {\n", "	if true {\n", groupless},
	{"a slot is seen empty for the lag", "waits.go", "return p.emptyUnproven\n", "return Wait{}\n", oneByOne},
	{"that time starts when a growth takes effect", "waits.go", "w.Kind == Grow && w.Until.After(proven)", "w.Kind == Grow && false", operations + threeCalls},
	{"that time starts over while the cloud is busy", "observe.go", `if r.Pending != "" || g.reading.Pending != "" {`, "if false {", oneByOne},
	{"an operation has time to take effect", "record.go", "w.becomeAccepted(now.Add(maxDelay),", "w.becomeAccepted(now,", operations + threeCalls},
	{"an old reply does not show an operation", "observe.go", "w.Kind == Remove || w.Operation:", "w.Kind == Remove:", operations + threeCalls},
	{"a deleting machine's place is not given up", "plan.go", "-g.heldPlaces())\n	p.empty", ")\n	p.empty", oneByOne},
	{"growth waits for a target that is about to drop", "waits.go", "if d.counted && p.reading", "if false && p.reading", oneByOne},
	{"growth writes no fewer than the machines", "waits.go", "if target < p.live {", "if false {", oneByOne},
	{"nothing is removed during a surplus", "waits.go", "return poll(p.surplus())\n	case p.traits", "return Wait{}\n	case p.traits", oneByOne},
	{"an old reading does not vouch for an unbooted machine", "waits.go", "case node.NeverBooted && p.now", "case false && p.now", oneByOne},
	{"a shrink takes only what never booted", "resize.go", `node.NeverBooted && node.Protected == ""`, `node.Protected == ""`, groupless},
	{"clearing away takes only what never booted", "delete.go", "case wish.OnlyUnbooted && !node.NeverBooted:", "case false:", oneByOne},
	{"the minimum counts running machines", "delete.go", "deletesRunning && !wish.IgnoreMinimum && p.running-p.claimedRunning-running", "deletesRunning && !wish.IgnoreMinimum && p.running-running", oneByOne},
	{"the maximum holds", "resize.go", "case size+n > p.limits.Max:", "case false:", oneByOne},
	{"the maximum holds for merged growth", "resize.go", "size+merged+n > p.limits.Max", "false", oneByOne},
	{"a size waits for the write that is planned", "resize.go", "case wish.Verb != ResizeBy && len(p.plan.Senders) > 0:", "case false:", batches + " -headroom 4"},
	{"a slot that was given up is not ordered again", "resize.go", "wish.Verb == ResizeBy && p.wasGivenUp(wish.lost.write)", "false", groupless},
	{"an order that a groupless cloud drops fails", "slots.go", "		g.failEmptySlots()\n", "", groupless},
	{"a lost growth holds no place in the target", "empty.go", "s.empty() && !arrived(&s)", "false", oneByOne},
	{"a shortage fails the slots", "slots.go", "		g.applyGroupFailure()\n", "", oneByOne},
	{"slots that the target lacks end", "observe.go", "	g.closeUndone(now)\n", "", oneByOne},
	{"a lost write is not judged during a change", "observe.go", `case w.unanswered() && g.reading.Pending != "":`, "case false:", oneByOne + " -faults 2"},
	{"a named order counts the machines that have come", "orders.go", "return matches(d) && (m == nil || m.live())", "return false && m == nil", orders},
	{"a machine with a rival is not taken back", "orders.go", "rivals && s.For", "false && rivals && s.For", orders},
}

// A guard that the exhaustive check never misses is dead code, or a gap in its world.
func TestEachGuardIsNeeded(t *testing.T) {
	for _, guard := range guards {
		t.Run(guard.name, func(t *testing.T) {
			source, err := os.ReadFile(guard.file)
			require.NoError(t, err)
			require.Equal(t, 1, strings.Count(string(source), guard.code), "the guard must stand once in %s", guard.file)
			if !*takeOutGuards {
				t.Skip("needs -guards")
			}

			original, err := filepath.Abs(guard.file)
			require.NoError(t, err)
			changed, overlay := filepath.Join(t.TempDir(), guard.file), filepath.Join(t.TempDir(), "overlay.json")
			require.NoError(t, os.WriteFile(changed, []byte(strings.Replace(string(source), guard.code, guard.without, 1)), 0o600))
			replace, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{original: changed}})
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(overlay, replace, 0o600))

			args := append([]string{"test", "-vet=off", "-overlay", overlay, ".", "-timeout", "2m"}, strings.Fields(guard.search)...)
			output, _ := exec.Command("go", args...).CombinedOutput() // It is meant to fail.
			t.Logf("%s", output)
			require.Contains(t, string(output), "VIOLATION")
		})
	}
}
