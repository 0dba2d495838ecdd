//go:build unix

package main

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/datacrunchsim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/huaweicloudsim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
)

func TestTwoResizesATenthOfASecondApart(t *testing.T) {
	t.Parallel()
	for _, face := range []sim.Face{scalewaysim.Face, huaweicloudsim.CCE, huaweicloudsim.AS} {
		t.Run(face.Name, func(t *testing.T) {
			t.Parallel()
			u := newUser(t, faces.Faster(face, 100), 4)
			u.SetLatency(200 * time.Millisecond)
			u.requireRecords()
			first := u.command("resize", workers, "--by", "4").start()
			time.Sleep(100 * time.Millisecond)
			u.command("resize", workers, "--by", "1").exits(exitOK)
			first.exits(exitOK)
			assert.Eventually(t, func() bool { return len(u.Truth(workers).Live()) == 9 }, time.Minute, 10*time.Millisecond)
			assert.Equal(t, 9, u.Truth(workers).Target)
			assert.Empty(t, u.Casualties())
		})
	}
}

func TestAMachineThatAKilledCommandOrderedIsNotBoughtAgain(t *testing.T) {
	t.Parallel()
	u := newUser(t, datacrunchsim.Face.Vary("lagging", func(b *sim.Behavior) { b.ListLag = 5 * time.Second }), 0)
	taken, killed, face := make(chan struct{}), make(chan struct{}), u.Face()
	hold := sync.OnceFunc(func() { close(taken); <-killed })
	u.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if face.ServeHTTP(w, r); r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/instances") {
			hold()
		}
	}))
	first := u.command("resize", workers, "--to", "1").start()
	select {
	case <-taken:
	case <-time.After(time.Minute):
		t.Fatal("no machine was ordered")
	}
	require.NoError(t, first.Process.Kill())
	first.wait()
	close(killed)

	again := u.command("resize", workers, "--to", "1")
	assert.Contains(t, []int{exitOK, exitTryAgain}, again.wait(), "%s", &again.output)
	assert.Len(t, u.Truth(workers).Machines, 1)
}
