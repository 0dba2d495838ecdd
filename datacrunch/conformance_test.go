package datacrunch

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/nodegroupkit/nodegroupkit/internal/checkup"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/datacrunchsim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/drivertest"
)

// configOf defines each of the fleet's groups that is not foreign.
func configOf(cloud *sim.Cloud, secret nodegroup.Secret) Config {
	config := Config{
		ClusterName: datacrunchsim.ClusterName, ClientID: nodegroup.SecretValue(datacrunchsim.ClientID), ClientSecret: secret,
		APIURL: sim.URL + datacrunchsim.BasePath,
		Defaults: Group{
			InstanceType: datacrunchsim.InstanceType, Locations: []string{datacrunchsim.Location}, Image: datacrunchsim.Image,
			SSHKeyIDs: []string{datacrunchsim.SSHKeyID}, Script: Script{Inline: "echo joining"},
		},
	}
	for _, g := range cloud.Groups() {
		if !g.Foreign {
			config.Groups = append(config.Groups, Group{Name: g.Name, MinSize: g.Min, MaxSize: g.Max})
		}
	}
	return config
}

func harness(face sim.Face) drivertest.Harness {
	return drivertest.Harness{
		Face: face, Lag: lag,
		Connect: func(cloud *sim.Cloud, secret nodegroup.Secret, opts ...nodegroup.Option) (*nodegroup.Client, error) {
			config := configOf(cloud, secret)
			config.Groups[0].Purchase, config.Groups[0].Volumes = PreferSpot, []Volume{{SizeGB: 100}}
			return New(config, opts...)
		},
		Setup: func(_ *testing.T, cloud *sim.Cloud) {
			account := datacrunchsim.AccountOf(cloud)
			account.AddScript("a user's script")
			account.AddVolume("a user's spare volume", "")
			for _, m := range cloud.Truth("work").Machines {
				account.AddVolume("a user's data", m.ID)
			}
		},
		Leaks: func(cloud *sim.Cloud) []string { return leaksAfterRestarts(face, cloud) },
	}
}

// leaksAfterRestarts is what the account should not hold. On a cloud that keeps volumes
// against our orders, a process that ends takes along its right to delete them. Those
// may stay, provided that they are reported.
func leaksAfterRestarts(face sim.Face, cloud *sim.Cloud) []string {
	leaks := datacrunchsim.AccountOf(cloud).Leaks()
	if face.Name != variant("volumes left behind").Name {
		return leaks
	}
	report := leftoversOf(cloud)
	if report.VolumesErr != nil {
		return append(leaks, report.VolumesErr.Error())
	}
	return slices.DeleteFunc(leaks, func(leak string) bool {
		return slices.ContainsFunc(report.Volumes, func(v checkup.Volume) bool { return strings.HasPrefix(leak, "volume "+v.Name+" is ") })
	})
}

func leftoversOf(cloud *sim.Cloud) (report checkup.Report) {
	client, err := New(configOf(cloud, nodegroup.SecretValue(cloud.Secret())), nodegroup.WithHTTPClient(cloud.HTTPClient()))
	if err == nil {
		err = client.Refresh(checkup.Ask(context.Background(), &report))
	}
	report.VolumesErr = errors.Join(err, report.VolumesErr)
	return report
}

func TestConformance(t *testing.T) {
	for _, face := range datacrunchsim.Variants() {
		t.Run(face.Name, func(t *testing.T) { t.Parallel(); drivertest.Run(t, harness(face)) })
	}
}

func TestModel(t *testing.T) {
	for _, face := range datacrunchsim.Variants() {
		t.Run(face.Name, func(t *testing.T) { t.Parallel(); drivertest.RunModel(t, harness(face)) })
	}
}

func TestReplay(t *testing.T) { drivertest.RunReplay(t, harness(datacrunchsim.Face)) }
