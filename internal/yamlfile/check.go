package yamlfile

import (
	"cmp"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/nodegroupkit/nodegroupkit/internal/textfile"
)

// This file has what YAML would read in another way than its writer meant.

const (
	nullTag  = "!!null"
	textTag  = "!!str"
	mergeTag = "!!merge"
	// maxExpanded is the most that a file may come to with its aliases written out.
	// Each value counts nodeSize beside its text.
	maxExpanded = 16 * textfile.MaxSize
	nodeSize    = 64
)

var (
	octal        = regexp.MustCompile(`^[-+]?0[0-9_]+$`)
	numberOrBool = regexp.MustCompile(`^(-?(0|[1-9][0-9]*)(\.[0-9]+)?|true|false)$`)
)

func (f *file) check() error {
	size, anchored := 0, map[*yaml.Node]int{}
	var visit func(*yaml.Node) error
	visit = func(node *yaml.Node) error {
		before := size
		if size += nodeSize + len(node.Value) + anchored[node.Alias]; size > maxExpanded {
			return f.errorAt(node.Line, "", "with its aliases written out, the file is larger than the limit of 16 MiB")
		}
		for _, child := range node.Content {
			if err := visit(child); err != nil {
				return err
			}
		}
		if node.Anchor != "" {
			anchored[node] = size - before
		}
		if at, fault := faultIn(node); fault != "" {
			path, _ := pathTo(f.root, at.Line, at.Column)
			return f.errorAt(at.Line, path, fault)
		}
		retag(node)
		return nil
	}
	return visit(f.root)
}

func faultIn(node *yaml.Node) (at *yaml.Node, fault string) {
	switch {
	case strings.ContainsRune(node.Value, utf8.RuneError):
		return node, textfile.ErrNotUTF8.Error()
	case node.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(node.ShortTag(), "!!"):
		return node, "a value that begins with ! must be quoted"
	}
	keys := map[string]bool{}
	for i, child := range node.Content {
		isKey, text := node.Kind == yaml.MappingNode && i%2 == 0, cmp.Or(child.Alias, child).Value
		switch {
		case node.Kind == yaml.SequenceNode && child.ShortTag() == nullTag:
			// The decoder would drop it, and an empty list can mean "all".
			return child, "an item of the list is empty"
		case isKey && (child.ShortTag() == "!!map" || child.ShortTag() == "!!seq"):
			return node, "a key must be text: is this a template that has not been filled in?"
		case isKey && strings.Contains(child.Value, ":") && node.Content[i+1].ShortTag() == nullTag:
			return child, "a colon needs a space after it"
		case isKey && keys[text]:
			return child, "the key " + textfile.Quote(text) + " is given twice"
		case isKey:
			keys[text] = true
		}
	}
	return nil, ""
}

// retag lets the type of a field decide how its text is read. A text field always gets the
// text as it was written, whatever the tag.
func retag(node *yaml.Node) {
	switch {
	case node.Kind == yaml.MappingNode:
		for i := 0; i < len(node.Content); i += 2 {
			if key := node.Content[i]; key.Kind == yaml.ScalarNode && key.ShortTag() != mergeTag {
				key.Tag = textTag
			}
		}
	case node.Kind != yaml.ScalarNode:
	case octal.MatchString(node.Value):
		// 010 is 8 to some parsers and 10 to others, so it is no number here.
		node.Tag = textTag
	case numberOrBool.MatchString(node.Value):
		// Templates often quote every value.
		node.Tag, node.Style = "", 0
	}
}
