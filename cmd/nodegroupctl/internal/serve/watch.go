package serve

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/nodegroupkit/nodegroupkit/config"
	"github.com/nodegroupkit/nodegroupkit/internal/textfile"
)

// lookEvery is how often the file is read. Its content is compared, since a ConfigMap's update
// or an editor's rename replaces the file that a notification would be about.
const lookEvery = time.Second

// pathOf returns the configuration's file, or "" if it is all in the environment.
func pathOf(source config.Source) string { return cmp.Or(source.File, source.CloudConfig) }

// checkRereadable refuses a pipe, which would be empty or block the second time.
func checkRereadable(path string) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file, and cannot be read again", path)
	}
	return nil
}

// contentOf returns "" for a file that cannot be read. A reload says why.
func contentOf(path string) string {
	if path == "" || checkRereadable(path) != nil {
		return ""
	}
	content, _ := textfile.Read(path)
	return string(content)
}

// watch reloads at each hangup, and when the file no longer has the content that was loaded.
func (r *reloader) watch(ctx context.Context, loaded string, hangups <-chan os.Signal) {
	defer func() { r.stop() }()
	path, last := pathOf(r.source), loaded
	ticker := time.NewTicker(lookEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-hangups:
			loaded = contentOf(path)
			r.reload(ctx, true)
		case <-ticker.C:
			// Half of a file can be valid and lack a cloud, so the content must have come to rest.
			content := contentOf(path)
			if content != loaded && content == last {
				loaded = content
				r.reload(ctx, false)
			}
			last = content
		}
	}
}
