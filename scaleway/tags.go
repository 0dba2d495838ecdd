package scaleway

import (
	"regexp"
	"slices"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/internal/settings"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// noLoadBalancers is the one tag that keeps its own prefix.
const noLoadBalancers = "node.kubernetes.io/exclude-from-external-load-balancers"

var separators = regexp.MustCompile(`[:= ]+`)

// applyTag adds the label or taint that Scaleway's cloud controller makes of a tag:
// [taint=][noprefix=]KEY[=VALUE][:EFFECT]. Like the controller, it skips a tag that
// Kubernetes would not accept.
func applyTag(template *nodegroup.Template, tag string) {
	if tag == noLoadBalancers {
		template.Labels[tag] = "managed-by-scaleway-ccm"
	} else if taint, isTaint := strings.CutPrefix(tag, "taint="); isTaint {
		// Only the last colon counts. The others are dropped, and so separate nothing.
		last := strings.LastIndexByte(taint, ':') + 1
		key, value := splitTag(strings.ReplaceAll(taint[:last], ":", ""))
		addTaint(template, nodegroup.Taint{Key: key, Value: value, Effect: taint[last:]})
	} else if key, value := splitTag(tag); settings.Scheduling(map[string]string{key: value}, nil) == nil {
		template.Labels[key] = value
	}
}

// splitTag takes the first two words of a tag, and ignores any others.
func splitTag(tag string) (key, value string) {
	prefix := "k8s.scaleway.com/"
	if rest, bare := strings.CutPrefix(tag, "noprefix="); bare {
		name := strings.LastIndexByte(rest, '/') + 1
		prefix, tag = rest[:name], rest[name:]
	}
	words := append(separators.Split(tag, 3), "")
	return prefix + words[0], words[1]
}

// addTaint replaces any taint with the same key and effect.
func addTaint(template *nodegroup.Template, taint nodegroup.Taint) {
	if settings.Scheduling(nil, []nodegroup.Taint{taint}) == nil {
		template.Taints = slices.DeleteFunc(template.Taints, func(t nodegroup.Taint) bool { return t.Key == taint.Key && t.Effect == taint.Effect })
		template.Taints = append(template.Taints, taint)
	}
}
