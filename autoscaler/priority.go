package autoscaler

import (
	"regexp"
	"slices"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// idFor returns the ID by which the autoscaler is to know a new group. It is chosen once, since
// the autoscaler would take another ID for another group. a.mu is held.
func (a *Adapter) idFor(seen *nodegroup.GroupSnapshot, snapshot *nodegroup.Snapshot) string {
	matchesOnly := func(this, other string) bool {
		return slices.ContainsFunc(a.rules, func(rule *regexp.Regexp) bool { return rule.MatchString(this) && !rule.MatchString(other) })
	}
	id := seen.ID
	if a.known[id] != nil {
		// An older group is known by its name, which is this one's ID.
		id = seen.Cloud + "/" + id
	}
	if !matchesOnly(seen.Name, seen.ID) {
		return id
	}
	shared := a.known[seen.Name] != nil || slices.ContainsFunc(snapshot.Groups, func(other *nodegroup.GroupSnapshot) bool {
		return other != seen && offerable(other) && (other.Name == seen.Name || other.ID == seen.Name)
	})
	if shared || matchesOnly(seen.ID, seen.Name) {
		a.log.Warn("a priority rule that names a group has no effect, since another group has that name or another rule has its ID: use the ID",
			"group", seen.ID, "groupName", seen.Name)
		return id
	}
	return seen.Name
}
