//go:build unix

package main

import (
	"fmt"
	"log/slog"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/nodegroupkit/nodegroupkit/internal/journaltest"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/internal/testenv"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube/journal"
)

var grow = []string{"resize", workers, "--by", "1"}

// afterAWrite returns a user whose journal has an entry.
func afterAWrite(t *testing.T) *user {
	u := newUser(t, faces.Faster(scalewaysim.Face, 100), 2)
	u.requireRecords()
	u.command(grow...).exits(exitOK)
	u.ClearLog()
	return u
}

// canOnlyRead checks that neither kind of write is sent, and that reads go on.
func (u *user) canOnlyRead(command func(...string) *process, code int, texts ...string) {
	u.t.Helper()
	writes := []*process{command(grow...).start(), command("delete", workers, u.Truth(workers).Machines[0].ID, "--yes").start()}
	command("nodes").exits(exitOK, "running")
	for _, p := range writes {
		p.exits(code, texts...)
	}
	assert.Empty(u.t, u.Requests(sim.Writes))
}

func TestAJournalThatIsMissingIsMadeAgain(t *testing.T) {
	t.Parallel()
	u := afterAWrite(t)
	require.NoError(t, os.RemoveAll(testenv.JournalDir(u.home)))
	u.command(grow...).exits(exitOK, "from 3 to 4")
}

func TestAnEntryThatCannotBeUnderstoodStopsWritesUntilItIsReset(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		damage func(string) string
		says   string
	}{
		"empty":         {func(string) string { return "" }, "cut short"},
		"cut short":     {func(s string) string { return s[:len(s)-10] }, "cut short"},
		"a later file":  {strings.NewReplacer(`"format":1`, `"format":2`).Replace, "later release"},
		"a later entry": {strings.NewReplacer(`"version":1`, `"version":2`).Replace, "later release"},
	} {
		t.Run(name, func(t *testing.T) {
			u := afterAWrite(t)
			file := u.entryFile()
			stored, err := os.ReadFile(file)
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(file, []byte(c.damage(string(stored))), 0o600))
			u.canOnlyRead(u.command, exitInvalid, c.says, "delete the file "+file)

			require.NoError(t, os.Remove(file))
			u.command(grow...).exits(exitOK, "from 3 to 4")
		})
	}
}

func TestAFullDiskStopsWrites(t *testing.T) {
	t.Parallel()
	u := afterAWrite(t)
	shell, err := exec.LookPath("sh")
	require.NoError(t, err)
	u.canOnlyRead(func(args ...string) *process {
		// No file can grow, as on a full disk.
		p := u.command(args...)
		p.Path, p.Args = shell, append([]string{"sh", "-c", `ulimit -f 0 && exec "$@"`, "sh"}, p.Args...)
		return p
	}, exitTryAgain, "nothing is sent", "file too large")
	u.command(grow...).exits(exitOK, "from 3 to 4")
}

func TestAReadOnlyFolderStopsWrites(t *testing.T) {
	u := newUser(t, scalewaysim.Face, 2)
	dir := testenv.JournalDir(u.home)
	require.NoError(t, os.MkdirAll(dir, 0o755))
	require.NoError(t, os.Chmod(dir, 0o555))
	command := u.command
	if os.Geteuid() == 0 {
		command = u.withoutRoot()
	}
	u.canOnlyRead(command, exitDenied, "nothing is sent", "permission denied")
}

// withoutRoot runs commands as nobody, since root may write to any folder.
func (u *user) withoutRoot() func(...string) *process {
	const nobody = 65534
	program, err := os.ReadFile(u.command().Path)
	require.NoError(u.t, err)
	copied := filepath.Join(u.home, "nodegroupctl")
	require.NoError(u.t, os.WriteFile(copied, program, 0o755))
	for _, path := range []string{filepath.Dir(u.home), u.home, u.file} {
		require.NoError(u.t, os.Chmod(path, 0o755))
	}
	return func(args ...string) *process {
		p := u.command(args...)
		p.Path, p.SysProcAttr = copied, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		return p
	}
}

func TestWithNoStateFolderTheJournalIsInMemory(t *testing.T) {
	t.Parallel()
	u := newUser(t, scalewaysim.Face, 2)
	p := u.command(grow...)
	p.Env = append(p.Env, "HOME=", "XDG_STATE_HOME=")
	p.exits(exitOK, "warning: the journal is in memory", "from 2 to 3")
}

// withCluster returns a user whose kubeconfig, in the home folder, has the group's cluster.
func withCluster(t *testing.T) (*user, *journaltest.APIServer, func(...string) *process) {
	u, cluster := newUser(t, faces.Faster(scalewaysim.Face, 100), 2), journaltest.NewAPIServer(t)
	cluster.AddNode("node", scalewaysim.ProviderID(u.Truth(workers).Machines[1]))
	require.NoError(t, os.Mkdir(filepath.Join(u.home, ".kube"), 0o700))
	require.NoError(t, os.Rename(cluster.Kubeconfig(t), filepath.Join(u.home, ".kube", "config")))
	require.NoError(t, os.WriteFile(u.file, []byte(strings.Replace(faces.ConfigFile(u.Entry), "ignoreEnvironment: true\n", "", 1)), 0o600))
	return u, cluster, func(args ...string) *process {
		p := u.command(args...)
		p.Env = append(p.Env, "KUBECONFIG=")
		return p
	}
}

func TestTheGroupsClusterKeepsTheJournalUnlessItIsRuledOut(t *testing.T) {
	t.Parallel()
	u, cluster, command := withCluster(t)
	command(grow...).exits(exitOK)
	assert.Len(t, cluster.Data(), 1)
	files, _ := os.ReadDir(testenv.JournalDir(u.home))
	assert.Empty(t, files)

	before := cluster.Requests()
	command(append(grow, "--no-cluster")...).exits(exitOK)
	require.NoError(t, os.WriteFile(u.file, []byte(faces.ConfigFile(u.Entry)), 0o600))
	command(grow...).exits(exitOK)
	assert.Equal(t, before, cluster.Requests())
	assert.FileExists(t, u.entryFile())

	command("groups", "--context", "test").exits(exitOK)
	// A save follows if the first machine has booted by now.
	assert.Contains(t, cluster.Requests()[len(before):], "GET "+journaltest.ConfigMapPath, "a flag beats ignoreEnvironment")
	command("groups", "--context", "tset").exits(exitInvalid, "tset")
}

func TestAClusterThatDeniesItsJournalStopsWrites(t *testing.T) {
	t.Parallel()
	for _, method := range []string{"GET ", "PATCH "} {
		u, cluster, command := withCluster(t)
		cluster.Forbid(method + journaltest.ConfigMapPath)
		u.canOnlyRead(command, exitDenied, "forbidden", "--no-cluster")
	}
}

func TestAFullConfigMapStopsWrites(t *testing.T) {
	t.Parallel()
	u, cluster, command := withCluster(t)
	others, err := journal.New(&rest.Config{Host: cluster.URL})
	require.NoError(t, err)
	for i, size := 0, 1<<19; size > 0; i++ {
		if _, err := others.Save(t.Context(), fmt.Sprint("a/", i), journaltest.Entry(time.Now().Add(time.Hour), 0, size), ""); err != nil {
			size /= 8
		}
	}
	u.canOnlyRead(command, exitTryAgain, "is full")
}

func TestAClusterThatCannotBeReachedStopsWrites(t *testing.T) {
	t.Parallel()
	t.Run("silent", func(t *testing.T) {
		t.Parallel()
		u, cluster, command := withCluster(t)
		cluster.Silence()
		read := command("groups").start()
		u.canOnlyRead(command, exitTryAgain, cluster.URL, "--no-cluster")
		read.exits(exitOK, "warning: going on without the cluster's journal", workers)
	})
	t.Run("not trusted", func(t *testing.T) {
		t.Parallel()
		u, stranger := newUser(t, scalewaysim.Face, 2), httptest.NewUnstartedServer(nil)
		stranger.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
		stranger.StartTLS()
		defer stranger.Close()
		kubeconfig := (&journaltest.APIServer{URL: stranger.URL}).Kubeconfig(t)
		u.canOnlyRead(func(args ...string) *process { return u.command(append(args, "--kubeconfig", kubeconfig)...) }, exitTryAgain, "certificate", "--no-cluster")
	})
}

func TestANewSimulatorInheritsNothingFromTheLast(t *testing.T) {
	t.Parallel()
	u := &user{t: t, home: t.TempDir()}
	for run := range 2 {
		u.file = filepath.Join(u.home, fmt.Sprint(run, ".yaml"))
		file, err := os.Create(u.file)
		require.NoError(t, err)
		simulator := u.command("simulate", "--group", "workers:1")
		simulator.Stdout = file
		simulator.start()
		require.NoError(t, file.Close())
		require.Eventually(t, func() bool { printed, _ := os.ReadFile(u.file); return len(printed) > 0 }, time.Minute, 10*time.Millisecond)
		for _, kind := range faces.Names() {
			u.command("resize", kind+"/workers", "--by", "1").exits(exitOK, "from 1 to 2")
		}
		require.NoError(t, simulator.Process.Signal(os.Interrupt))
		simulator.exits(exitOK)
	}
	entries, err := filepath.Glob(filepath.Join(testenv.JournalDir(u.home), "*.json"))
	require.NoError(t, err)
	assert.Len(t, entries, 2*len(faces.Names()))
}
