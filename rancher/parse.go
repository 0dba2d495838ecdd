package rancher

import (
	"iter"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodegroupkit/nodegroupkit/internal/quantity"
	"github.com/nodegroupkit/nodegroupkit/internal/settings"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// This file has the forms that annotations and kubelet arguments share.

func parseQuantity(text string, scale resource.Scale) (amount int64, ok bool) {
	parsed, err := quantity.Parse(text)
	return parsed.ScaledValue(scale), err == nil
}

// parseTaint reads KEY=VALUE:EFFECT or KEY:EFFECT.
func parseTaint(text string) (taint nodegroup.Taint, ok bool) {
	pair, effect, _ := strings.Cut(text, ":")
	key, value, _ := strings.Cut(pair, "=")
	return nodegroup.Taint{Key: key, Value: value, Effect: effect}, key != "" && settings.IsTaintEffect(effect)
}

// items yields the parts of a list with commas, without spaces and empty ones.
func items(list string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for item := range strings.SplitSeq(list, ",") {
			if item = strings.TrimSpace(item); item != "" && !yield(item) {
				return
			}
		}
	}
}
