package datacrunch

import (
	"strings"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// Form is a way to spell a provider ID. Lookups take every form. The one that a
// client reports must be the one that the cluster's nodes carry.
type Form string

// The forms of a provider ID.
const (
	// FormVerdacloud is verdacloud://fin-01/HOSTNAME, as the vendor's controllers write it.
	FormVerdacloud Form = "verdacloud"
	// FormVerdacloudUpper is verdacloud://FIN-01/HOSTNAME.
	FormVerdacloudUpper Form = "verdacloud-upper"
	// FormDataCrunch is datacrunch://HOSTNAME, which scripts build from $INSTANCE_ID.
	FormDataCrunch Form = "datacrunch"
	// FormDataCrunchLocation is datacrunch://FIN-01/HOSTNAME.
	FormDataCrunchLocation Form = "datacrunch-location"
	// FormVerda is verda://HOSTNAME.
	FormVerda Form = "verda"
)

// spell returns "" for a form that is not known.
func (f Form) spell(location, lowerLocation, hostname string) string {
	switch f {
	case FormVerdacloud:
		return "verdacloud://" + lowerLocation + "/" + hostname
	case FormVerdacloudUpper:
		return "verdacloud://" + location + "/" + hostname
	case FormDataCrunch:
		return "datacrunch://" + hostname
	case FormDataCrunchLocation:
		return "datacrunch://" + location + "/" + hostname
	case FormVerda:
		return "verda://" + hostname
	}
	return ""
}

func (f Form) known() bool { return f.spell("", "", "") != "" }

func (f Form) of(location, hostname string) string {
	return f.spell(strings.ToUpper(location), strings.ToLower(location), hostname)
}

// keys returns the instance ID or hostname that every form ends in.
func keys(ref nodegroup.NodeRef) []string {
	scheme, rest, _ := strings.Cut(ref.ProviderID, "://")
	last := rest[strings.LastIndexByte(rest, '/')+1:]
	if last == "" || scheme != "verdacloud" && scheme != "datacrunch" && scheme != "verda" {
		return nil
	}
	return []string{strings.ToLower(last)}
}
