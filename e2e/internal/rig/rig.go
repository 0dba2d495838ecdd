// Package rig runs a stock Cluster Autoscaler against simulated clouds, whose
// machines are Nodes of a real API server with a real scheduler.
//
//	r := rig.Start(t)
//	cloud := r.AddCloud(rig.CloudSpec{Face: face, Groups: groups})
//	autoscaler := r.Deploy(rig.Values{}) // or r.StartInTree(provider, env, args...)
//	r.AwaitScheduled(r.AddPods(3, nil)...)
//
// Everything listens on loopback, and ends with the test.
package rig

import (
	"testing"
	"time"

	"github.com/nodegroupkit/nodegroupkit/e2e/internal/kubetest"
	"github.com/nodegroupkit/nodegroupkit/e2e/internal/process"
)

// patience is above the slowest cloud's reaction, and below the five minutes for
// which the autoscaler backs off.
const patience = 4 * time.Minute

// Rig is a cluster and the clouds that its nodes come from.
type Rig struct {
	*kubetest.Cluster
	t      testing.TB
	clouds []*Cloud
}

// Start returns a cluster with a scheduler and no nodes.
func Start(t testing.TB) *Rig {
	t.Helper()
	r := StartWithoutScheduler(t)
	process.Start(t, nil, "kube-scheduler", "--kubeconfig="+r.Kubeconfig(t, r.AdminToken), "--secure-port=0", "--leader-elect=false")
	return r
}

// StartWithoutScheduler is [Start] for a test whose pods name their nodes.
func StartWithoutScheduler(t testing.TB) *Rig {
	t.Helper()
	return &Rig{Cluster: kubetest.Start(t), t: t}
}

// Await polls until check returns nil, or fails the test with its last error.
func (r *Rig) Await(check func() error) {
	r.t.Helper()
	deadline := time.Now().Add(patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			r.t.Fatalf("after %v: %v", patience, err)
		}
		time.Sleep(250 * time.Millisecond)
	}
}
