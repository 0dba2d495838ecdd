package scaleway

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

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
	if isTaint {
		at := strings.LastIndexByte(tag, ':')
		if effect = tag[at+1:]; at < 0 || !slices.Contains([]string{"NoSchedule", "PreferNoSchedule", "NoExecute"}, effect) {
			return
		}
		tag = tag[:at]
	}
	key, value := tag, ""
	if at := strings.IndexAny(tag, "=: "); at >= 0 {
		key, value = tag[:at], tag[at+1:]
	}
	if !bare {
		key = tagPrefix + key
	}
	switch {
	case len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) > 0:
	case isTaint:
		template.Taints = append(template.Taints, nodegroup.Taint{Key: key, Value: value, Effect: effect})
	default:
		template.Labels[key] = value
	}
}
