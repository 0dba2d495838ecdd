package yamlfile

import (
	"crypto/sha256"
	"fmt"

	"go.yaml.in/yaml/v4"
)

// Digest changes with the value, also through an alias, but not with its comments or position.
// It is "" for a key that the file lacks.
func (p Place) Digest() string {
	node, missing := p.find()
	if len(missing) > 0 {
		return ""
	}
	return digest(node, map[*yaml.Node]string{})
}

func digest(node *yaml.Node, done map[*yaml.Node]string) string {
	if node.Alias != nil {
		node = node.Alias
	}
	if known, seen := done[node]; seen {
		return known
	}
	// An anchor may hold its own alias.
	done[node] = ""
	text := fmt.Appendf(nil, "%s %q", node.ShortTag(), node.Value)
	for _, child := range node.Content {
		text = append(text, digest(child, done)...)
	}
	done[node] = fmt.Sprintf("%x", sha256.Sum256(text))
	return done[node]
}
