// Package filejournal is a [nodegroup.Journal] in a folder, for the processes of one
// user on one machine. See docs/journal.md.
package filejournal

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/moby/sys/atomicwriter"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/internal/envelope"
)

const (
	entrySuffix = ".json"
	lockSuffix  = ".lock"

	privateDir  = 0o700
	privateFile = 0o600
)

// Journal keeps each entry in a file of its own.
type Journal struct {
	dir string
	// expired is when old entries were last looked for, in Unix seconds.
	expired atomic.Int64
}

// New returns the journal in a folder, which the first Save makes if need be.
func New(dir string) *Journal { return &Journal{dir: dir} }

func (j *Journal) path(key string) string {
	return filepath.Join(j.dir, envelope.Name(key)+entrySuffix)
}

// Load implements [nodegroup.Journal]. It takes no lock, since a file is only ever
// replaced whole.
func (j *Journal) Load(_ context.Context, key string) ([]byte, string, error) {
	var stored []byte
	err := retryOnWindows(func() (err error) {
		stored, err = os.ReadFile(j.path(key))
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, "", nil
	} else if err != nil {
		return nil, "", failure(err)
	}
	entry, err := envelope.Decode(stored)
	if err != nil {
		return nil, "", envelope.Unreadable(key, err, j.ResetHint(key))
	}
	return entry.Data, entry.Version, nil
}

// Save implements [nodegroup.Journal]. It waits for another Save of the same key,
// and fails with [nodegroup.ErrBusy] if ctx ends first.
func (j *Journal) Save(ctx context.Context, key string, data []byte, version string) (string, error) {
	if err := os.MkdirAll(j.dir, privateDir); err != nil {
		return "", failure(err)
	}
	j.expire(ctx)
	held, err := lock(ctx, j.path(key))
	if err != nil {
		return "", err
	}
	defer held.Close() //nolint:errcheck // The entry is saved or not, whatever becomes of the lock.

	if _, current, err := j.Load(ctx, key); err != nil {
		return "", err
	} else if current != version {
		return "", nodegroup.ErrConflict
	}
	entry := envelope.New(key, data)
	if err := retryOnWindows(func() error { return atomicwriter.WriteFile(j.path(key), entry.Encode(), privateFile) }); err != nil {
		return "", failure(err)
	}
	j.syncDir()
	return entry.Version, nil
}

// ResetHint tells a person how to delete the entry.
func (j *Journal) ResetHint(key string) string { return "delete the file " + j.path(key) }

// syncDir makes a rename outlast a power cut. Not every system can sync a folder.
func (j *Journal) syncDir() {
	if dir, err := os.Open(j.dir); err == nil {
		_, _ = dir.Sync(), dir.Close()
	}
}

// retryOnWindows repeats an operation for up to half a second, because Windows cannot
// replace a file while another process reads it, nor open one that is being replaced.
func retryOnWindows(operation func() error) error {
	for attempt := 1; ; attempt++ {
		err := operation()
		if runtime.GOOS != "windows" || err == nil || errors.Is(err, fs.ErrNotExist) || attempt == 50 {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func failure(cause error) error {
	kind := nodegroup.ErrUnavailable
	if errors.Is(cause, fs.ErrPermission) || errors.Is(cause, syscall.EROFS) {
		kind = nodegroup.ErrDenied
	}
	return &nodegroup.Error{Kind: kind, Err: cause}
}
