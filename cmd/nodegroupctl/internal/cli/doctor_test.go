package cli

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli/doctor"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/datacrunchsim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/huaweicloudsim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/ranchersim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
)

// complaints returns doctor's warnings and faults as "status check".
func (w *world) complaints(code int, args ...string) (all []string) {
	w.t.Helper()
	for _, f := range decode[[]doctor.Finding](w.run(append([]string{"doctor", "-o", "json"}, args...)...).exits(code)) {
		if f.Status == doctor.Warning || f.Status == doctor.Fault {
			require.NotEmpty(w.t, f.Fix)
			all = append(all, string(f.Status)+" "+f.Check)
		}
	}
	w.wroteNothing()
	return slices.Compact(all)
}

func TestDoctorOnEveryCloud(t *testing.T) {
	onEveryCloud(t, func(t *testing.T, w *world) {
		require.Empty(t, w.complaints(exitOK))
		w.run("doctor").exits(exitOK).prints(`^  workers$`, `✓ bounds +1 to 10, target 3$`, `^No faults, 0 warnings\.$`)
		secret := w.Secret()
		w.Rotate()
		require.Regexp(t, `^fault (credentials|permissions)$`, strings.Join(w.complaints(exitFailed), ", "))
		require.NotContains(t, w.run("doctor").stdout, secret)
	})
}

func TestDoctorNamesTheFault(t *testing.T) {
	at := func(path string) func(sim.Request) bool {
		return func(r sim.Request) bool { return strings.Contains(r.Path, path) }
	}
	replace := func(old, text string) func(*world) {
		return func(w *world) { w.entries[0] = strings.Replace(w.entries[0], old, text, 1) }
	}
	for name, c := range map[string]struct {
		breakIt func(*world)
		args    []string
		code    int
		want    []string
	}{
		"unknown key":     {replace("region", "regoin"), nil, exitFailed, []string{"fault config"}},
		"bad value":       {replace("fr-par", "paris"), nil, exitFailed, []string{"fault config"}},
		"wrong cluster":   {replace("11111111-", "33333333-"), nil, exitFailed, []string{"fault config"}},
		"unreachable":     {func(w *world) { w.Inject(sim.Fault{Effect: sim.Drop, Times: sim.Always}) }, nil, exitFailed, []string{"fault reach"}},
		"revoked key":     {(*world).Rotate, nil, exitFailed, []string{"fault credentials"}},
		"may not list":    {func(w *world) { w.Inject(sim.Reply(http.StatusForbidden, nil, sim.Always)) }, nil, exitFailed, []string{"fault permissions"}},
		"may not get":     {func(w *world) { w.Inject(sim.Reply(http.StatusForbidden, at("/pools/"), sim.Always)) }, nil, exitFailed, []string{"fault permissions"}},
		"no template":     {func(w *world) { w.rewrite("pro2_xxs", "nope"); w.rewrite("l4_1_24g", "nope") }, nil, exitFailed, []string{"fault from zero", "warning from zero"}},
		"misspelt group":  {func(*world) {}, []string{"--nodes", "1:5:wrokers"}, exitFailed, []string{"fault scope", "warning changes"}},
		"ambiguous group": {func(w *world) { w.AddGroup(sim.GroupSpec{Name: "gpu", Max: 1}) }, []string{"--nodes", "0:5:gpu"}, exitFailed, []string{"fault changes"}},
		"beyond bounds":   {func(*world) {}, []string{"--nodes", "5:9:workers"}, exitOK, []string{"warning bounds"}},
		"no groups":       {func(w *world) { w.DropGroup("gpu"); w.DropGroup("workers") }, nil, exitFailed, []string{"fault scope"}},
		"listed twice":    {func(w *world) { w.entries = append(w.entries, w.entries[0]) }, nil, exitFailed, []string{"fault scope"}},
		"failed node": {func(w *world) {
			w.Behavior.ServerTime = 0
			w.SetStock("gpu", 0, sim.ErrNoStock)
			_, _ = w.SetTarget("gpu", 1)
		}, nil, exitOK, []string{"warning nodes"}},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, scalewaysim.Face, func(t *testing.T, w *world) {
				c.breakIt(w)
				require.Equal(t, c.want, w.complaints(c.code, c.args...))
			})
		})
	}
}

func TestDoctorFindsMarksThatAnotherProviderLeft(t *testing.T) {
	inWorld(t, ranchersim.Face, func(t *testing.T, w *world) {
		ranchersim.Of(w.Cloud).SetMark(w.machines()[0].ID, "2026-01-01 00:00:00")
		require.Equal(t, []string{"warning changes"}, w.complaints(exitOK))
		w.run("doctor").prints(`cannot lose nodes: .*kubectl .* cluster.x-k8s.io/delete-machine-`)
		w.run("groups").prints(`^workers .* cannot shrink: `)
	})
}

func TestDoctorListsVolumesThatAreLeftBilling(t *testing.T) {
	inWorld(t, datacrunchsim.Face, func(t *testing.T, w *world) {
		account := datacrunchsim.AccountOf(w.Cloud)
		account.AddVolume("a user's own", "")
		require.Empty(t, w.complaints(exitOK))
		account.Hibernate(w.machines()[0].ID)
		trashed := account.Volumes()[2]
		account.Trash(trashed.ID)
		time.Sleep(time.Minute)
		require.Equal(t, []string{"warning volumes"}, w.complaints(exitOK))
		w.run("doctor").prints(`! volumes +ngk-\S+-os \(50 GB, \S+\) has no machine, and is billed$`, trashed.Name+` .* is in the trash`, `^No faults, 1 warning\.$`)

		w.Inject(sim.Reply(http.StatusForbidden, func(r sim.Request) bool { return strings.Contains(r.Path, "/volumes") }, sim.Always))
		w.run("doctor").exits(exitOK).prints(`! volumes +cannot tell`)
	})
}

func TestDoctorHoldsSettingsAgainstTheCloud(t *testing.T) {
	face := datacrunchsim.Face
	face.Config = func(cloud *sim.Cloud, url string) string {
		return strings.Replace(datacrunchsim.Face.Config(cloud, url), datacrunchsim.Image, "ubuntu-24.04\n    diskGB: 20", 1)
	}
	inWorld(t, face, func(_ *testing.T, w *world) {
		w.run("doctor").exits(exitFailed).prints(
			`✗ settings +diskGB is 20`, `✗ settings +ubuntu-24.04 is not among the images that 1H100.80S.30V can boot`,
			`Choose from \[24.04.base`, `✓ settings +the cloud has its instanceType, locations, sshKeyIDs`)
	})
}

func TestDoctorNamesTheOneGroupThatCannotBeRead(t *testing.T) {
	for status, want := range map[int]string{http.StatusForbidden: "fault permissions", http.StatusInternalServerError: "fault reach"} {
		inWorld(t, huaweicloudsim.AS, func(t *testing.T, w *world) {
			bad := w.Truth("gpu").ID
			w.Inject(sim.Reply(status, func(r sim.Request) bool { return strings.Contains(r.Path, bad) }, sim.Always))
			require.Equal(t, []string{want}, w.complaints(exitFailed))
			w.run("doctor").prints(`its nodes cannot be read`, `✓ bounds +1 to 10, target 3$`)
		})
	}
}

func TestDoctorSaysWhatBoundsForNoGroupHoldUp(t *testing.T) {
	inWorld(t, scalewaysim.Face, func(_ *testing.T, w *world) {
		w.run("doctor", "--nodes", "1:5:Workers").exits(exitFailed).prints(`✗ scope +there are settings for "Workers"`, `! changes +cannot change: .*"Workers"`)
	})
}

// Rancher deletes each failed Machine and makes another, which shows nothing until it fails too.
func TestDoctorSeesARancherStockOutWheneverAMachineShowsIt(t *testing.T) {
	inWorld(t, ranchersim.Face, func(t *testing.T, w *world) {
		w.SetStock("workers", 0, sim.ErrNoStock)
		_, err := w.SetTarget("workers", 6)
		require.NoError(t, err)
		shown := 0
		for range 45 {
			time.Sleep(7 * time.Second)
			if slices.ContainsFunc(w.Truth("workers").Machines, func(m sim.Machine) bool { return m.Failure != nil }) {
				shown++
				require.Contains(t, w.complaints(exitOK), "warning nodes")
				w.run("doctor").prints(`3 failed to come up \(no capacity\)`)
			}
		}
		require.Greater(t, shown, 20)
	})
}
