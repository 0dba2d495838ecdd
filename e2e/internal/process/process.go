// Package process runs programs for as long as a test lasts.
package process

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	// patience is generous, since many programs may share few cores.
	patience  = 3 * time.Minute
	tailLines = 30
)

// Process is a running program.
type Process struct {
	t       testing.TB
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
}

// Find returns the path of a program on PATH, or fails the test.
func Find(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		t.Fatalf("this test needs %s on PATH (see docs/e2e.md): %v", program, err)
	}
	return path
}

// Start runs a program with only the given environment and an empty home, so that
// it finds no real credentials, cluster or journal. It is killed when the test ends, and the end of its log is shown
// if the test failed.
func Start(t testing.TB, env []string, program string, args ...string) *Process {
	t.Helper()
	dir := t.ArtifactDir()
	log, err := os.CreateTemp(dir, filepath.Base(program)+"-*.log")
	require.NoError(t, err)
	defer log.Close() //nolint:errcheck // The program writes through its own copy.

	cmd := exec.Command(Find(t, program), args...)
	cmd.Env = append([]string{"HOME=" + t.TempDir()}, env...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, dieWithParent()
	require.NoError(t, cmd.Start())

	p := &Process{t: t, cmd: cmd, logPath: log.Name(), exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // The state is kept in cmd.
	}()
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			lines := strings.Split(p.Log(), "\n")
			t.Logf("the log of %s ends:\n%s", program, strings.Join(lines[max(0, len(lines)-tailLines):], "\n"))
		}
	})
	return p
}

// PID returns the process ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Kill ends the program without warning, and waits until it is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It may have ended already.
	<-p.exited
}

// Log returns what the program has written so far.
func (p *Process) Log() string {
	log, err := os.ReadFile(p.logPath)
	require.NoError(p.t, err)
	return string(log)
}

// Await polls until ready returns nil. It fails the test if the program ends first.
func (p *Process) Await(ready func() error) {
	p.t.Helper()
	timeout := time.After(patience)
	for err := ready(); err != nil; err = ready() {
		select {
		case <-p.exited:
			p.t.Fatalf("%s ended before it was ready: %v", p.cmd.Path, p.cmd.ProcessState)
		case <-timeout:
			p.t.Fatalf("%s is not ready after %v: %v", p.cmd.Path, patience, err)
		case <-time.After(200 * time.Millisecond):
		}
	}
}

var handedOut sync.Map

// FreeAddress returns a loopback host:port that is free, and never the same twice.
func FreeAddress(t testing.TB) string {
	t.Helper()
	for {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		require.NoError(t, err)
		address := listener.Addr().String()
		require.NoError(t, listener.Close())
		if _, used := handedOut.LoadOrStore(address, true); !used {
			return address
		}
	}
}
