// Picture turns the coloured output of nodegroupctl into an SVG of a terminal:
//
//	CLICOLOR_FORCE=1 go run ./cmd/nodegroupctl demo | go run ./cmd/nodegroupctl/internal/cli/picture 'nodegroupctl demo' > docs/demo.svg
package main

import (
	"fmt"
	"html"
	"io"
	"log"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"
)

const (
	cellWidth, lineHeight = 8.4, 21
	margin, titleBar      = 22, 38
)

// styled matches text in one style, as package screen writes it, or plain text.
var styled = regexp.MustCompile("\x1b\\[(\\d+)m([^\x1b]*)\x1b\\[0m|([^\x1b]+)")

// word ends at a gap or a symbol, so that a font's other widths cannot shift a column.
var word = regexp.MustCompile(`[!-~]+(?: [!-~]+)*|[^ ]`)

// styles holds SVG attributes by SGR code.
var styles = map[string]string{
	"1": ` fill="#ffffff" font-weight="bold"`, "2": ` fill="#8b949e"`,
	"31": ` fill="#ff7b72"`, "32": ` fill="#56d364"`, "33": ` fill="#e3b341"`, "36": ` fill="#56d4dd"`,
}

func main() {
	output, err := io.ReadAll(os.Stdin)
	if err != nil || len(output) == 0 || len(os.Args) != 2 {
		log.Fatal("usage: picture COMMAND < OUTPUT")
	}
	if _, err := io.WriteString(os.Stdout, draw(os.Args[1], string(output))); err != nil {
		log.Fatal(err)
	}
}

func draw(command, output string) string {
	lines := strings.Split("\x1b[2m$ \x1b[0m"+command+"\n"+strings.TrimRight(output, "\n"), "\n")
	var body strings.Builder
	columns := 0
	for row, line := range lines {
		column := 0
		for _, run := range styled.FindAllStringSubmatch(line, -1) {
			text := run[2] + run[3]
			for _, at := range word.FindAllStringIndex(text, -1) {
				piece, before := text[at[0]:at[1]], utf8.RuneCountInString(text[:at[0]])
				fmt.Fprintf(&body, `<text x="%.1f" y="%d" textLength="%.1f"%s>%s</text>`+"\n", margin+cellWidth*float64(column+before),
					titleBar+lineHeight*(row+1), cellWidth*float64(utf8.RuneCountInString(piece)), styles[run[1]], html.EscapeString(piece))
			}
			column += utf8.RuneCountInString(text)
		}
		columns = max(columns, column)
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" role="img" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d">
<title>The output of %[3]s</title>
<rect width="100%%" height="100%%" rx="10" fill="#0d1117"/>
<g fill="#30363d"><circle cx="28" cy="22" r="6"/><circle cx="48" cy="22" r="6"/><circle cx="68" cy="22" r="6"/></g>
<g font-family="ui-monospace, SFMono-Regular, Menlo, Consolas, 'DejaVu Sans Mono', monospace" font-size="14" fill="#d1d7e0">
%[4]s</g>
</svg>
`, 2*margin+int(cellWidth*float64(columns)), titleBar+lineHeight*len(lines)+margin, html.EscapeString(command), body.String())
}
