// Package envelope is the form in which files and the ConfigMap store a journal's
// entry: a line of JSON with its key, version and size, and then the entry as it is.
package envelope

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// format is the only form of the first line so far.
const format = 1

// Envelope is one entry. The zero value stands for a key that has none.
type Envelope struct {
	Key, Version string
	Data         []byte
}

type header struct {
	Format  int    `json:"format"`
	Key     string `json:"key"`
	Version string `json:"version"`
	Size    int    `json:"size"`
}

// New gives the entry a new version. It is random, since a counter would start
// again when the entry is deleted.
func New(key string, data []byte) Envelope { return Envelope{key, rand.Text(), data} }

// Encode returns what is stored.
func (e Envelope) Encode() []byte {
	line, _ := json.Marshal(header{format, e.Key, e.Version, len(e.Data)}) // Strings and numbers always encode.
	return append(append(line, '\n'), e.Data...)
}

// Decode reads what Encode wrote. The result shares its memory.
func Decode(stored []byte) (Envelope, error) {
	line, data, whole := bytes.Cut(stored, []byte("\n"))
	var h header
	switch err := json.Unmarshal(line, &h); {
	case h.Format > format:
		return Envelope{}, fmt.Errorf("a later release wrote it, in format %d", h.Format)
	case err != nil || !whole || h.Format != format || h.Version == "" || h.Size != len(data):
		return Envelope{}, errors.New("it is cut short or damaged")
	}
	return Envelope{h.Key, h.Version, data}, nil
}

// Unreadable returns the error for an entry that Decode refuses.
func Unreadable(key string, cause error, resetHint string) error {
	return nodegroup.Errorf(nodegroup.ErrInvalid, "entry %q: %v. Once nothing has written to the group for 10 minutes, reset it: %s", key, cause, resetHint)
}

// maxReadable keeps a name well within the limits of file systems and ConfigMaps.
const maxReadable = 100

var unsafeInName = regexp.MustCompile(`[^a-zA-Z0-9-]+`)

// Name returns a name for the key that suits a file and a key of a ConfigMap. The
// first part is for people. The hash tells apart keys that look alike in that part,
// also on a file system that ignores case.
func Name(key string) string {
	readable, hash := unsafeInName.ReplaceAllString(key, "_"), sha256.Sum256([]byte(key))
	return fmt.Sprintf("%.*s-%x", maxReadable, readable, hash[:8])
}
