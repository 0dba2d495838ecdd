package filejournal

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// inMemory is shared, so that at least the clients of this process see each other's writes.
var inMemory nodegroup.MemoryJournal

// Default returns the journal in the user's state folder, which it makes when it is
// first used. If it cannot, the journal is in memory, and log gets a warning.
//
// A folder that exists is used even if it cannot be written, since it may hold
// another process's pending write. Then every Save fails.
func Default(log *slog.Logger) nodegroup.Journal {
	return lazy(sync.OnceValue(func() nodegroup.Journal {
		state, err := stateDir()
		dir := filepath.Join(state, "nodegroupkit", "journal")
		if err == nil {
			err = os.MkdirAll(dir, privateDir)
		}
		// A full disk passes, and the next process would then use the files.
		if err == nil || errors.Is(err, syscall.ENOSPC) {
			return New(dir)
		}
		log.Warn("the journal is in memory, where other processes cannot see it: set XDG_STATE_HOME to a folder that can be written", "error", err)
		return &inMemory
	}))
}

func stateDir() (string, error) {
	// The XDG specification has a relative path ignored.
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return dir, nil
	}
	switch runtime.GOOS {
	case "windows":
		return os.UserCacheDir() // %LocalAppData%
	case "darwin":
		return os.UserConfigDir() // ~/Library/Application Support
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state"), err
}

// lazy leaves no trace if another journal is used in its place.
type lazy func() nodegroup.Journal

func (l lazy) Load(ctx context.Context, key string) ([]byte, string, error) {
	return l().Load(ctx, key)
}

func (l lazy) Save(ctx context.Context, key string, data []byte, version string) (string, error) {
	return l().Save(ctx, key, data, version)
}

func (l lazy) ResetHint(key string) string {
	if files, ok := l().(*Journal); ok {
		return files.ResetHint(key)
	}
	return "restart the process"
}
