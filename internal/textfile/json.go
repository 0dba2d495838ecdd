package textfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
)

// DecodeJSON decodes a provider's JSON file, and like the providers ignores unknown keys.
// An error names the file, line and key, and quotes no value.
func DecodeJSON[T any](name string, content []byte, into *T) error {
	err := json.Unmarshal(content, into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		// The keys before the last are mixed with the names of Go types.
		key := wrong.Field[strings.LastIndexByte(wrong.Field, '.')+1:]
		return ErrorAt(name, Line(content, int(wrong.Offset)), key, WrongType(wrong.Type.String(), false))
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return ErrorAt(name, Line(content, int(syntax.Offset)-1), "", "it is not JSON: "+syntax.Error())
	}
	return err
}

// Line returns the number of the line that holds the byte at offset.
func Line(content []byte, offset int) int {
	return 1 + bytes.Count(content[:min(max(offset, 0), len(content))], []byte("\n"))
}
