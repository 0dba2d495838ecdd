package filejournal

import (
	"bytes"
	"context"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/journaltest"
	"github.com/nodegroupkit/nodegroupkit/internal/testenv"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/internal/ledger"
)

const key, other = "scaleway/a", "scaleway/b"

var empty = []byte("{}")

func TestFilesArePrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no such modes")
	}
	top := filepath.Join(t.TempDir(), "state")
	journaltest.Save(t, New(filepath.Join(top, "journal")), key, empty)
	var modes []string
	require.NoError(t, filepath.Walk(top, func(_ string, info fs.FileInfo, err error) error {
		modes = append(modes, info.Mode().String())
		return err
	}))
	assert.Equal(t, []string{"drwx------", "drwx------", "-rw-------", "-rw-------"}, modes)
}

func TestAFileThatCannotBeReadIsKeptAndSaysHowToReset(t *testing.T) {
	j := New(t.TempDir())
	version := journaltest.Save(t, j, key, []byte(`{"a":1}`))
	whole, err := os.ReadFile(j.path(key))
	require.NoError(t, err)
	damaged := map[string]string{strings.Replace(string(whole), `"format":1`, `"format":2`, 1): "later release"}
	for n := range whole {
		damaged[string(whole[:n])] = "cut short"
	}
	for content, why := range damaged {
		require.NoError(t, os.WriteFile(j.path(key), []byte(content), privateFile))
		_, _, loadErr := j.Load(t.Context(), key)
		_, saveErr := j.Save(t.Context(), key, empty, version)
		for _, err := range []error{loadErr, saveErr} {
			require.ErrorIs(t, err, nodegroup.ErrInvalid, content)
			require.ErrorContains(t, err, why)
			require.ErrorContains(t, err, "delete the file "+j.path(key))
		}
	}
	journaltest.Save(t, j, other, empty)
	require.NoError(t, os.Remove(j.path(key)))
	journaltest.Save(t, j, key, empty)
}

func TestAFrozenWriterHoldsUpOnlySavesOfItsKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := New(t.TempDir())
		version := journaltest.Save(t, j, key, empty)
		held, err := lock(t.Context(), j.path(key))
		require.NoError(t, err)

		journaltest.Save(t, j, other, empty)
		_, loaded := journaltest.Load(t, j, key)
		require.Equal(t, version, loaded)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err = j.Save(ctx, key, empty, version)
		require.ErrorIs(t, err, nodegroup.ErrBusy)
		require.ErrorIs(t, err, context.DeadlineExceeded)

		time.AfterFunc(time.Second, func() { _ = held.Close() })
		journaltest.Save(t, j, key, empty)
	})
}

func TestKindsOfFailure(t *testing.T) {
	for cause, kind := range map[error]error{
		fs.ErrPermission: nodegroup.ErrDenied, syscall.EROFS: nodegroup.ErrDenied, syscall.ENOSPC: nodegroup.ErrUnavailable,
	} {
		require.ErrorIs(t, failure(&fs.PathError{Op: "open", Path: "a", Err: cause}), kind)
	}
	notAFolder := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(notAFolder, nil, privateFile))
	_, err := New(notAFolder).Save(t.Context(), key, empty, "")
	require.ErrorIs(t, err, nodegroup.ErrUnavailable)
}

func TestEntriesGoAfterThirtyIdleDays(t *testing.T) {
	j, old := New(t.TempDir()), time.Now().Add(-ledger.MaxIdle-time.Hour)
	age := func(path string) { require.NoError(t, os.Chtimes(path, old, old)) }
	kept := map[string][]byte{
		"a/recent":  journaltest.Entry(old.Add(2*time.Hour), 0, 0),
		"a/pending": journaltest.Entry(time.Now().Add(time.Minute), 0, 1),
		"a/later":   []byte(`{"version":1000}`),
	}
	for key, data := range kept {
		journaltest.Save(t, j, key, data)
		age(j.path(key))
	}
	journaltest.Save(t, j, "a/idle", journaltest.Entry(old, 0, 0))
	age(j.path("a/idle"))
	for _, name := range []string{draftPrefix + "a_idle.json123", "notes.json"} {
		require.NoError(t, os.WriteFile(filepath.Join(j.dir, name), empty, privateFile))
		age(filepath.Join(j.dir, name))
	}

	journaltest.Save(t, New(j.dir), key, empty)
	for key, want := range kept {
		data, _ := journaltest.Load(t, j, key)
		assert.Equal(t, string(want), data)
	}
	assert.FileExists(t, filepath.Join(j.dir, "notes.json"))
	left, err := filepath.Glob(filepath.Join(j.dir, "*a_idle*"))
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestDefaultIsInTheStateFolder(t *testing.T) {
	dir := testenv.Isolate(t)
	var log bytes.Buffer
	j := Default(slog.New(slog.NewTextHandler(&log, nil)))
	require.NoDirExists(t, dir)
	journaltest.Save(t, j, key, empty)
	assert.FileExists(t, New(dir).path(key))

	if runtime.GOOS == "linux" {
		t.Setenv("XDG_STATE_HOME", "relative")
		journaltest.Save(t, Default(slog.New(slog.NewTextHandler(&log, nil))), key, empty)
		assert.FileExists(t, New(filepath.Join(os.Getenv("HOME"), ".local", "state", "nodegroupkit", "journal")).path(key))
	}
	assert.Empty(t, log.String())
}

func TestDefaultIsInMemoryIfThereIsNoFolderToWrite(t *testing.T) {
	testenv.Isolate(t)
	require.NoError(t, os.WriteFile(os.Getenv("XDG_STATE_HOME"), nil, privateFile))
	var log bytes.Buffer
	version := journaltest.Save(t, Default(slog.New(slog.NewTextHandler(&log, nil))), key, empty)
	assert.Equal(t, 1, strings.Count(log.String(), "the journal is in memory"))
	_, loaded := journaltest.Load(t, Default(slog.New(slog.DiscardHandler)), key)
	assert.Equal(t, version, loaded)
}
