// Package yamlfile decodes a YAML file that a person has written into structs. Its errors
// name the file, line and key, and never quote a value, which may be a secret.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v4"

	"github.com/nodegroupkit/nodegroupkit/internal/textfile"
)

// Place is a value in a file, or where one would be.
type Place struct {
	file *file
	// keys lead to it from the top. An item of a list has its number for a key.
	keys []string
}

// Later is the type of a field that is decoded afterwards, through its own [Place].
type Later = yaml.Node

type file struct {
	name string
	root *yaml.Node
}

// Parse returns the top of the file's one document. The name is for errors, and may be empty.
func Parse(name string, content []byte) (Place, error) {
	f := &file{name: name, root: &yaml.Node{}}
	// Another encoding does no harm in a comment. Elsewhere, check finds what is put in its place.
	loader, err := yaml.NewLoader(bytes.NewReader(bytes.ToValidUTF8(content, []byte("\uFFFD"))))
	for err == nil {
		var document yaml.Node
		switch err = loader.Load(&document); {
		case err != nil || document.Content[0].ShortTag() == nullTag:
		case !f.root.IsZero():
			return Place{}, f.errorAt(document.Content[0].Line, "", "a second YAML document begins here: put all settings in one")
		default:
			f.root = document.Content[0]
		}
	}
	if !errors.Is(err, io.EOF) {
		return Place{}, errors.Join(f.explain(err), f.findUnseen(content))
	}
	return Place{file: f}, f.check()
}

// Read is [Parse] for the file at a path.
func Read(path string) (Place, error) {
	content, err := textfile.Read(path)
	if err != nil {
		return Place{}, err
	}
	return Parse(path, content)
}

// checked turns off the library's search for repeated keys, which compares each key with every
// other. Parse has made it already.
var checked = yaml.WithUniqueKeys(false)

// In returns the place under these keys.
func (p Place) In(keys ...string) Place { return Place{p.file, slices.Concat(p.keys, keys)} }

// Decode reads the value over what into holds already. An unknown or repeated key is an error.
func Decode[T any](p Place, into *T) error {
	node, missing := p.find()
	if len(missing) > 0 || node.IsZero() {
		return nil
	}
	return p.file.explain(node.Load(into, yaml.WithKnownFields(), checked))
}

// Errorf returns an error that begins with the file, the line and the keys. For a key that the
// file lacks, those are of what should hold it.
func (p Place) Errorf(format string, args ...any) error {
	node, _ := p.find()
	path, line := pathTo(p.file.root, node.Line, node.Column)
	return p.file.errorAt(line, path, fmt.Sprintf(format, args...))
}

// find follows the keys as far as they lead, through aliases and merges.
func (p Place) find() (node *yaml.Node, missing []string) {
	node = p.file.root
	for i, key := range p.keys {
		var byKey map[string]yaml.Node
		var list []yaml.Node
		if n, err := strconv.Atoi(key); err == nil && node.Load(&list) == nil && 0 <= n && n < len(list) {
			node = &list[n]
			continue
		}
		_ = node.Load(&byKey, checked) // Decode reports what is wrong with it.
		child, found := byKey[key]
		if !found {
			return node, p.keys[i:]
		}
		node = &child
	}
	return node, nil
}
