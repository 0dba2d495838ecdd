package cli

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

// hostile sets the title, clears the screen in two ways, overwrites a line, starts one and reverses text.
const hostile = "x\x1b]0;title\a\x1b[2J\u009b2J\r\x7f\nerror: forged\u202e\U000e0041"

func requireInert(t *testing.T, result outcome) {
	t.Helper()
	all := result.stdout + result.stderr
	require.False(t, strings.ContainsFunc(all, func(r rune) bool { return !unicode.IsGraphic(r) && r != '\n' && r != '\t' }), "%q", all)
	require.NotContains(t, all, "\nerror: forged")
}

func TestTextCannotActOnTheTerminal(t *testing.T) {
	quoted, err := json.Marshal(hostile)
	require.NoError(t, err)
	onScaleway(t, func(t *testing.T, w *world) {
		id := w.Truth("workers").ID
		w.SetStock("workers", 0, sim.ErrNoStock)
		w.rewrite(`"workers"`, string(quoted), `"workers-1"`, string(quoted), `"resource PRO2-XXS is`, strings.TrimSuffix(string(quoted), `"`),
			`"labels":{}`, `"labels":{"a":`+string(quoted)+`}`)
		w.answers = strings.NewReader("")
		for _, args := range [][]string{
			{"resize", id, "--by", "1", "--wait"}, {"resize", id, "--to", "1"}, {"groups"}, {"nodes"}, {"template", id}, {"doctor"}, {"watch"},
			{"delete", id, hostile}, {"delete", id, hostile, "--dry-run"}, {"delete", id, "nope"}, {"nodes", "y" + hostile}, {"groups", "--" + hostile},
		} {
			for _, format := range formats {
				ctx, interrupt := context.WithTimeout(t.Context(), 10*time.Second)
				result := w.runUntil(ctx, append(args, "-o", format)...)
				interrupt()
				requireInert(t, result)
				require.Contains(t, result.stdout+result.stderr, "title", "%q", args)
			}
		}
		requireInert(t, w.run("__complete", "delete", id, ""))
		require.Equal(t, hostile, decode[[]groupOutput](w.run("groups", "-o", "json"))[1].Name)

		w.Inject(sim.Fault{Times: sim.Always, Effect: sim.Refuse, Status: http.StatusBadRequest, Header: http.Header{"Content-Type": {"application/json"}}, Body: `{"message":` + string(quoted) + `}`})
		requireInert(t, w.run("groups").exits(exitInvalid, "title"))
		requireInert(t, run(t, "groups", "--config", writeFile(t, `{"clouds":[{"scaleway":{},"groups":{"x\e[2J":{"minSize":1}}}]}`)).exits(exitInvalid, "[2J"))
	})
}

func FuzzEscapeJSON(f *testing.F) {
	f.Add(hostile)
	f.Fuzz(func(t *testing.T, text string) {
		encoded, err := json.Marshal(text)
		require.NoError(t, err)
		escaped := escapeJSON(encoded, true)
		require.JSONEq(t, string(encoded), escaped)
		requireInert(t, outcome{stdout: escaped})
	})
}
