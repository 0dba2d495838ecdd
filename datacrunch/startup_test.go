package datacrunch

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim/datacrunchsim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// runScript runs a script in an empty folder, on a machine of that name.
func runScript(t *testing.T, shell, script, hostname string) (string, error) {
	t.Helper()
	bin, work := t.TempDir(), t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(bin, "hostname"), []byte("#!/bin/sh\necho "+hostname), 0o700))
	cmd := exec.Command(shell, "-eu", saved(t, script))
	cmd.Dir, cmd.Env = work, []string{"PATH=" + bin + ":" + os.Getenv("PATH")}
	output, err := cmd.CombinedOutput()
	made, _ := os.ReadDir(work)
	assert.Empty(t, made, "text was run as a command")
	return string(output), err
}

func saved(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// New refuses such labels. The prelude does not rely on that.
func TestThePreludeKeepsTextAsText(t *testing.T) {
	const hostile = `'"; touch a; $(touch b) ` + "`touch c`" + ` \ * $HOME %s ! # > d '`
	g := newGroup("c", Group{
		Name: gpu, InstanceType: "CPU.1", Labels: map[string]string{"k": hostile + "\ntouch e"}, Taints: []nodegroup.Taint{{Key: hostile, Effect: "NoSchedule"}},
		Script: Script{Inline: `printenv NODE_LABELS NODE_TAINTS TOKEN`, Env: map[string]nodegroup.Secret{"TOKEN": nodegroup.SecretValue(hostile)}},
	})
	script, err := g.startupScript(t.Context())
	require.NoError(t, err)
	for _, shell := range []string{"sh", "bash"} {
		output, err := runScript(t, shell, script, g.newHostname("FIN-01"))
		require.NoError(t, err, output)
		assert.Equal(t, "k="+hostile+"\ntouch e,"+typeLabel+"=CPU.1\n"+hostile+":NoSchedule\n"+hostile+"\n", output)
	}
}

func TestANodeDerivesTheProviderIDThatIsReported(t *testing.T) {
	for form, prefix := range map[Form]string{
		FormVerdacloud: "verdacloud://fin-02/", FormVerdacloudUpper: "verdacloud://FIN-02/", FormVerda: "verda://",
		FormDataCrunch: "datacrunch://", FormDataCrunchLocation: "datacrunch://FIN-02/",
	} {
		var node nodegroup.Node
		var script string
		group := Group{ProviderID: form, HostnamePrefix: "Fin-01.x", Locations: twoLocations, Script: Script{Inline: `echo $PROVIDER_ID $INSTANCE_ID $NODE_LOCATION $NODE_GROUP`}}
		inWorld(t, datacrunchsim.Face, group, func(w *world) { node, script = w.boot(1)[0], w.account.Scripts()[0].Text })
		assert.Equal(t, prefix+node.Name, node.ProviderID)
		output, err := runScript(t, "sh", script, node.Name+".localdomain")
		require.NoError(t, err, output)
		assert.Equal(t, node.ProviderID+" "+node.Name+" FIN-02 gpu\n", output)

		output, err = runScript(t, "sh", script, "ubuntu")
		require.Error(t, err)
		assert.Equal(t, "nodegroupkit: unexpected hostname ubuntu\n", output)
	}
}

func TestAScriptThatBuildsItsOwnProviderIDSetsTheForm(t *testing.T) {
	inWorld(t, datacrunchsim.Face, Group{Script: Script{Inline: `echo "datacrunch://$INSTANCE_ID" '{{.NotATemplate}}'`}}, func(w *world) {
		node := w.boot(1)[0]
		assert.Equal(w, "datacrunch://"+node.Name, node.ProviderID)
	})
}

func TestAScriptAsPeopleSaveIt(t *testing.T) {
	const clean = "#!/usr/bin/env bash\necho hello\n"
	render := func(script Script) string {
		text, err := newGroup("c", Group{Name: gpu, Script: script}).startupScript(t.Context())
		require.NoError(t, err)
		return text
	}
	want := render(Script{Inline: clean})
	assert.Regexp(t, "(?s)^#!/usr/bin/env bash\n# Added by.*\n\necho hello\n$", want)
	for _, text := range []string{"\n  " + clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n")} {
		assert.Equal(t, want, render(Script{Inline: text}))
		assert.Equal(t, want, render(Script{File: saved(t, text)}))
	}
	assert.Empty(t, render(Script{}))
	assert.NotEmpty(t, render(Script{Inline: "# no $ACCESS_TOKEN here\ntrue"}))
	assert.NotEmpty(t, render(Script{Inline: "ACCESS_TOKEN=x; docker login -p $ACCESS_TOKEN"}))
}

func TestAScriptThatIsUnsafeNowOrdersNothing(t *testing.T) {
	inWorld(t, datacrunchsim.Face, Group{}, func(w *world) {
		const token = "x'; touch a; '"
		for message, script := range map[string]Script{
			"client secret":     {Env: map[string]nodegroup.Secret{"KEY": w.config.ClientSecret}},
			"JOIN_TOKEN has":    {Inline: "join '{{.JoinToken}}'", Template: true, Env: map[string]nodegroup.Secret{"JOIN_TOKEN": nodegroup.SecretValue(token)}},
			"TOKEN: invalid: c": {Env: map[string]nodegroup.Secret{"TOKEN": nodegroup.SecretFile(filepath.Join(w.TempDir(), "absent"))}},
		} {
			w.config.Groups[0].Script = script
			w.restart()
			_, err := w.resize(nodegroup.By(1))
			require.ErrorIs(w, err, nodegroup.ErrInvalid)
			require.ErrorContains(w, err, message)
			assert.NotContains(w, err.Error(), token)
		}
		assert.Empty(w, w.account.Scripts())
		assert.Empty(w, w.machines())
	})
}

func TestAConfigPrintsNoSecret(t *testing.T) {
	config := Config{ClientSecret: nodegroup.SecretValue("hunter2"), Groups: []Group{{Script: Script{Inline: "join hunter2"}}}}
	assert.NotContains(t, fmt.Sprintf("%v %+v %#v", config, config, config), "hunter2")
}
