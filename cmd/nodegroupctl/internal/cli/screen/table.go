package screen

import (
	"cmp"
	"slices"
	"strings"

	"github.com/charmbracelet/lipgloss"
)

const (
	gap = 2
	// widest keeps one long cell from pushing the next column off the screen in every row.
	widest = 64
)

// Table prints rows in aligned columns, under a header if there is one. A column
// that is empty throughout is left out. An empty cell before a full one is "-".
func (s *Screen) Table(header []string, rows [][]Span) {
	if len(rows) == 0 {
		return
	}
	var columns []int
	for i := range rows[0] {
		if slices.ContainsFunc(rows, func(row []Span) bool { return row[i].Text != "" }) {
			columns = append(columns, i)
		}
	}
	if header != nil {
		titles := make([]Span, len(header))
		for i, title := range header {
			titles[i] = Muted.Of(title)
		}
		rows = slices.Insert(slices.Clone(rows), 0, titles)
	}

	widths, lines := make([]int, len(columns)), make([][]string, len(rows))
	for r, row := range rows {
		filled := columns
		for len(filled) > 0 && row[filled[len(filled)-1]].Text == "" {
			filled = filled[:len(filled)-1]
		}
		for c, i := range filled {
			cell := s.render(row[i].Tone.Of(cmp.Or(row[i].Text, "-")))
			lines[r], widths[c] = append(lines[r], cell), max(widths[c], min(lipgloss.Width(cell), widest))
		}
	}
	var table strings.Builder
	for _, cells := range lines {
		for c, cell := range cells {
			if table.WriteString(cell); c < len(cells)-1 {
				table.WriteString(strings.Repeat(" ", max(widths[c]-lipgloss.Width(cell), 0)+gap))
			}
		}
		table.WriteByte('\n')
	}
	s.write(table.String(), false)
}
