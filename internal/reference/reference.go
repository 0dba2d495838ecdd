// Package reference finds the recordings, specs and sample files that tests read.
// They are other people's work and are kept outside this repository, in the folder
// that NODEGROUPKIT_REFERENCE names.
package reference

import (
	"os"
	"path/filepath"
	"testing"
)

// Path returns the path of a cloud's data file, or skips the test if there is no folder.
func Path(tb testing.TB, cloud, name string) string {
	tb.Helper()
	root := os.Getenv("NODEGROUPKIT_REFERENCE")
	if root == "" {
		tb.Skip("NODEGROUPKIT_REFERENCE is not set")
	}
	return filepath.Join(root, cloud, "data", name)
}

// Read returns the content of the file at [Path].
func Read(tb testing.TB, cloud, name string) []byte {
	tb.Helper()
	content, err := os.ReadFile(Path(tb, cloud, name))
	if err != nil {
		tb.Fatal(err)
	}
	return content
}
