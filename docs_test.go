package nodegroupkit

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func manual(t *testing.T) map[string]string {
	t.Helper()
	top, _ := filepath.Glob("*.md")
	docs, _ := filepath.Glob("docs/*.md")
	pages := map[string]string{}
	for _, path := range append(top, docs...) {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		pages[path] = string(content)
	}
	require.NotEmpty(t, pages)
	return pages
}

// Each Go block in the manual is a whole file, so that it can be compiled.
func TestGoInTheManualCompiles(t *testing.T) {
	block := regexp.MustCompile("(?s)```go\n(.*?)```")
	byModule := map[string][]string{}
	for path, content := range manual(t) {
		for i, match := range block.FindAllStringSubmatch(content, -1) {
			file := filepath.Join(t.TempDir(), fmt.Sprintf("%s-%d.go", strings.TrimSuffix(filepath.Base(path), ".md"), i+1))
			require.NoError(t, os.WriteFile(file, []byte(match[1]), 0o600))
			dir := "."
			if strings.Contains(match[1], module+"autoscaler/provider") {
				dir = "autoscaler/provider"
			}
			byModule[dir] = append(byModule[dir], file)
		}
	}
	require.NotEmpty(t, byModule)
	for dir, files := range byModule {
		if _, err := os.Stat(dir); err != nil {
			continue // A module's zip leaves out the modules inside it.
		}
		for _, file := range files {
			// Listing with -export compiles without linking.
			compile := exec.Command("go", "list", "-export", file)
			compile.Dir = dir
			out, err := compile.CombinedOutput()
			assert.NoError(t, err, "%s", out)
		}
	}
}

func TestLinksInTheManualLeadSomewhere(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^)#:]+)(#[^)]*)?\)`)
	code := regexp.MustCompile("(?s)```.*?```")
	for path, content := range manual(t) {
		for _, match := range link.FindAllStringSubmatch(code.ReplaceAllString(content, ""), -1) {
			_, err := os.Stat(filepath.Join(filepath.Dir(path), match[1]))
			assert.NoError(t, err, path)
		}
	}
}
