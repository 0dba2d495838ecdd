package process

import (
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Root returns the directory of the repository.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// builder returns a function that builds a program of the repository, once, and returns its path.
func builder(name, dir string) func(testing.TB) string {
	path := filepath.Join(Root(), "bin", "e2e", name)
	build := sync.OnceValues(func() ([]byte, error) {
		return exec.Command("go", "build", "-C", filepath.Join(Root(), dir), "-o", path, ".").CombinedOutput()
	})
	return func(t testing.TB) string {
		t.Helper()
		output, err := build()
		require.NoError(t, err, "building %s:\n%s", name, output)
		return path
	}
}

// Each of these builds its program, once, and returns its path.
var (
	Nodegroupctl      = builder("nodegroupctl", "cmd/nodegroupctl")
	ExampleController = builder("controller", "examples/controller")
)
