package process

import (
	"fmt"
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

var build = sync.OnceValues(func() (string, error) {
	path := filepath.Join(Root(), "bin", "e2e", "nodegroupctl")
	if output, err := exec.Command("go", "build", "-C", Root(), "-o", path, "./cmd/nodegroupctl").CombinedOutput(); err != nil {
		return "", fmt.Errorf("building nodegroupctl: %w\n%s", err, output)
	}
	return path, nil
})

// Nodegroupctl builds the command, once, and returns its path.
func Nodegroupctl(t testing.TB) string {
	t.Helper()
	path, err := build()
	require.NoError(t, err)
	return path
}
