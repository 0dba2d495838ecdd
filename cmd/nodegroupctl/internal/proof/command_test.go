//go:build unix

package proof

import (
	"bytes"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/internal/testenv"
)

// The wall time includes the simulator's. The CPU time is the command's alone.
func BenchmarkCommand(b *testing.B) {
	program := filepath.Join(b.TempDir(), "nodegroupctl")
	output, err := exec.Command("go", "build", "-o", program, "../..").CombinedOutput()
	require.NoError(b, err, "%s", output)
	env := testenv.Variables(b.TempDir())
	measure := func(b *testing.B, name string, args func() []string) {
		b.Run(name, func(b *testing.B) {
			var cpu time.Duration
			for b.Loop() {
				var stderr bytes.Buffer
				command := exec.Command(program, args()...)
				command.Env, command.Stderr = env, &stderr
				require.NoError(b, command.Run(), &stderr)
				cpu += command.ProcessState.UserTime() + command.ProcessState.SystemTime()
			}
			b.ReportMetric(float64(cpu)/float64(b.N), "cpu-ns/op")
		})
	}
	measure(b, "version", func() []string { return []string{"version"} })

	onEveryFleet(b, []shape{oneGroup, tinyGroups}, func(b *testing.B, f fleet) {
		env = testenv.Variables(b.TempDir())
		cloud := f.open(b)
		api := httptest.NewServer(cloud.Face())
		defer api.Close()
		flag := "--config=" + writeFile(b, faces.ConfigFile("rateLimit: {perSecond: 1000000}\n"+f.face.Config(cloud, api.URL)))
		for _, args := range [][]string{{"groups"}, {"nodes"}, {"template", workers}, {"resize", workers, "--by=1"}} {
			measure(b, args[0], func() []string { return append(args, flag) })
		}
		measure(b, "delete", func() []string {
			live := cloud.Truth(workers).Live()
			// A long run must not empty the group.
			if f.face.Behavior.Groupless {
				_, err = cloud.Create(workers, "")
			} else {
				_, err = cloud.SetTarget(workers, len(live)+1)
			}
			require.NoError(b, err)
			return []string{flag, "delete", "--yes", workers, faces.ProviderID(f.face, live[0])}
		})
	})
}
