package screen

import (
	"io"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/require"
)

func TestTableAlignsByWidthOnScreen(t *testing.T) {
	var out strings.Builder
	New(&out).Table([]string{"NAME", "UNUSED", "AGE", "NOTE"}, [][]Span{
		{Strong.Of("节点节点"), {}, Good.Of("1s"), {}},
		{Plain.Of("a\tb"), {}, {}, Bad.Of("odd")},
	})
	require.Equal(t, "NAME      AGE  NOTE\n节点节点  1s\na\\tb      -    odd\n", out.String())
}

func TestColour(t *testing.T) {
	table := func() string {
		var out strings.Builder
		New(&out).Table(nil, [][]Span{{Good.Of("ok"), Plain.Of("1")}, {Plain.Of("\x1b[m"), Plain.Of("2")}})
		return out.String()
	}
	t.Setenv("NO_COLOR", "")
	t.Setenv("CLICOLOR_FORCE", "1")
	require.Equal(t, "\x1b[32mok\x1b[0m      1\n\\x1b[m  2\n", table())
	t.Setenv("NO_COLOR", "1")
	require.Equal(t, "ok      1\n\\x1b[m  2\n", table())
}

func TestALineReplacesTheStatus(t *testing.T) {
	var out strings.Builder
	s := New(&out)
	s.write("working", true)
	s.Linef("done")
	s.Linef("next")
	require.Equal(t, "working\r\x1b[Kdone\nnext\n", out.String())
}

func FuzzEscape(f *testing.F) {
	f.Add("a\x1b[2J\u009b\x9b\u202e\r\n'")
	f.Fuzz(func(t *testing.T, text string) {
		escaped := Escape(text)
		require.False(t, strings.ContainsFunc(escaped, unicode.IsControl))
		require.Equal(t, strings.ToValidUTF8(escaped, ""), escaped)
		require.Equal(t, escaped, Escape(escaped))
	})
}

func BenchmarkTable(b *testing.B) {
	rows := make([][]Span, 5000)
	for i := range rows {
		rows[i] = []Span{Strong.Of("workers-1"), Plain.Of("workers"), Good.Of("running"), Muted.Of("daa66d13-0000-4000-8000-000000000003")}
	}
	for b.Loop() {
		New(io.Discard).Table(nil, rows)
	}
}
