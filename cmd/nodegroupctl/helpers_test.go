//go:build unix

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/internal/testenv"
)

// asCommand makes the test binary be the command, which spares a build.
const asCommand = "NODEGROUPKIT_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	os.Exit(m.Run())
}

// The exit codes of docs/nodegroupctl.md.
const (
	exitOK       = 0
	exitInvalid  = 2
	exitDenied   = 6
	exitTryAgain = 7
)

// killed is the code of a process that a signal ended.
const killed = -1

const workers = "workers"

// user has a home, and a configuration file for one simulated group.
type user struct {
	*faces.Server
	t          *testing.T
	home, file string
}

func newUser(t *testing.T, face sim.Face, size int) *user {
	cloud, err := faces.Listen(t.Context(), face, 0, sim.GroupSpec{Name: workers, Size: size, Min: min(size, 1), Max: 100})
	require.NoError(t, err)
	t.Cleanup(cloud.Close)
	u := &user{Server: cloud, t: t, home: t.TempDir()}
	u.file = filepath.Join(u.home, "clouds.yaml")
	require.NoError(t, os.WriteFile(u.file, []byte(faces.ConfigFile(cloud.Entry)), 0o600))
	return u
}

// process is a run of the command. It is killed when the test ends.
type process struct {
	*exec.Cmd
	t      *testing.T
	output bytes.Buffer
}

func (u *user) command(args ...string) *process {
	self, err := os.Executable()
	require.NoError(u.t, err)
	ctx, cancel := context.WithTimeout(u.t.Context(), 10*time.Minute)
	u.t.Cleanup(cancel)
	p := &process{Cmd: exec.CommandContext(ctx, self, append([]string{"--config", u.file}, args...)...), t: u.t}
	p.Env = append(testenv.Variables(u.home), asCommand+"=1", "GORACE=atexit_sleep_ms=0")
	p.Stdout, p.Stderr = &p.output, &p.output
	return p
}

func (p *process) start() *process {
	require.NoError(p.t, p.Start())
	return p
}

// wait starts the process if need be, and returns its exit code.
func (p *process) wait() int {
	if p.Process == nil {
		p.start()
	}
	_ = p.Wait() // The code tells.
	return p.ProcessState.ExitCode()
}

func (p *process) exits(code int, texts ...string) {
	p.t.Helper()
	require.Equal(p.t, code, p.wait(), "%s", &p.output)
	for _, text := range texts {
		require.Contains(p.t, p.output.String(), text)
	}
}

// entryFile returns the path of the journal's one entry.
func (u *user) entryFile() string {
	files, _ := filepath.Glob(filepath.Join(testenv.JournalDir(u.home), "[^.]*.json"))
	if !assert.Len(u.t, files, 1) {
		return ""
	}
	return files[0]
}

// requireRecords fails the test for each write that arrives while the journal has none pending.
func (u *user) requireRecords() {
	u.Inject(sim.Fault{Match: sim.Writes, Times: sim.Always, Before: func() {
		stored, err := os.ReadFile(u.entryFile())
		_, data, _ := bytes.Cut(stored, []byte("\n"))
		var entry struct{ IdleSince time.Time }
		if assert.NoError(u.t, err) && assert.NoError(u.t, json.Unmarshal(data, &entry)) {
			assert.True(u.t, entry.IdleSince.After(time.Now()), "a write went out unrecorded: %s", data)
		}
	}})
}
