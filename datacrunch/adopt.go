package datacrunch

import (
	"regexp"
	"strings"
)

var (
	hexSuffix = regexp.MustCompile(`^[0-9a-f]{1,16}$`)
	// One release of the vendor's provider names its cluster in the description.
	clusterMarker = regexp.MustCompile(`\bcluster=([\w.-]+)`)
)

// adopter returns the group for which one of the existing autoscaler providers made
// an untagged instance, if any, and the provider ID that its node carries.
func (d *driver) adopter(i *instance) (name, providerID string) {
	// Pull request 8351 goes by the description alone, which a person might type too.
	if suffix, named := strings.CutPrefix(i.Hostname, i.Description+"-"); named && d.groups[i.Description] != nil && hexSuffix.MatchString(suffix) {
		return i.Description, FormDataCrunch.of("", i.ID)
	}
	// The vendor's goes by the prefix alone, and would take a person's "gpu-vm-1" too.
	parts := strings.Split(strings.ToLower(i.Hostname), "-vm-")
	generated := len(parts) == 2 && strings.HasPrefix(parts[1], strings.ToLower(i.Location)+"-")
	if marker := clusterMarker.FindStringSubmatch(i.Description); !generated || marker != nil && marker[1] != d.cluster {
		return "", ""
	}
	for _, g := range d.groups {
		if !strings.EqualFold(parts[0], g.HostnamePrefix) {
			continue
		}
		form := g.ProviderID
		if form == FormDataCrunch || form == FormVerda {
			// The vendor's provider has always put the location in.
			form = FormVerdacloud
		}
		return g.Name, form.of(i.Location, i.Hostname)
	}
	return "", ""
}
