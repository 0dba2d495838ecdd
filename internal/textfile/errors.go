package textfile

import (
	"errors"
	"slices"
	"strconv"
	"strings"
)

// ErrNotUTF8 is for text whose encoding could only be guessed.
var ErrNotUTF8 = errors.New("it is not UTF-8, but perhaps Latin-1 or Windows-1252: save it as UTF-8")

// ErrorAt returns an error such as "config.yaml:3: clouds[0].prefix: MESSAGE". It leaves out
// the parts that are zero.
func ErrorAt(file string, line int, key, message string) error {
	switch {
	case line > 0 && file != "":
		file += ":" + strconv.Itoa(line)
	case line > 0:
		file = "line " + strconv.Itoa(line)
	}
	return errors.New(strings.Join(slices.DeleteFunc([]string{file, key, message}, func(part string) bool { return part == "" }), ": "))
}

// shortestSecret is the length of a Huawei access key. No credential of the clouds is shorter.
const shortestSecret = 20

// Quote quotes a user's text for an error, unless it is long enough to be a secret that was
// put in the wrong place.
func Quote(text string) string {
	if len(text) >= shortestSecret {
		return "(not shown, as it may be a secret)"
	}
	return strconv.Quote(text)
}

// WrongType says what a file must have for a field of the named Go type, given that it has a
// single value or not.
func WrongType(goType string, single bool) string {
	switch {
	case strings.HasPrefix(goType, "int"):
		return "it must be a whole number, with no leading zero"
	case strings.HasPrefix(goType, "float"):
		return "it must be a number"
	case goType == "time.Duration":
		return "it must be a time with a unit, such as 90s or 10m"
	case goType == "bool":
		return "it must be true or false"
	case goType == "string":
		return "it must be text"
	case strings.HasPrefix(goType, "[]"):
		return "it must be a list"
	case single || strings.HasPrefix(goType, "map["):
		return "it must be keys with values"
	}
	return "it is nested in the wrong way"
}
