//go:build unix

package main

import (
	"flag"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
)

var thorough = flag.Bool("thorough", false, "run the twenty commands on every kind of group, with more deletes, which takes minutes")

// member is one of many commands at once. It reaches the cloud through a door of its
// own, where it can be struck at a chosen request.
type member struct {
	*process
	// deletes is the machine that it names. Without one it adds a node.
	deletes *sim.Machine
	running atomic.Pointer[os.Process]
}

// signal does nothing to a command that has ended.
func (m *member) signal(signal syscall.Signal) {
	if process := m.running.Load(); process != nil {
		_ = process.Signal(signal)
	}
}

func (m *member) freeze(d time.Duration) {
	m.signal(syscall.SIGSTOP)
	time.AfterFunc(d, func() { m.signal(syscall.SIGCONT) })
}

func TestTwentyCommandsAtOnce(t *testing.T) {
	t.Parallel()
	// A delete among grows makes the next write wait out the cloud's lag.
	kinds, deleters := faces.All()[:1], 1
	if *thorough {
		kinds, deleters = faces.All(), 3
	}
	for _, face := range kinds {
		for name, kills := range map[string]bool{"frozen": false, "frozen and killed": true} {
			t.Run(face.Name+"/"+name, func(t *testing.T) {
				t.Parallel()
				fast := faces.Faster(face, 100)
				u := newUser(t, fast, 8)
				u.SetLatency(10 * time.Millisecond)
				u.requireRecords()
				before, crowd := u.Truth(workers).Live(), make([]*member, 20)
				for i := range crowd {
					crowd[i] = &member{}
					args := grow
					if i < deleters {
						crowd[i].deletes, args = &before[i], []string{"delete", workers, faces.ProviderID(face, before[i]), "--yes"}
					}
					crowd[i].process = u.command(append(slices.Clone(args), "--config", u.door(fast, crowd[i], kills && i%4 == 3))...)
				}
				for _, m := range crowd {
					m.running.Store(m.start().Process)
				}
				// These also land between requests, such as while the journal is locked.
				for i := range 20 {
					time.Sleep(rand.N(150 * time.Millisecond))
					if m := crowd[rand.IntN(len(crowd))]; kills && i%5 == 4 {
						m.signal(syscall.SIGKILL)
					} else {
						m.freeze(rand.N(time.Second))
					}
				}
				u.judge(before, crowd, kills)
			})
		}
	}
}

// door returns a configuration file that leads a command to the cloud. Now and then
// the command is frozen with a reply on its way, which is old when it wakes. A doomed
// one is killed once the cloud has its write.
func (u *user) door(face sim.Face, m *member, doomed bool) string {
	door := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		u.ServeHTTP(w, r)
		if doomed && r.Method != http.MethodGet && !strings.HasSuffix(r.URL.Path, "/token") {
			m.signal(syscall.SIGKILL)
		} else if rand.IntN(20) == 0 {
			m.freeze(rand.N(500 * time.Millisecond))
		}
	}))
	u.t.Cleanup(door.Close)
	file := filepath.Join(u.t.TempDir(), "clouds.yaml")
	require.NoError(u.t, os.WriteFile(file, []byte(faces.ConfigFile(face.Config(u.Cloud, door.URL))), 0o600))
	return file
}

// judge holds the commands' exit codes against the simulator's records. A command that
// was killed may have made its change or not, and may leave the group busy for the others.
func (u *user) judge(before []sim.Machine, crowd []*member, kills bool) {
	allowed := []int{exitOK}
	if kills || *thorough {
		allowed = []int{exitOK, exitTryAgain, killed}
	}
	grows, named := map[int]int{}, map[string]int{}
	for _, m := range crowd {
		code := m.wait()
		require.Contains(u.t, allowed, code, "%s", &m.output)
		if m.deletes == nil {
			grows[code]++
		} else {
			named[m.deletes.ID] = code
		}
	}
	// This outlasts a killed command's request, and all that the simulator does late.
	time.Sleep(2 * time.Second)

	lost := u.Casualties()
	for _, machine := range lost {
		code, isNamed := named[machine.ID]
		assert.True(u.t, isNamed && code != exitTryAgain, "%s was lost", machine.Name)
	}
	for id, code := range named {
		assert.True(u.t, code != exitOK || slices.ContainsFunc(lost, func(m sim.Machine) bool { return m.ID == id }), "%s was not deleted", id)
	}
	added := len(u.Truth(workers).Live()) - (len(before) - len(lost))
	u.t.Logf("grows by exit code: %v; added %d, deleted %d", grows, added, len(lost))
	assert.GreaterOrEqual(u.t, added, grows[exitOK])
	assert.LessOrEqual(u.t, added, grows[exitOK]+grows[killed])
}
