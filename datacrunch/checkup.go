package datacrunch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/internal/checkup"
	"github.com/nodegroupkit/nodegroupkit/internal/kubelet"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// This file finds the settings with which an order cannot work.

// smallestVolumeGB is the least that the cloud makes.
const smallestVolumeGB = 50

// flaws returns the settings that are known to be wrong without asking the cloud. They stop
// the group from growing, and not the client, since its machines must still be deleted.
func (g *group) flaws() (flaws []checkup.Setting) {
	need := func(holds bool, name, fix, format string, args ...any) {
		if !holds {
			flaws = append(flaws, checkup.Setting{Group: g.Name, Name: name, Fault: fmt.Sprintf(format, args...), Fix: fix})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(g.Labels)) {
		need(kubelet.AcceptsLabel(key), "labels", "Use a namespace of your own. If something else adds the label to the Node, give it in the group's template instead.",
			"the kubelet does not start with the label %s, so the machine would be billed and never join", key)
	}
	need(g.DiskGB >= smallestVolumeGB, "diskGB", "Raise diskGB.", "diskGB is %d, and the cloud makes no volume under %d GB", g.DiskGB, smallestVolumeGB)
	for _, v := range g.Volumes {
		need(v.SizeGB >= smallestVolumeGB, "volumes", "Raise sizeGB.", "a volume has %d GB, and the cloud makes none under %d GB", v.SizeGB, smallestVolumeGB)
		need(!strings.EqualFold(v.Type, "HDD"), "volumes", "Use the type NVMe.", "the cloud no longer makes HDD volumes")
	}
	if spotFirst := spotOrder[g.Purchase][0]; !spotFirst && g.Pricing == DynamicPrice {
		flaws = append(flaws, g.dynamicPricing())
	}
	return flaws
}

func (g *group) dynamicPricing() checkup.Setting {
	return checkup.Setting{Group: g.Name, Name: "pricing", Fault: "the cloud no longer sells on demand with dynamic pricing", Fix: "Set pricing to fixed, or leave it out."}
}

// named is an image, a location or an SSH key.
type named struct {
	ID    string `json:"id"`
	Image string `json:"image_type"`
	Code  string `json:"code"`
}

func (n named) String() string { return cmp.Or(n.Image, n.Code, n.ID) }

// checkSettings holds each group's settings against what the cloud offers.
func (d *driver) checkSettings(ctx context.Context) (settings []checkup.Setting) {
	var lists nodegroup.Catalog[[]named]
	for _, name := range slices.Sorted(maps.Keys(d.groups)) {
		g := d.groups[name]
		among := func(setting, what, path string, wanted ...string) checkup.Setting {
			offered, err := lists.Get(ctx, path, func(ctx context.Context) ([]named, error) {
				items, _, err := list[named](ctx, d.api, "check "+setting, path)
				return items, err
			})
			missing := slices.DeleteFunc(slices.Clone(wanted), func(value string) bool {
				return err != nil || slices.ContainsFunc(offered, func(n named) bool { return strings.EqualFold(n.ID, value) || n.String() == value })
			})
			checked := checkup.Setting{Group: name, Name: setting, Err: err}
			if len(missing) > 0 {
				checked.Fault, checked.Fix = fmt.Sprintf("%s is not among %s", strings.Join(missing, ", "), what), fmt.Sprintf("Choose from %v.", offered)
			}
			return checked
		}

		settings = append(settings, g.flaws()...)
		if g.Purchase == PreferSpot && g.Pricing == DynamicPrice {
			// Its orders work for as long as there are spot machines.
			settings = append(settings, g.dynamicPricing())
		}
		if _, err := d.instanceType(ctx, g, defaultCurrency); errors.Is(err, errNoSuchType) {
			settings = append(settings, checkup.Setting{Group: name, Name: "instanceType", Fault: "the cloud has no type " + g.InstanceType, Fix: "Choose one from the cloud's price list."})
		} else {
			// A type's own supported_os can keep an image that has been retired.
			settings = append(settings, checkup.Setting{Group: name, Name: "instanceType", Err: err},
				among("image", "the images that "+g.InstanceType+" can boot", "/images?instance_type="+url.QueryEscape(g.InstanceType), g.Image))
		}
		settings = append(settings,
			among("locations", "the cloud's locations", "/locations", g.Locations...),
			among("sshKeyIDs", "the project's SSH keys", "/ssh-keys", g.SSHKeyIDs...))
	}
	return settings
}
