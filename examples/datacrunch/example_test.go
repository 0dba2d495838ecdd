// Package datacrunch_test checks the configuration and the script in this folder.
package datacrunch_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/config"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/datacrunchsim"
	"github.com/nodegroupkit/nodegroupkit/internal/testenv"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// fakeCurl downloads an installer that prints what it is given.
const fakeCurl = `#!/bin/sh
while [ "$1" != --output ]; do shift; done
echo 'echo "$K3S_URL $K3S_TOKEN $INSTALL_K3S_CHANNEL $*"' > "$2"
`

func TestANewNodeJoinsUnderTheProviderIDThatIsReported(t *testing.T) {
	const typeLabel = "node.kubernetes.io/instance-type="
	for group, scheduling := range map[string]string{
		"h100": "--node-label example.com/pool=gpu," + typeLabel + "1H100.80S.30V,nvidia.com/gpu.present=true,verda.com/accelerator=1H100.80S.30V" +
			" --node-taint nvidia.com/gpu=present:NoSchedule",
		"cpu": "--node-label " + typeLabel + "CPU.4V.16G",
	} {
		testenv.Isolate(t)
		cloud := datacrunchsim.Face.Open()
		t.Setenv("VERDA_CLIENT_ID", datacrunchsim.ClientID)
		t.Setenv("VERDA_CLIENT_SECRET", cloud.Secret())
		t.Setenv("VERDA_BASE_URL", sim.URL+datacrunchsim.BasePath)
		t.Setenv("K3S_URL", "https://k3s.example:6443")
		t.Setenv("K3S_TOKEN", "K10abc::server:it's$ecret")
		client, err := config.Open(config.Source{File: "config.yaml"}, nodegroup.WithHTTPClient(cloud.HTTPClient()))
		require.NoError(t, err)
		_, err = client.Template(t.Context(), group)
		require.NoError(t, err)
		_, err = client.Resize(t.Context(), group, nodegroup.By(1))
		require.NoError(t, err)
		nodes, err := client.Nodes(t.Context(), group)
		require.NoError(t, err)

		bin := t.TempDir()
		for name, text := range map[string]string{
			"curl": fakeCurl, "hostname": "#!/bin/sh\necho " + nodes[0].Name, "startup": datacrunchsim.AccountOf(cloud).Scripts()[0].Text,
		} {
			require.NoError(t, os.WriteFile(filepath.Join(bin, name), []byte(text), 0o700))
		}
		boot := exec.Command(filepath.Join(bin, "startup"))
		boot.Env = []string{"PATH=" + bin + ":" + os.Getenv("PATH"), "TMPDIR=" + bin}
		output, err := boot.CombinedOutput()
		require.NoError(t, err, "%s", output)
		assert.Equal(t, "https://k3s.example:6443 K10abc::server:it's$ecret v1.34 agent --node-name "+nodes[0].Name+
			" --kubelet-arg provider-id="+nodes[0].ProviderID+" "+scheduling, strings.TrimSpace(string(output)))

		if shellcheck, err := exec.LookPath("shellcheck"); err == nil {
			output, err := exec.Command(shellcheck, "--severity=warning", filepath.Join(bin, "startup")).CombinedOutput()
			assert.NoError(t, err, "%s", output)
		}
	}
}
