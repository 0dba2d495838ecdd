package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	"sigs.k8s.io/yaml"
)

// format is the value of --output.
type format string

const (
	formatTable = "table"
	formatWide  = "wide"
	formatJSON  = "json"
	formatYAML  = "yaml"
)

var formats = []string{formatTable, formatWide, formatJSON, formatYAML}

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "format" }

func (f *format) isTable() bool { return *f == formatTable || *f == formatWide }

func (f *format) Set(value string) error {
	if !slices.Contains(formats, value) {
		return errors.New("use table, json or yaml, or wide for more columns")
	}
	*f = format(value)
	return nil
}

// show prints the value as JSON or YAML, or else calls table.
func show[T any](a *app, value T, table func()) error {
	if a.format.isTable() {
		table()
		return nil
	}
	encoded, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return a.printEncoded(encoded)
}

// printEncoded prints JSON in the chosen format.
func (a *app) printEncoded(encoded []byte) error {
	if a.format == formatJSON {
		a.out.Lines(escapeJSON(encoded, true))
		return nil
	}
	text, err := yaml.JSONToYAML([]byte(escapeJSON(encoded, false)))
	a.out.Lines(string(text))
	return err
}

// escapeJSON escapes the invisible characters that encoding/json lets through, such
// as the one-byte CSI. YAML has no surrogate pairs.
func escapeJSON(encoded []byte, surrogates bool) string {
	var escaped strings.Builder
	for _, r := range string(encoded) {
		if r == '\n' || unicode.IsGraphic(r) || utf16.RuneLen(r) > 1 && !surrogates {
			escaped.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
	}
	return escaped.String()
}
