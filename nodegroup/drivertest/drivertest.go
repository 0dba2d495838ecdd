// Package drivertest checks a driver against the guarantees of the nodegroup
// package. The driver's author supplies a [Harness]: an HTTP face over a simulated
// fleet, and a constructor. Results are judged by the fleet's own state.
//
// The suite gets stricter over time, and the simulator's types may change with it.
package drivertest

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// Harness connects the suite to a driver.
//
// The driver must call each group by its name in the fleet, and give each node the
// ID or name of its machine there. Foreign groups must be out of its scope.
type Harness struct {
	// Face is the cloud's API. Its Config is not used.
	Face Face
	// Lag is the driver's [nodegroup.Traits] Lag.
	Lag time.Duration
	// Connect returns a new client of the cloud at [URL], with that secret. It must
	// pass the options on: one of them leads its requests to the face.
	Connect func(cloud *Cloud, secret nodegroup.Secret, opts ...nodegroup.Option) (*nodegroup.Client, error)
	// Setup, if not nil, runs for each new cloud before the first client is made.
	Setup func(t *testing.T, cloud *Cloud)
	// Leaks, if not nil, names whatever the cloud holds that no live machine needs.
	Leaks func(cloud *Cloud) []string
	// RealTime runs outside testing/synctest, for a face with real sockets behind
	// it. Keep the face's delays short.
	RealTime bool
}

// Run runs the conformance suite.
func Run(t *testing.T, h Harness) {
	t.Helper()
	for _, scenarios := range [][]scenario{readScenarios, resizeScenarios, shortageScenarios, deleteScenarios, faultScenarios(), writerScenarios()} {
		for _, s := range scenarios {
			t.Run(s.name, func(t *testing.T) {
				h.within(t, func(t *testing.T) { s.run(newWorld(t, h, s.extra...)) })
			})
		}
	}
}

type scenario struct {
	name string
	run  func(*world)
	// extra groups join the standard ones.
	extra []sim.GroupSpec
}

func (h Harness) within(t *testing.T, test func(*testing.T)) {
	t.Helper()
	if h.RealTime {
		test(t)
		return
	}
	synctest.Test(t, test)
}
