package filejournal

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup/internal/envelope"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/internal/ledger"
)

const (
	expireEvery = 24 * time.Hour
	// expireTimeout keeps the search from holding up the Save that does it.
	expireTimeout = 100 * time.Millisecond
	// draftPrefix begins the name of a file that atomicwriter has not finished.
	draftPrefix = ".tmp-"
)

// expire deletes the entries that have been idle for [ledger.MaxIdle], and the drafts
// of writers that were killed. What it cannot delete is left for the next time.
func (j *Journal) expire(ctx context.Context) {
	last := j.expired.Load()
	if time.Since(time.Unix(last, 0)) < expireEvery || !j.expired.CompareAndSwap(last, time.Now().Unix()) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, expireTimeout)
	defer cancel()
	files, _ := os.ReadDir(j.dir)
	for _, file := range files {
		path := filepath.Join(j.dir, file.Name())
		switch info, err := file.Info(); {
		case ctx.Err() != nil:
			return
		case err != nil || time.Since(info.ModTime()) <= ledger.MaxIdle:
		case strings.HasPrefix(file.Name(), draftPrefix) && strings.Contains(file.Name(), entrySuffix):
			_ = os.Remove(path)
		case strings.HasSuffix(path, entrySuffix) && hasExpired(path):
			removeExpired(ctx, path)
		}
	}
}

func removeExpired(ctx context.Context, path string) {
	held, err := lock(ctx, path)
	if err != nil {
		return
	}
	defer held.Close() //nolint:errcheck // Nothing was written through it.
	// Another process may have saved it since it was read.
	if hasExpired(path) && os.Remove(path) == nil {
		_ = os.Remove(held.Path())
	}
}

func hasExpired(path string) bool {
	stored, err := os.ReadFile(path)
	if err != nil {
		return false
	}
	entry, err := envelope.Decode(stored)
	since, known := ledger.IdleSince(entry.Data)
	return err == nil && known && time.Since(since) > ledger.MaxIdle
}
