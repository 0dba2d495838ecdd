package rancher

import (
	"testing"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/ranchersim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/drivertest"
)

func harness(face sim.Face) drivertest.Harness {
	return drivertest.Harness{Face: face, Lag: lag, Connect: func(_ *sim.Cloud, secret nodegroup.Secret, opts ...nodegroup.Option) (*nodegroup.Client, error) {
		return New(Config{URL: sim.URL, Token: secret, ClusterName: ranchersim.ClusterName}, opts...)
	}}
}

func TestConformance(t *testing.T) {
	for _, face := range ranchersim.Variants() {
		t.Run(face.Name, func(t *testing.T) { t.Parallel(); drivertest.Run(t, harness(face)) })
	}
}

func TestModel(t *testing.T) {
	for _, face := range ranchersim.Variants() {
		t.Run(face.Name, func(t *testing.T) { t.Parallel(); drivertest.RunModel(t, harness(face)) })
	}
}

func TestReplay(t *testing.T) { drivertest.RunReplay(t, harness(ranchersim.Face)) }
