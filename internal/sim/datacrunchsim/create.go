package datacrunchsim

import (
	"cmp"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

// strays is the fleet's group for instances whose tags name no other.
const strays = "strays"

type order struct {
	Type                                            string `json:"instance_type"`
	Image, Hostname, Description, Contract, Pricing string
	Location                                        string   `json:"location_code"`
	SSHKeys                                         []string `json:"ssh_key_ids"`
	Script                                          string   `json:"startup_script_id"`
	Spot                                            bool     `json:"is_spot"`
	Tags                                            []struct{ Key, Value string }
	OSVolume                                        *volumeOrder `json:"os_volume"`
	Volumes                                         []volumeOrder
}

type volumeOrder struct {
	Name, Type string
	Size       int
	OnEviction string `json:"on_spot_discontinue"`
}

var (
	hostnames = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,58}[a-z0-9])?$`)
	fates     = map[string]string{"keep_detached": detached, "move_to_trash": trashed, "delete_permanently": purged}
	noStock   = &refusal{http.StatusServiceUnavailable, "service_unavailable", "Not enough resources to deploy this instance type"}
)

func (o *order) volumes() []volumeOrder {
	return append([]volumeOrder{*cmp.Or(o.OSVolume, &volumeOrder{Name: "OS-" + o.Hostname, Size: 50})}, o.Volumes...)
}

func (a *Account) check(o *order) *refusal {
	switch {
	case !slices.ContainsFunc(instanceTypes, func(t instanceType) bool { return t.name == o.Type }):
		return invalid("Invalid instance type")
	case !slices.Contains(locations, o.Location):
		return invalid("Invalid location_code")
	case a.volumes[o.Image] != nil && o.OSVolume != nil:
		return invalid("os_volume cannot be set when the image is a volume")
	case !slices.Contains(a.imagesOf(""), o.Image):
		return &refusal{http.StatusNotFound, "not_found", "Image not found"}
	case !slices.Contains(a.imagesOf(o.Type), o.Image):
		return invalid("Operating system is not valid for this instance type")
	case !hostnames.MatchString(o.Hostname), o.Description == "", len(o.SSHKeys) == 0, len(o.Tags) > 10:
		return invalid("Invalid hostname, description, ssh_key_ids or tags")
	case o.Contract != "" && (o.Contract == "SPOT") != o.Spot, o.Pricing != "" && o.Pricing != "FIXED_PRICE":
		return invalid("Invalid contract or pricing")
	case o.Script != "" && !slices.ContainsFunc(a.scripts, func(s Script) bool { return s.ID == o.Script }):
		return invalid("Invalid startup script id")
	}
	gb := 0
	for n, v := range o.volumes() {
		if v.OnEviction != "" && (!o.Spot || fates[v.OnEviction] == "") {
			return invalid("on_spot_discontinue is only allowed for spot instances")
		}
		if gb += v.Size; v.Name == "" || v.Size < 50 || n > 0 && v.Type != "NVMe" || n == 0 && v.Type != "" {
			return invalid("Invalid volume")
		}
	}
	if a.storageQuota > 0 && a.storageUsed()+gb > a.storageQuota {
		return invalid("Storage quota exceeded")
	}
	return nil
}

func (a *Account) createInstance(w http.ResponseWriter, r *http.Request) *refusal {
	var o order
	if refused := decode(r, &o); refused != nil {
		return refused
	}
	if refused := a.check(&o); refused != nil {
		return refused
	}
	i := &instance{Instance: Instance{Offer: Offer{o.Location, o.Spot}, Type: o.Type, Description: o.Description, Script: o.Script, Tags: map[string]string{}}}
	for _, tag := range o.Tags {
		i.Tags[strings.ToLower(tag.Key)] = tag.Value
	}
	m, err := a.place(i, o.Hostname)
	if err == nil || a.refusalLeavesVolumes {
		for n, v := range o.volumes() {
			// An instance that is not spot and ends from outside was deleted in the console.
			fate := detached
			if n == 0 && !o.Spot {
				fate = trashed
			}
			a.addVolume(&Volume{Name: v.Name, GB: v.Size, os: n == 0, fate: cmp.Or(fates[v.OnEviction], fate)}, m.ID)
		}
	}
	switch {
	case errors.Is(err, sim.ErrQuota):
		return invalid("GPU quota exceeded")
	case err != nil:
		return noStock
	}
	a.writeID(w, http.StatusAccepted, m.ID)
	return nil
}

// place orders the instance's machine in the fleet.
func (a *Account) place(i *instance, hostname string) (m sim.Machine, err error) {
	stock, limited := a.stock[i.Offer]
	if limited && stock == 0 {
		return m, sim.ErrNoStock
	}
	if err = sim.ErrNotFound; i.Tags[clusterTag] == clusterOf(a.cloud) {
		m, err = a.cloud.Create(i.Tags[groupTag], hostname)
	}
	if errors.Is(err, sim.ErrNotFound) {
		if _, exists := a.cloud.Group(strays); !exists {
			a.cloud.AddGroup(sim.GroupSpec{Name: strays, Foreign: true})
		}
		m, err = a.cloud.Create(strays, hostname)
	}
	if err != nil {
		return m, err
	}
	if a.instances[m.ID] = i; limited {
		a.stock[i.Offer]--
	}
	return m, nil
}
