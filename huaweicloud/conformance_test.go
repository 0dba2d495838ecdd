package huaweicloud

import (
	"strings"
	"testing"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/huaweicloudsim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/drivertest"
)

// configFor covers the groups of a simulated cloud that are not foreign.
func configFor(face sim.Face, cloud *sim.Cloud, secret nodegroup.Secret) Config {
	config := Config{
		Region: huaweicloudsim.Region, ProjectID: huaweicloudsim.ProjectID,
		AccessKey: nodegroup.SecretValue(huaweicloudsim.AccessKey), SecretKey: secret,
		CCEEndpoint: sim.URL, ASEndpoint: sim.URL, ECSEndpoint: sim.URL,
	}
	if strings.HasPrefix(face.Name, huaweicloudsim.CCE.Name) {
		config.ClusterID = huaweicloudsim.ClusterID
	} else {
		config.Groups = huaweicloudsim.GroupNames(cloud)
	}
	return config
}

func harness(face sim.Face) drivertest.Harness {
	return drivertest.Harness{Face: face, Lag: lag, Connect: func(cloud *sim.Cloud, secret nodegroup.Secret, opts ...nodegroup.Option) (*nodegroup.Client, error) {
		return New(configFor(face, cloud, secret), opts...)
	}}
}

func TestConformance(t *testing.T) {
	for _, face := range huaweicloudsim.Variants() {
		t.Run(face.Name, func(t *testing.T) { t.Parallel(); drivertest.Run(t, harness(face)) })
	}
}

func TestModel(t *testing.T) {
	for _, face := range huaweicloudsim.Variants() {
		t.Run(face.Name, func(t *testing.T) { t.Parallel(); drivertest.RunModel(t, harness(face)) })
	}
}

func TestReplay(t *testing.T) {
	for _, face := range []sim.Face{huaweicloudsim.CCE, huaweicloudsim.AS} {
		t.Run(face.Name, func(t *testing.T) { t.Parallel(); drivertest.RunReplay(t, harness(face)) })
	}
}
