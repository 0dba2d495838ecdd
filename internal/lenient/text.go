package lenient

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// Addresses parses IP addresses, and leaves out whatever is not one.
func Addresses(texts ...string) (addresses []netip.Addr) {
	for _, text := range texts {
		if address, err := netip.ParseAddr(text); err == nil {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// Mentions reports whether text has one of the lower-case phrases, in any case.
func Mentions(text string, phrases ...string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

// Wording holds the lower-case phrases in which a cloud tells of a shortage.
type Wording struct {
	Quota, NoCapacity []string
}

// Reason classes the free text of a failure.
func (w Wording) Reason(text string) nodegroup.Reason {
	switch {
	case Mentions(text, w.Quota...):
		return nodegroup.ReasonQuota
	case Mentions(text, w.NoCapacity...):
		return nodegroup.ReasonNoCapacity
	}
	return nodegroup.ReasonOther
}
