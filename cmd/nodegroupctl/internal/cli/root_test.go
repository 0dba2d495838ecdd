package cli

import (
	"io"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/testenv"
)

func TestMistakesAreNamed(t *testing.T) {
	testenv.Isolate(t)
	for command, message := range map[string]string{
		"grups":                            "did you mean groups?",
		"completion csh":                   `unknown command "csh"`,
		"groups":                           "--config",
		"groups extra":                     "usage: nodegroupctl groups",
		"groups -o xml":                    "table, json or yaml",
		"groups --cloud aws":               "not one of the clouds",
		"groups --config missing.yaml":     "missing.yaml",
		"groups --no-cluster --context a":  "no-cluster",
		"delete workers":                   "usage: nodegroupctl delete GROUP NODE...",
		"delete w n --failed":              "no NODE",
		"delete w n -y --drain-timeout 0":  "above 0",
		"delete w n -y --force --no-drain": "--force is for a drain",
		"replace w n":                      "add --yes to replace",
		"replace w n -y --parallel 0":      "at least 1",
		"acquire gpu --key k -y":           "not a number",
		"acquire 1 -y":                     "--key",
		"acquire 1 --key k":                "add --yes to buy",
		"acquire 1 --memory 16":            "like 16Gi",
		"acquire 1 --cpu 1e30":             "like 4",
		"acquire 1 --max-price 2":          "like 2.5EUR",
		"acquire 1 --max-price 0EUR":       "above 0",
		"acquire 1 --key k --timeout 0":    "above 0",
		"resize workers":                   "either --by N or --to N",
		"resize workers --by 1 --to 2":     "either --by N or --to N",
		"resize workers --by 1.5":          "not a whole number",
		"resize w --by 1 --wait-timeout 0": "above 0",
		"watch --interval 1ms":             "at least 1s",
		"demo aws":                         "not one of scaleway",
		"simulate --group Web:1":           "NAME:SIZE",
		"simulate --group a:5:1:2":         "MIN <= SIZE <= MAX",
		"simulate --group a:1 --group a:2": "twice",
		"simulate --group a:999999999":     "more than 50000",
		"simulate --stock nope=1":          "name of a group",
		"simulate --faults NaN":            "from 0 to 1",
		"simulate --speed 0":               "--speed",
		"simulate --port 65536":            "--port",
	} {
		require.Empty(t, run(t, strings.Fields(command)...).exits(exitInvalid, message).stdout, command)
	}
}

func TestHelpVersionAndCompletionNeedNoConfiguration(t *testing.T) {
	run(t).exits(exitOK).prints(`^  resize `, `^  serve `, `nodegroupctl demo`)
	run(t, "version").exits(exitOK).prints(`^nodegroupctl \S+ .*` + regexp.QuoteMeta(runtime.Version()))
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		run(t, "completion", shell).exits(exitOK).prints("__complete")
	}
}

func TestOutputThatIsLostFails(t *testing.T) {
	reader, closed := io.Pipe()
	require.NoError(t, reader.Close())
	require.Equal(t, exitFailed, Run(t.Context(), []string{"version"}, nil, closed, io.Discard))
}

func TestTheManualHasEveryCommandAndExitCode(t *testing.T) {
	manual, err := os.ReadFile("../../../../docs/nodegroupctl.md")
	require.NoError(t, err)
	for _, cmd := range new(app).rootCommand().Commands() {
		require.Contains(t, string(manual), "| `"+cmd.Name())
	}
	for code := exitOK; code <= exitUnfinished; code++ {
		require.Contains(t, string(manual), "\n| "+strconv.Itoa(code)+" |")
	}
}
