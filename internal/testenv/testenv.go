// Package testenv keeps tests away from the user's journal and cluster.
package testenv

import (
	"path/filepath"
	"strings"
	"testing"
)

// Variables returns the environment of a user whose home is dir, and who has no cluster.
func Variables(dir string) []string {
	return []string{
		"HOME=" + dir, "XDG_STATE_HOME=" + filepath.Join(dir, "state"),
		"KUBECONFIG=" + filepath.Join(dir, "kubeconfig"), "KUBERNETES_SERVICE_HOST=", "NODEGROUPKIT_CONFIG=",
	}
}

// Isolate gives this process an empty home until the test ends, and returns the
// folder that the journal's files go in. The test cannot be a parallel one.
func Isolate(tb testing.TB) (journalDir string) {
	tb.Helper()
	home := tb.TempDir()
	for _, variable := range Variables(home) {
		name, value, _ := strings.Cut(variable, "=")
		tb.Setenv(name, value)
	}
	return JournalDir(home)
}

// JournalDir returns the folder of the journal's files under [Variables].
func JournalDir(home string) string { return filepath.Join(home, "state", "nodegroupkit", "journal") }
