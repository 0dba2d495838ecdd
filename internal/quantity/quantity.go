// Package quantity reads Kubernetes quantities from text that nobody has checked.
package quantity

import (
	"errors"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// plausible keeps out the exponents on which the parser would work for hours.
var plausible = regexp.MustCompile(`^[-+]?[0-9.]{1,30}([A-Za-z]{0,3}|[eE][-+]?[0-9]{1,2})$`)

// Parse returns a quantity from 0 to 1Pi, whose value in thousandths thus fits an int64.
// Its error does not quote the text.
func Parse(text string) (resource.Quantity, error) {
	if text = strings.TrimSpace(text); plausible.MatchString(text) {
		if parsed, err := resource.ParseQuantity(text); err == nil && parsed.Sign() >= 0 && parsed.CmpInt64(1<<50) <= 0 {
			return parsed, nil
		}
	}
	if strings.HasSuffix(strings.ToUpper(text), "B") {
		return resource.Quantity{}, errors.New("a Kubernetes quantity has no B: write Gi for GiB, and G for GB")
	}
	return resource.Quantity{}, errors.New("it must be a Kubernetes quantity from 0 to 1Pi, such as 4, 250m or 16Gi")
}
