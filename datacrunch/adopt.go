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
	parts := strings.Split(strings.ToLower(i.Hostname), "-vm-")
	if marker := clusterMarker.FindStringSubmatch(i.Description); len(parts) != 2 || marker != nil && marker[1] != d.cluster {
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
