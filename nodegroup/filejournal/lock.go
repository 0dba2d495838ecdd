package filejournal

import (
	"context"
	"os"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// lockPoll is about as long as a Save holds the lock.
const lockPoll = 2 * time.Millisecond

// lock takes the lock of an entry's file. The system releases it if the process dies.
func lock(ctx context.Context, entryPath string) (*flock.Flock, error) {
	path := strings.TrimSuffix(entryPath, entrySuffix) + lockSuffix
	for {
		held := flock.New(path, flock.SetPermissions(privateFile))
		if _, err := held.TryLockContext(ctx, lockPoll); err != nil && ctx.Err() != nil {
			return nil, &nodegroup.Error{Kind: nodegroup.ErrBusy, Message: "gave up waiting for the lock " + path, Err: err}
		} else if err != nil {
			return nil, failure(err)
		}
		// The lock's file is deleted with an expired entry. A lock on a deleted file
		// keeps nobody out, so it is taken again.
		locked, err := held.Stat()
		if err != nil {
			_ = held.Close()
			return nil, failure(err)
		}
		if current, err := os.Stat(path); err == nil && os.SameFile(locked, current) {
			return held, nil
		}
		_ = held.Close()
	}
}
