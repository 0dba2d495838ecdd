package datacrunch

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/settings"
	"github.com/nodegroupkit/nodegroupkit/internal/textfile"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// Group says what to order for each node of a group. A change applies to new nodes only.
type Group struct {
	// Name is the group's ID too, and is put in a tag of each instance.
	Name string `json:"name" yaml:"name"`
	// MinSize and MaxSize give way to [nodegroup.WithBounds].
	MinSize int `json:"minSize" yaml:"minSize"`
	MaxSize int `json:"maxSize" yaml:"maxSize"`

	// InstanceType is a name such as "1H100.80S.30V".
	InstanceType string `json:"instanceType" yaml:"instanceType"`
	// Locations, such as "FIN-01", are tried in order.
	Locations []string `json:"locations" yaml:"locations"`
	// Purchase defaults to [OnDemand].
	Purchase Purchase `json:"purchase" yaml:"purchase"`
	// Pricing applies on demand only. By default the cloud chooses.
	Pricing Pricing `json:"pricing" yaml:"pricing"`

	// Image is an image's name or ID, not a volume's.
	Image     string   `json:"image" yaml:"image"`
	SSHKeyIDs []string `json:"sshKeyIDs" yaml:"sshKeyIDs"`
	// DiskGB is the size of the OS volume, 50 by default.
	DiskGB int `json:"diskGB" yaml:"diskGB"`
	// Volumes are made for each node, and deleted with it.
	Volumes []Volume `json:"volumes" yaml:"volumes"`
	Script  Script   `json:"script" yaml:"script"`

	// Labels and Taints go into the template, and to the script.
	Labels map[string]string `json:"labels" yaml:"labels"`
	Taints []nodegroup.Taint `json:"taints" yaml:"taints"`
	// GPUs replaces the instance type's count in the template, for cards split with MIG.
	GPUs *int `json:"gpus" yaml:"gpus"`

	// HostnamePrefix defaults to Name.
	HostnamePrefix string `json:"hostnamePrefix" yaml:"hostnamePrefix"`
	// ProviderID defaults to [FormVerdacloud], or to [FormDataCrunch] if the script
	// has "datacrunch://" in it.
	ProviderID Form `json:"providerID" yaml:"providerID"`
}

// Volume is an extra disk.
type Volume struct {
	SizeGB int `json:"sizeGB" yaml:"sizeGB"`
	// Type defaults to "NVMe", which is the only one that the cloud still makes.
	Type string `json:"type" yaml:"type"`
}

// Purchase says whether to buy spot or on-demand instances.
type Purchase string

// The ways to buy. The preferred kind is tried in every location before the other is.
const (
	OnDemand       Purchase = "onDemand"
	Spot           Purchase = "spot"
	PreferSpot     Purchase = "preferSpot"
	PreferOnDemand Purchase = "preferOnDemand"
)

var spotOrder = map[Purchase][]bool{OnDemand: {false}, Spot: {true}, PreferSpot: {true, false}, PreferOnDemand: {false, true}}

// Pricing is how an on-demand instance is billed.
type Pricing string

// The pricing options. The cloud now sells only at a fixed price.
const (
	FixedPrice   Pricing = "fixed"
	DynamicPrice Pricing = "dynamic"
)

const (
	defaultDiskGB = 50
	maxVolumeGB   = 1_000_000
	// maxVolumes is what volumeNames allows.
	maxVolumes = 99

	typeLabel   = "node.kubernetes.io/instance-type"
	regionLabel = "topology.kubernetes.io/region"
	zoneLabel   = "topology.kubernetes.io/zone"
)

// over returns a copy of g, completed from the defaults.
func (g Group) over(defaults Group) Group {
	g.InstanceType, g.Image = cmp.Or(g.InstanceType, defaults.InstanceType), cmp.Or(g.Image, defaults.Image)
	g.Purchase, g.Pricing = cmp.Or(g.Purchase, defaults.Purchase), cmp.Or(g.Pricing, defaults.Pricing)
	g.DiskGB, g.ProviderID = cmp.Or(g.DiskGB, defaults.DiskGB), cmp.Or(g.ProviderID, defaults.ProviderID)
	g.Locations, g.SSHKeyIDs = orList(g.Locations, defaults.Locations), orList(g.SSHKeyIDs, defaults.SSHKeyIDs)
	g.Volumes, g.Script = orList(g.Volumes, defaults.Volumes), g.Script.over(defaults.Script)
	if gpus := cmp.Or(g.GPUs, defaults.GPUs); gpus != nil {
		g.GPUs = new(*gpus)
	}
	merged := nodegroup.Template{Labels: defaults.Labels, Taints: defaults.Taints}.Merge(nodegroup.Template{Labels: g.Labels, Taints: g.Taints})
	g.Labels, g.Taints = merged.Labels, merged.Taints
	return g
}

// orList takes an empty list that is not nil for a choice.
func orList[T any](list, fallback []T) []T {
	if list == nil {
		list = fallback
	}
	return slices.Clone(list)
}

// group is a Group with every default filled in.
type group struct {
	Group
	cluster, mark string
	// tidied needs no lock: a group's clean-ups take turns.
	tidied time.Time

	// These are the only grounds for deleting a volume that no instance has. deleted holds
	// the IDs of the volumes that we had made for an instance, and that it had when we
	// deleted it. refused and unanswered hold the serials of our creates that ended so.
	deleted, refused, unanswered record
}

func newGroup(cluster string, g Group) *group {
	g.Name, g.Image = trimmed(g.Name), trimmed(g.Image)
	g.InstanceType = strings.ToUpper(trimmed(g.InstanceType))
	g.HostnamePrefix = cmp.Or(trimmed(g.HostnamePrefix), g.Name)
	g.Purchase, g.DiskGB = cmp.Or(trimmed(g.Purchase), OnDemand), cmp.Or(g.DiskGB, defaultDiskGB)
	g.Pricing, g.ProviderID = trimmed(g.Pricing), trimmed(g.ProviderID)
	for n, taint := range g.Taints {
		g.Taints[n] = nodegroup.Taint{Key: trimmed(taint.Key), Value: trimmed(taint.Value), Effect: trimmed(taint.Effect)}
	}
	for n := range g.Locations {
		g.Locations[n] = strings.ToUpper(trimmed(g.Locations[n]))
	}
	for n := range g.SSHKeyIDs {
		g.SSHKeyIDs[n] = trimmed(g.SSHKeyIDs[n])
	}
	for n := range g.Volumes {
		g.Volumes[n].Type = cmp.Or(trimmed(g.Volumes[n].Type), "NVMe")
	}
	if g.ProviderID == "" {
		g.ProviderID = FormVerdacloud
		// A script that cannot be read is one of the group's faults.
		if text, _ := g.Script.read(); strings.Contains(withoutComments(text), "datacrunch://") {
			g.ProviderID = FormDataCrunch
		}
	}
	labels := map[string]string{typeLabel: g.InstanceType}
	if len(g.Locations) == 1 {
		labels[regionLabel], labels[zoneLabel] = strings.ToLower(g.Locations[0]), strings.ToLower(g.Locations[0])
	}
	if hasGPUs(g.InstanceType) {
		// By these an autoscaler knows that a node's GPUs are yet to show, and buys no more.
		labels["verda.com/accelerator"], labels["nvidia.com/gpu.present"] = g.InstanceType, "true"
	}
	for key, value := range g.Labels {
		labels[trimmed(key)] = trimmed(value)
	}
	g.Labels = labels
	return &group{Group: g, cluster: cluster, mark: markOf(cluster, g.Name)}
}

func trimmed[T ~string](text T) T { return T(strings.TrimSpace(string(text))) }

func hasGPUs(instanceType string) bool { return !strings.HasPrefix(instanceType, "CPU.") }

var locations = regexp.MustCompile(`^[A-Z]+-[0-9]+$`)

func (g *group) faults() (faults settings.Faults) {
	// The text of a fault follows its key.
	need := func(holds bool, key, format string, args ...any) {
		if !holds {
			faults = append(faults, settings.Fault{Key: key, Text: key + " " + fmt.Sprintf(format, args...)})
		}
	}
	quote := textfile.Quote
	need(names.MatchString(g.Name), "name", "%s is not %s", quote(g.Name), nameRule)
	need(g.HostnamePrefix == g.Name || names.MatchString(g.HostnamePrefix), "hostnamePrefix", "%s is not %s", quote(g.HostnamePrefix), nameRule)
	need(0 <= g.MinSize && g.MinSize <= g.MaxSize, "minSize", "%d and maxSize %d: need 0 <= minSize <= maxSize", g.MinSize, g.MaxSize)
	need(g.InstanceType != "", "instanceType", "is not set")
	need(g.Image != "", "image", "is not set")
	need(len(g.SSHKeyIDs) > 0 && !slices.Contains(g.SSHKeyIDs, ""), "sshKeyIDs", "is not set, or has an empty one")
	need(len(g.Locations) > 0, "locations", "is not set")
	given := map[string]bool{}
	for _, location := range g.Locations {
		need(locations.MatchString(location) && len(location) <= maxLocation, "locations", "has %s, which is not a code such as FIN-01", quote(location))
		need(!given[location], "locations", "has %s, which is given twice", quote(location))
		given[location] = true
	}
	need(spotOrder[g.Purchase] != nil, "purchase", "%s is not onDemand, spot, preferSpot or preferOnDemand", quote(string(g.Purchase)))
	need(g.Pricing == "" || g.Pricing == FixedPrice || g.Pricing == DynamicPrice, "pricing", "%s is not fixed or dynamic", quote(string(g.Pricing)))
	need(g.ProviderID.known(), "providerID", "%s is not verdacloud, verdacloud-upper, datacrunch, datacrunch-location or verda", quote(string(g.ProviderID)))
	need(g.GPUs == nil || *g.GPUs >= 0, "gpus", "is negative")
	need(0 < g.DiskGB && g.DiskGB <= maxVolumeGB, "diskGB", "%d is not from 1 to %d", g.DiskGB, maxVolumeGB)
	need(len(g.Volumes) <= maxVolumes, "volumes", "has more than %d", maxVolumes)
	for _, v := range g.Volumes {
		need(0 < v.SizeGB && v.SizeGB <= maxVolumeGB, "volumes", "has a sizeGB of %d, which is not from 1 to %d", v.SizeGB, maxVolumeGB)
	}
	// The kubelet would refuse to start, on a machine that is already billed.
	faults = append(faults, settings.Scheduling(g.Labels, g.Taints)...)
	// The variables are left out: one from a function could send a request.
	_, err := g.render(func(nodegroup.Secret) (string, error) { return "unknown", nil })
	need(err == nil, "script", "cannot be used: %v", err)
	return faults
}

// offers returns the ways to buy a node, best first.
func (g *group) offers() (offers []nodegroup.Offer) {
	for _, spot := range spotOrder[g.Purchase] {
		for _, location := range g.Locations {
			offers = append(offers, nodegroup.Offer{InstanceType: g.InstanceType, Zone: strings.ToLower(location), Spot: spot})
		}
	}
	return offers
}
