package drivertest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// historyFile tells the second process of [RunReplay] where to leave its history.
const historyFile = "NODEGROUPKIT_HISTORY"

// RunReplay checks that a seed of [RunModel] gives the same requests, faults and results at
// the same instants: twice in this process, and in another. That takes a driver whose URLs
// have nothing random in them and whose random pauses come from the retry policy, and a face
// that gets its IDs from the fleet. It reads the same variables as RunModel.
func RunReplay(t *testing.T, h Harness) {
	t.Helper()
	if h.RealTime {
		t.Skip("nothing repeats in real time")
	}
	if file := os.Getenv(historyFile); file != "" {
		require.NoError(t, os.WriteFile(file, []byte(strings.Join(play(t, h), "\n")), 0o600)) //nolint:gosec // The first process chose it.
		return
	}
	first := play(t, h)
	requireSame(t, first, play(t, h), "the second run")

	file := filepath.Join(t.TempDir(), "history")
	only := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	second := exec.CommandContext(t.Context(), os.Args[0], "-test.run="+only) //nolint:gosec // It is this test.
	second.Env = append(os.Environ(), historyFile+"="+file)
	output, err := second.CombinedOutput()
	require.NoError(t, err, "%s", output)
	history, err := os.ReadFile(file) //nolint:gosec // It is in the test's folder.
	require.NoError(t, err)
	requireSame(t, first, strings.Split(string(history), "\n"), "another process")
}

// play returns the history of two seeds in a row, which by default are a short one with
// three writers and one with a single writer.
func play(t *testing.T, h Harness) (lines []string) {
	t.Helper()
	seed, calls := fromEnv(t, "NODEGROUPKIT_SEED", 1), fromEnv(t, "NODEGROUPKIT_CALLS", 0)
	seeds, rounds := uint64(2), 2
	if calls > 0 {
		seeds, rounds = (calls+callsPerSeed-1)/callsPerSeed, roundsPerSeed
	}
	for i := range seeds {
		playSeed(t, h, seed+i, rounds, func(m *model) {
			for _, line := range m.history.lines(m.cloud.Requests(nil), false) {
				lines = append(lines, fmt.Sprint("seed ", seed+i, line))
			}
		})
	}
	require.NotEmpty(t, lines)
	return lines
}

// requireSame shows where two histories part.
func requireSame(t *testing.T, want, got []string, run string) {
	t.Helper()
	same := 0
	for same < min(len(want), len(got)) && want[same] == got[same] {
		same++
	}
	around := func(lines []string) string { return strings.Join(lines[max(0, same-12):min(len(lines), same+4)], "\n") }
	if same < max(len(want), len(got)) {
		t.Fatalf("at line %d, the first run has\n%s\nbut %s has\n%s", same+1, around(want), run, around(got))
	}
}
