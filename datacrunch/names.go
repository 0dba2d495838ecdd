package datacrunch

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"
)

// The tags and names here are stored in users' accounts. Every later release must
// still know them, and a test pins them.

const (
	clusterTag = "nodegroupkit-cluster"
	groupTag   = "nodegroupkit-group"
	// formTag keeps a machine's provider ID what it was at boot, whatever the configuration becomes.
	formTag = "nodegroupkit-provider-id"
	// description is never the group's name alone, by which other autoscalers would take
	// an instance for theirs.
	description = "Managed by nodegroupkit"

	// Hostnames are at most 60 characters: a prefix, a location and a serial.
	maxPrefix, maxLocation, serialLength = 36, 12, 10
)

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:6])
}

// markOf begins the name of each volume and script of one group of one cluster.
// Scripts have no tags, and those of volumes are too new to rely on.
func markOf(cluster, group string) string { return "ngk-" + digest(cluster+"/"+group) + "-" }

var notInHostname = regexp.MustCompile(`[^a-z0-9]+`)

func hostnamePrefix(name string) string {
	prefix := notInHostname.ReplaceAllString(strings.ToLower(name), "-")
	return strings.Trim(prefix[:min(len(prefix), maxPrefix)], "-") + "-"
}

// newHostname holds the location, since that is all that a node can learn it from.
func (g *group) newHostname(location string) string {
	return hostnamePrefix(g.HostnamePrefix) + strings.ToLower(location) + "-" + digest(rand.Text())[:serialLength]
}

// serialOf returns the random end of a hostname, which its volumes' names have too.
func serialOf(hostname string) string { return hostname[strings.LastIndexByte(hostname, '-')+1:] }

// volumeName takes "os", or an extra volume's number.
func (g *group) volumeName(hostname, role string) string {
	return g.mark + serialOf(hostname) + "-" + role
}

func (g *group) scriptName(text string) string { return g.mark + "script-" + digest(text) }

// A name must match to its end, so that a user's copy, "NAME-backup", is not ours.
var (
	volumeNames = regexp.MustCompile(`^[0-9a-f]{10}-(?:os|[1-9][0-9]?)$`)
	scriptNames = regexp.MustCompile(`^script-[0-9a-f]{12}$`)
)

// volumeSerial returns the serial of the machine that we made a volume for, or ""
// if it is not this group's.
func (g *group) volumeSerial(name string) string {
	if rest, marked := strings.CutPrefix(name, g.mark); marked && volumeNames.MatchString(rest) {
		return rest[:serialLength]
	}
	return ""
}

func (g *group) ownsScript(name string) bool {
	rest, marked := strings.CutPrefix(name, g.mark)
	return marked && scriptNames.MatchString(rest)
}
