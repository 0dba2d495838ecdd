package datacrunch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"text/template"
	"unicode/utf8"

	"al.essio.dev/pkg/shellescape"

	"github.com/nodegroupkit/nodegroupkit/internal/textfile"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

const maxScriptSize = 48 << 10

// Script is a shell script that each new node runs as root. A prelude first exports
// NODE_NAME, NODE_GROUP, NODE_LOCATION, NODE_LABELS, NODE_TAINTS and PROVIDER_ID.
//
// Anyone with a credential of the project can read it, with its variables.
type Script struct {
	// File is read again for each scale-up. Set it or Inline, not both.
	File   string `json:"file" yaml:"file"`
	Inline string `json:"inline" yaml:"inline"`
	// Env holds more variables to export, such as a join token.
	Env map[string]nodegroup.Secret `json:"env" yaml:"env"`
	// Template says that the text is a Go template for the vendor's autoscaler
	// provider. .MasterIP, .MasterPort, .JoinToken and .JoinHashFull come from
	// MASTER_IP, MASTER_PORT, JOIN_TOKEN and JOIN_HASH_FULL in Env.
	Template bool `json:"template" yaml:"template"`
}

// String leaves out the text, which often holds a join token.
func (s Script) String() string { return "[script " + cmp.Or(s.File, "inline") + "]" }

// GoString is String.
func (s Script) GoString() string { return s.String() }

func (s Script) over(defaults Script) Script {
	if s.File == "" && s.Inline == "" {
		s.File, s.Inline, s.Template = defaults.File, defaults.Inline, s.Template || defaults.Template
	}
	env := map[string]nodegroup.Secret{}
	maps.Copy(env, defaults.Env)
	maps.Copy(env, s.Env)
	s.Env = env
	return s
}

// read returns "" only if no script is configured.
func (s Script) read() (string, error) {
	text, err := textfile.Clean([]byte(s.Inline))
	switch {
	case s.File == "" && s.Inline == "":
		return "", nil
	case s.File != "" && s.Inline != "":
		return "", errors.New("set file or inline, not both")
	case s.File != "":
		text, err = textfile.Read(s.File)
	}
	script := strings.TrimLeft(string(text), " \t\n")
	switch {
	case err != nil:
	case script == "":
		err = errors.New("it is empty")
	case !utf8.ValidString(script):
		// JSON would replace the bytes, and the node would run other text than the user wrote.
		err = textfile.ErrorAt(s.File, textfile.Line(text, bytes.IndexRune(text, utf8.RuneError)), "", textfile.ErrNotUTF8.Error())
	}
	return script, err
}

// startupScript returns what the cloud is to store: the prelude, then the user's script.
func (g *group) startupScript(ctx context.Context) (string, error) {
	return g.render(func(secret nodegroup.Secret) (string, error) { return secret.Reveal(ctx) })
}

var shells = regexp.MustCompile(`^#!\s*\S*/(env\s+(-S\s+)?)?(ba|da)?sh(\s|$)`)

func (g *group) render(reveal func(nodegroup.Secret) (string, error)) (string, error) {
	text, err := g.Script.read()
	if err != nil || text == "" {
		return "", err
	}
	env, err := g.Script.variables(reveal)
	if err == nil && g.Script.Template {
		text, err = g.expand(text, env)
	}
	if err != nil {
		return "", err
	}
	shebang, rest, _ := strings.Cut(text, "\n")
	switch {
	case shells.MatchString(shebang):
		text = rest
	case strings.HasPrefix(shebang, "#!"), strings.HasPrefix(shebang, "#cloud-config"):
		return "", errors.New("it must be for sh or bash, since a prelude goes before it")
	default:
		shebang = "#!/bin/bash"
	}
	if _, given := env["ACCESS_TOKEN"]; !given && needsAccessToken(text) {
		return "", errors.New("it needs $ACCESS_TOKEN, but nodes are given no API credentials: use $PROVIDER_ID or $INSTANCE_ID, and leave deleting the script to this client")
	}
	whole := shebang + "\n" + g.prelude(env) + text
	if len(whole) > maxScriptSize {
		return "", fmt.Errorf("it is %d bytes with its prelude, and the cloud takes %d", len(whole), maxScriptSize)
	}
	return whole, nil
}

var (
	variableNames    = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	preludeVariables = []string{"NODE_NAME", "NODE_GROUP", "NODE_LOCATION", "NODE_LABELS", "NODE_TAINTS", "PROVIDER_ID", "INSTANCE_ID", "LABELS"}
)

func (s Script) variables(reveal func(nodegroup.Secret) (string, error)) (env map[string]string, err error) {
	env = map[string]string{}
	for name, secret := range s.Env {
		if !variableNames.MatchString(name) || slices.Contains(preludeVariables, name) {
			return nil, fmt.Errorf("%s is not a shell variable's name, or is one that the prelude sets", textfile.Quote(name))
		}
		if env[name] = ""; secret.IsZero() {
			continue
		}
		if env[name], err = reveal(secret); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return env, nil
}

// prelude is the same for every node of the group, and for any POSIX shell. It stops
// on a hostname that is not ours, as the node would join under a wrong provider ID.
func (g *group) prelude(env map[string]string) string {
	quote := shellescape.Quote
	var prelude strings.Builder
	fmt.Fprintf(&prelude, `# Added by nodegroupkit for the group %[1]s of the cluster %[2]s.
NODE_NAME=$(hostname)
NODE_NAME=${NODE_NAME%%%%.*}
case $NODE_NAME in %[3]s*-*) ;; *) echo "nodegroupkit: unexpected hostname $NODE_NAME" >&2; exit 1 ;; esac
ngk_location=${NODE_NAME#%[3]s}
ngk_location=${ngk_location%%-*}
NODE_LOCATION=$(echo "$ngk_location" | tr '[:lower:]' '[:upper:]')
NODE_GROUP=%[1]s
NODE_LABELS=%[4]s
NODE_TAINTS=%[5]s
PROVIDER_ID="%[6]s"
INSTANCE_ID=$NODE_NAME
LABELS=$NODE_LABELS
export %[7]s
`, quote(g.Name), quote(g.cluster), hostnamePrefix(g.HostnamePrefix), quote(g.labelFlag()), quote(g.taintFlag()),
		g.ProviderID.spell("$NODE_LOCATION", "$ngk_location", "$NODE_NAME"), strings.Join(preludeVariables, " "))
	for _, name := range slices.Sorted(maps.Keys(env)) {
		fmt.Fprintf(&prelude, "export %s=%s\n", name, quote(env[name]))
	}
	return prelude.String() + "\n"
}

// labelFlag is the value of the kubelet's --node-labels.
func (g *group) labelFlag() string {
	var labels []string
	for _, key := range slices.Sorted(maps.Keys(g.Labels)) {
		labels = append(labels, key+"="+g.Labels[key])
	}
	return strings.Join(labels, ",")
}

// taintFlag is the value of the kubelet's --register-with-taints.
func (g *group) taintFlag() string {
	var taints []string
	for _, taint := range g.Taints {
		taints = append(taints, strings.TrimSuffix(taint.Key+"="+taint.Value, "=")+":"+taint.Effect)
	}
	return strings.Join(taints, ",")
}

// templateVariables are the fields of a template, by the variable that each comes from.
var templateVariables = map[string]string{"MASTER_IP": "MasterIP", "MASTER_PORT": "MasterPort", "JOIN_TOKEN": "JoinToken", "JOIN_HASH_FULL": "JoinHashFull"}

// inert text means the same to a shell inside quotes of either kind, and outside them.
var inert = regexp.MustCompile(`^[\w.:/@%+=,\[\]-]*$`)

// expand cannot quote a value, since it does not know where in the script that lands.
func (g *group) expand(text string, env map[string]string) (string, error) {
	fields := map[string]string{"NodeLabels": g.labelFlag(), "NodeTaints": g.taintFlag()}
	for variable, field := range templateVariables {
		if fields[field] = env[variable]; !inert.MatchString(fields[field]) {
			return "", fmt.Errorf("%s has a space or a character that a shell would act on", variable)
		}
	}
	parsed, err := template.New("script").Option("missingkey=error").Parse(text)
	if err != nil {
		return "", err
	}
	var expanded strings.Builder
	err = parsed.Execute(&expanded, fields)
	return strings.TrimLeft(expanded.String(), " \t\n"), err
}

var (
	commentLines   = regexp.MustCompile(`(?m)^[ \t]*#.*$`)
	usesToken      = regexp.MustCompile(`\$\{?ACCESS_TOKEN\b`)
	setsToken      = regexp.MustCompile(`\bACCESS_TOKEN=`)
	callsThisCloud = regexp.MustCompile(`api\.(datacrunch\.io|verda\.com)`)
)

func withoutComments(text string) string { return commentLines.ReplaceAllString(text, "") }

// needsAccessToken lets a script have a variable of that name for another service.
func needsAccessToken(text string) bool {
	text = withoutComments(text)
	return usesToken.MatchString(text) && (!setsToken.MatchString(text) || callsThisCloud.MatchString(text))
}
