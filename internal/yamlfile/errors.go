package yamlfile

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/nodegroupkit/nodegroupkit/internal/textfile"
)

// maxErrors keeps the message for a file of the wrong kind short.
const maxErrors = 10

func (f *file) errorAt(line int, path, message string) error {
	return textfile.ErrorAt(f.name, line, path, message)
}

// explain returns the library's errors in a user's words, without the values that they quote.
func (f *file) explain(err error) error {
	var all []*yaml.LoadError
	if several, ok := errors.AsType[*yaml.LoadErrors](err); ok {
		all = several.Errors
	} else if one, ok := errors.AsType[*yaml.LoadError](err); ok {
		all = append(all, one)
	} else if err != nil {
		return f.errorAt(0, "", "it cannot be read as YAML")
	}
	var errs []error
	for _, one := range all[:min(len(all), maxErrors)] {
		path, _ := pathTo(f.root, one.Mark.Line, one.Mark.Column)
		errs = append(errs, f.errorAt(one.Mark.Line, path, reword(one)))
	}
	return errors.Join(errs...)
}

// unseen are the causes of a syntax error that an editor does not show.
var unseen = map[string]*regexp.Regexp{
	"YAML is indented with spaces, and this line has a tab":     regexp.MustCompile(`(?m)^ *\t`),
	"this line has a no-break space, as text from the web does": regexp.MustCompile(`\x{a0}`),
	"the file must not have a Markdown fence":                   regexp.MustCompile("(?m)^```"),
}

func (f *file) findUnseen(content []byte) error {
	for _, cause := range slices.Sorted(maps.Keys(unseen)) {
		if at := unseen[cause].FindIndex(content); at != nil {
			return f.errorAt(textfile.Line(content, at[0]), "", cause)
		}
	}
	return nil
}

var (
	unknownKey = regexp.MustCompile(`(?s)^field (.*) not found in type `)
	wrongType  = regexp.MustCompile(`(?s)^cannot construct (\S+) .*into \**(\S+)`)
)

func reword(err *yaml.LoadError) string {
	unknown, wrong := unknownKey.FindStringSubmatch(err.Message), wrongType.FindStringSubmatch(err.Message)
	switch {
	case unknown != nil:
		return "unknown key " + textfile.Quote(unknown[1])
	case wrong != nil:
		return textfile.WrongType(wrong[2], wrong[1] != "!!map" && wrong[1] != "!!seq")
	case err.Stage == yaml.ComposerStage:
		return "an alias has no anchor before it: a value that begins with * must be quoted"
	case err.Stage == yaml.ResolverStage:
		return "the value does not suit its tag"
	}
	return err.Message
}

// pathTo returns the keys that lead to a position, such as clouds[0].groups, and the line of
// the last of them. The position of a key belongs to the mapping that holds it.
func pathTo(root *yaml.Node, line, column int) (path string, keyLine int) {
	var steps []string
	node, keyLine := root, root.Line
	for node.Line != line || node.Column != column {
		// The position is in the last child that begins at or before it.
		at := -1
		for i, child := range node.Content {
			if child.Line < line || child.Line == line && child.Column <= column {
				at = i
			}
		}
		if at < 0 || node.Kind == yaml.MappingNode && at%2 == 0 {
			break
		}
		if node.Kind == yaml.MappingNode {
			key := node.Content[at-1]
			steps, keyLine = append(steps, fmt.Sprintf(".%.63s", key.Value)), key.Line
		} else {
			steps, keyLine = append(steps, fmt.Sprintf("[%d]", at)), node.Content[at].Line
		}
		node = node.Content[at]
	}
	return strings.TrimPrefix(strings.Join(steps, ""), "."), keyLine
}
