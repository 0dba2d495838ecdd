// Package screen prints for people: in colour on a terminal, plain in a pipe.
// Whatever it is given is text, and cannot act on the terminal.
package screen

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/charmbracelet/lipgloss"
	"golang.org/x/term"
)

// Tone is what a piece of text should convey.
type Tone int

// The tones.
const (
	Plain Tone = iota
	Strong
	Muted
	Good
	Warn
	Bad
	Accent
	tones
)

// Span is text in one tone.
type Span struct {
	Tone Tone
	Text string
}

// Of returns the text in this tone.
func (t Tone) Of(text string) Span { return Span{t, text} }

// Sprintf returns formatted text in this tone.
func (t Tone) Sprintf(format string, args ...any) Span { return t.Of(fmt.Sprintf(format, args...)) }

// Screen is one output stream. It is safe for concurrent use.
type Screen struct {
	styles [tones]lipgloss.Style

	mu  sync.Mutex
	out io.Writer
	err error
	// status says that the cursor is at the end of a line that is to be replaced.
	status bool
}

// New returns a screen that writes to out. It honours NO_COLOR and CLICOLOR_FORCE.
func New(out io.Writer) *Screen {
	base := lipgloss.NewRenderer(out).NewStyle()
	// The terminal's own palette reads well on its own background.
	colour := func(index string) lipgloss.Style { return base.Foreground(lipgloss.Color(index)) }
	return &Screen{out: out, styles: [tones]lipgloss.Style{
		Plain: base, Strong: base.Bold(true), Muted: base.Faint(true),
		Good: colour("2"), Warn: colour("3"), Bad: colour("1"), Accent: colour("6"),
	}}
}

// IsTerminal reports whether a reader or writer is a terminal.
func IsTerminal[Stream any](stream Stream) bool {
	file, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Escape spells out, as Go would, each character that is not visible text.
func Escape(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			escaped.WriteRune(r)
		} else {
			escaped.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return escaped.String()
}

func (s *Screen) render(spans ...Span) string {
	var line strings.Builder
	for _, span := range spans {
		text := Escape(span.Text)
		if span.Tone != Plain && text != "" {
			text = s.styles[span.Tone].Render(text)
		}
		line.WriteString(text)
	}
	return line.String()
}

// write replaces the status line, if there is one, with text.
func (s *Screen) write(text string, status bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.status {
		text = "\r\x1b[K" + text
	}
	if s.status = status; s.err == nil && text != "" {
		_, s.err = io.WriteString(s.out, text)
	}
}

// Err returns the first failure to write.
func (s *Screen) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

// Line prints one line.
func (s *Screen) Line(spans ...Span) { s.write(s.render(spans...)+"\n", false) }

// Linef prints one plain line.
func (s *Screen) Linef(format string, args ...any) { s.Line(Plain.Sprintf(format, args...)) }

// Prompt prints the start of a line.
func (s *Screen) Prompt(spans ...Span) { s.write(s.render(spans...), false) }

// Lines prints text that has line breaks of its own.
func (s *Screen) Lines(text string) {
	var all strings.Builder
	for line := range strings.Lines(text) {
		all.WriteString(Escape(strings.TrimSuffix(line, "\n")) + "\n")
	}
	s.write(all.String(), false)
}
