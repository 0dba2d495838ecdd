package exoscale

import (
	"strings"
	"testing"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/exoscalesim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/drivertest"
)

func harness(face sim.Face) drivertest.Harness {
	return drivertest.Harness{Face: face, Lag: lag, Connect: func(cloud *sim.Cloud, secret nodegroup.Secret, opts ...nodegroup.Option) (*nodegroup.Client, error) {
		config := Config{Zone: exoscalesim.Zone, APIKey: nodegroup.SecretValue(exoscalesim.APIKey), APISecret: secret, APIEndpoint: sim.URL}
		if strings.HasPrefix(face.Name, exoscalesim.SKS.Name) {
			config.ClusterID = exoscalesim.ClusterID
			return New(config, opts...)
		}
		for _, g := range cloud.Groups() {
			switch {
			case g.Foreign:
			case strings.HasSuffix(face.Name, "restricted key"):
				config.Pools = append(config.Pools, g.ID)
			default:
				config.Pools = append(config.Pools, g.Name)
			}
		}
		return New(config, opts...)
	}}
}

func TestConformance(t *testing.T) {
	for _, face := range exoscalesim.Variants() {
		t.Run(face.Name, func(t *testing.T) { t.Parallel(); drivertest.Run(t, harness(face)) })
	}
}

func TestModel(t *testing.T) {
	for _, face := range exoscalesim.Variants() {
		t.Run(face.Name, func(t *testing.T) { t.Parallel(); drivertest.RunModel(t, harness(face)) })
	}
}

func TestReplay(t *testing.T) {
	for _, face := range []sim.Face{exoscalesim.SKS, exoscalesim.Pools} {
		t.Run(face.Name, func(t *testing.T) { t.Parallel(); drivertest.RunReplay(t, harness(face)) })
	}
}
