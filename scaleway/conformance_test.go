package scaleway

import (
	"testing"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/drivertest"
)

func harness(face sim.Face) drivertest.Harness {
	return drivertest.Harness{Face: face, Lag: lag, Connect: func(_ *sim.Cloud, secret nodegroup.Secret, opts ...nodegroup.Option) (*nodegroup.Client, error) {
		return New(Config{ClusterID: scalewaysim.ClusterID, Region: scalewaysim.Region, SecretKey: secret, APIURL: sim.URL, AllowPools: []string{"work"}}, opts...)
	}}
}

func TestConformance(t *testing.T) {
	for _, face := range scalewaysim.Variants() {
		t.Run(face.Name, func(t *testing.T) { t.Parallel(); drivertest.Run(t, harness(face)) })
	}
}

func TestModel(t *testing.T) {
	for _, face := range scalewaysim.Variants() {
		t.Run(face.Name, func(t *testing.T) { t.Parallel(); drivertest.RunModel(t, harness(face)) })
	}
}

func TestReplay(t *testing.T) { drivertest.RunReplay(t, harness(scalewaysim.Face)) }
