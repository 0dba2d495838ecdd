package scaleway

import (
	"strings"

	"github.com/nodegroupkit/nodegroupkit/internal/settings"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

const tagPrefix = "k8s.scaleway.com/"

// applyTag adds the label or taint that Scaleway's cloud controller makes of a tag:
// [taint=][noprefix=]KEY[=VALUE][:EFFECT]. Like the controller, it skips a tag that
// Kubernetes would not accept.
func applyTag(template *nodegroup.Template, tag string) {
	tag, isTaint := strings.CutPrefix(tag, "taint=")
	tag, bare := strings.CutPrefix(tag, "noprefix=")
	var effect string
	if at := strings.LastIndexByte(tag, ':'); isTaint && at >= 0 {
		tag, effect = tag[:at], tag[at+1:]
	}
	key, value := tag, ""
	if at := strings.IndexAny(tag, "=: "); at >= 0 {
		key, value = tag[:at], tag[at+1:]
	}
	if !bare {
		key = tagPrefix + key
	}
	if taints := []nodegroup.Taint{{Key: key, Value: value, Effect: effect}}; isTaint && settings.Scheduling(nil, taints) == nil {
		template.Taints = append(template.Taints, taints...)
	} else if !isTaint && settings.Scheduling(map[string]string{key: value}, nil) == nil {
		template.Labels[key] = value
	}
}
