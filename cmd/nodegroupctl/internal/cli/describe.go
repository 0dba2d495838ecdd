package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli/screen"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// states is the order in which counts of nodes are shown.
var states = []nodegroup.State{nodegroup.StateRunning, nodegroup.StateCreating, nodegroup.StateUnfilled, nodegroup.StateDeleting, nodegroup.StateFailed}

func toneOf(state nodegroup.State) screen.Tone {
	switch state {
	case nodegroup.StateRunning:
		return screen.Good
	case nodegroup.StateFailed:
		return screen.Bad
	}
	return screen.Warn
}

func countStates(nodes []nodegroup.Node) map[nodegroup.State]int {
	counts := make(map[nodegroup.State]int, len(states))
	for _, state := range states {
		counts[state] = 0
	}
	for _, node := range nodes {
		counts[node.State]++
	}
	return counts
}

// tally is "3 running, 1 failed", in the tone of the worst.
func tally(nodes []nodegroup.Node) screen.Span {
	if len(nodes) == 0 {
		return screen.Muted.Of("none")
	}
	var parts []string
	var tone screen.Tone
	counts := countStates(nodes)
	for _, state := range states {
		if n := counts[state]; n > 0 {
			parts, tone = append(parts, fmt.Sprintf("%d %s", n, state)), toneOf(state)
		}
	}
	return tone.Of(strings.Join(parts, ", "))
}

func joinPresent(separator string, parts ...string) string {
	return strings.Join(slices.Compact(slices.DeleteFunc(parts, func(part string) bool { return part == "" })), separator)
}

func why(failure nodegroup.Failure) string {
	return joinPresent(": ", string(failure.Reason), failure.Code, failure.Message)
}

// obstacles says what the group cannot do just now.
func obstacles(group nodegroup.Group) string {
	labelled := func(label, reason string) string {
		if reason == "" {
			return ""
		}
		return label + ": " + reason
	}
	if group.ReadOnly == "" && group.CannotGrow == group.CannotShrink {
		return labelled("cannot change", group.CannotGrow)
	}
	return cmp.Or(labelled("read-only", group.ReadOnly),
		joinPresent("; ", labelled("cannot grow", group.CannotGrow), labelled("cannot shrink", group.CannotShrink)))
}

// isSlotID reports whether an ID is one that a client made up for a place with no machine.
func isSlotID(id string) bool { return strings.HasPrefix(id, "slot-") }

func hasNotFailed(node nodegroup.Node) bool { return node.State != nodegroup.StateFailed }

func nameOf(node nodegroup.Node) string { return cmp.Or(node.Name, node.ID) }

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
