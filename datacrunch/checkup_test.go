package datacrunch

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/checkup"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/datacrunchsim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// wrongSettings returns the names of the settings that doctor would call faults, and of those it could not check.
func (w *world) wrongSettings() (faults, unchecked []string) {
	var report checkup.Report
	_, err := w.connect(w.config).Groups(checkup.Ask(w.Context(), &report))
	require.NoError(w, err)
	for _, s := range report.Settings {
		if s.Fault != "" {
			faults = append(faults, s.Name)
		} else if s.Err != nil {
			unchecked = append(unchecked, s.Name)
		}
	}
	return faults, unchecked
}

func TestAnOrderThatCannotWorkIsNotSent(t *testing.T) {
	for _, c := range []struct {
		setting string
		spoil   func(*Group)
	}{
		{"labels", func(g *Group) { g.Labels = map[string]string{"node-role.kubernetes.io/worker": ""} }},
		{"diskGB", func(g *Group) { g.DiskGB = 49 }},
		{"volumes", func(g *Group) { g.Volumes = []Volume{{SizeGB: 10}} }},
		{"volumes", func(g *Group) { g.Volumes = []Volume{{SizeGB: 500, Type: "hdd"}} }},
		{"pricing", func(g *Group) { g.Pricing = DynamicPrice }},
	} {
		inWorld(t, datacrunchsim.Face, Group{}, func(w *world) {
			nodes := w.boot(1)
			c.spoil(&w.config.Groups[0])
			w.restart()
			before := len(w.cloud.Requests(sim.Writes))

			_, err := w.resize(nodegroup.By(1))
			require.ErrorIs(w, err, nodegroup.ErrInvalid, c.setting)
			assert.Len(w, w.cloud.Requests(creates), 1)
			group, err := w.client.Group(w.Context(), gpu)
			require.NoError(w, err)
			assert.NotEmpty(w, group.CannotGrow)
			assert.Len(w, w.cloud.Requests(sim.Writes), before)
			faults, _ := w.wrongSettings()
			assert.Equal(w, []string{c.setting}, faults)

			w.delete(nodes...)
			assert.Empty(w, w.machines(), "what it has bought can still be deleted")
		})
	}
}

func TestSettingsAreHeldAgainstTheCloud(t *testing.T) {
	for _, c := range []struct {
		group  Group
		faults []string
	}{
		{Group{Image: "24.04.cuda12.9.docker", Locations: twoLocations, Purchase: Spot, Pricing: DynamicPrice}, nil},
		{Group{Image: "55555555-5555-4555-8555-000000000001"}, nil},
		{Group{Image: "ubuntu-24.04-cuda-12.8-open-docker"}, []string{"image"}},
		{Group{Image: "24.04.cuda12.9.docker", InstanceType: "CPU.4V.16G"}, []string{"image"}},
		{Group{InstanceType: "9Z9"}, []string{"instanceType"}},
		{Group{Locations: []string{"FIN-01", "ICE-01"}, SSHKeyIDs: []string{"my-laptop"}}, []string{"locations", "sshKeyIDs"}},
		{Group{Purchase: PreferSpot, Pricing: DynamicPrice}, []string{"pricing"}},
	} {
		inWorld(t, datacrunchsim.Face, c.group, func(w *world) {
			faults, unchecked := w.wrongSettings()
			assert.Equal(w, c.faults, faults, "%+v", c.group)
			assert.Empty(w, unchecked)
		})
	}
	inWorld(t, datacrunchsim.Face, Group{}, func(w *world) {
		w.cloud.Inject(answer(route(http.MethodGet, "/ssh-keys"), http.StatusForbidden, ""))
		faults, unchecked := w.wrongSettings()
		assert.Empty(w, faults)
		assert.Equal(w, []string{"sshKeyIDs"}, unchecked)
	})
}
