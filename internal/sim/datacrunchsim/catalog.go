package datacrunchsim

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

type instanceType struct {
	name, model         string
	cores, memory, gpus int
	onDemand, spot      float64
}

var instanceTypes = []instanceType{
	{InstanceType, "H100", 30, 120, 1, 2.4, 0.8},
	{"1A100.22V", "A100 80GB", 22, 120, 1, 1.2, 0.4},
	{"1GB300.32V", "GB300", 32, 225, 1, 8, 2.8},
	{"CPU.4V.16G", "CPU Node", 4, 16, 0, 0.04, 0.01},
}

var locations = []string{"FIN-01", "FIN-02", "FIN-03"}

// retiredImages are still in a type's supported_os, but can no longer be booted.
var retiredImages = []string{"ubuntu-24.04", "ubuntu-24.04-cuda-12.8-open-docker"}

func (t instanceType) images() []string {
	if t.gpus == 0 {
		return []string{Image}
	}
	return []string{Image, "24.04.cuda12.9.docker"}
}

// imagesOf returns the images that a type can boot, or with "" all of them.
func (a *Account) imagesOf(name string) []string {
	return append(typeNamed(name).images(), a.moreImages...)
}

// AddImages lets every type boot these images too.
func (a *Account) AddImages(images ...string) {
	defer a.lock()()
	a.moreImages = append(a.moreImages, images...)
}

func (a *Account) listImages(w http.ResponseWriter, r *http.Request) *refusal {
	images := []sim.Object{}
	for n, image := range a.imagesOf(r.URL.Query().Get("instance_type")) {
		images = append(images, sim.Object{"id": fmt.Sprintf("55555555-5555-4555-8555-%012d", n), "image_type": image, "name": "Ubuntu " + image, "is_default": n == 0})
	}
	sim.WriteJSON(w, http.StatusOK, images)
	return nil
}

func listLocations(w http.ResponseWriter, _ *http.Request) *refusal {
	var all []sim.Object
	for n, code := range locations {
		all = append(all, sim.Object{"code": code, "name": fmt.Sprint("Finland ", n+1), "country_code": "FI"})
	}
	sim.WriteJSON(w, http.StatusOK, all)
	return nil
}

func listSSHKeys(w http.ResponseWriter, _ *http.Request) *refusal {
	sim.WriteJSON(w, http.StatusOK, []sim.Object{{"id": SSHKeyID, "name": "simulated", "key": "ssh-ed25519 AAAA"}})
	return nil
}

// listStock leaves out a location that has nothing, as the cloud may. It knows nothing of a
// shortage that is set for a group, as the cloud's list may miss one too.
func (a *Account) listStock(w http.ResponseWriter, r *http.Request) *refusal {
	all := []sim.Object{}
	for _, location := range locations {
		if stock, limited := a.stock[Offer{location, r.URL.Query().Get("is_spot") == "true"}]; !limited || stock > 0 {
			var names []string
			for _, t := range instanceTypes {
				names = append(names, t.name)
			}
			all = append(all, sim.Object{"location_code": location, "availabilities": names})
		}
	}
	sim.WriteJSON(w, http.StatusOK, all)
	return nil
}

// pricePerHour makes each location cost a quarter more than the first does.
func (t instanceType) pricePerHour(offer Offer) float64 {
	price := t.onDemand
	if offer.Spot {
		price = t.spot
	}
	return price * (1 + float64(max(0, slices.Index(locations, offer.Location)))/4)
}

func typeNamed(name string) instanceType {
	return instanceTypes[max(0, slices.IndexFunc(instanceTypes, func(t instanceType) bool { return t.name == name }))]
}

func listTypes(w http.ResponseWriter, r *http.Request) *refusal {
	var types []sim.Object
	currency := cmp.Or(r.URL.Query().Get("currency"), "usd")
	rate, offered := map[string]float64{"usd": 1, "eur": 0.875}[currency]
	if !offered {
		return invalid("Invalid currency")
	}
	for n, t := range instanceTypes {
		t.onDemand, t.spot = t.onDemand*rate, t.spot*rate
		var prices []sim.Object
		for _, location := range locations {
			prices = append(prices, sim.Object{
				"location_code":  location,
				"price_per_hour": fmt.Sprintf("%.4f", t.pricePerHour(Offer{location, false})), "spot_price": fmt.Sprintf("%.4f", t.pricePerHour(Offer{location, true})),
			})
		}
		maker := "NVIDIA"
		if t.gpus == 0 {
			maker = "AMD"
		}
		types = append(types, sim.Object{
			"id": fmt.Sprintf("44444444-4444-4444-8444-%012d", n), "instance_type": t.name, "model": t.model, "name": t.model, "manufacturer": maker,
			"cpu":        sim.Object{"description": "", "number_of_cores": t.cores},
			"memory":     sim.Object{"description": "", "size_in_gigabytes": t.memory},
			"gpu":        sim.Object{"description": "", "number_of_gpus": t.gpus},
			"gpu_memory": sim.Object{"description": "", "size_in_gigabytes": 80 * t.gpus},
			"storage":    sim.Object{"description": "dynamic"},
			"currency":   currency, "price_per_hour": fmt.Sprint(t.onDemand), "spot_price": fmt.Sprint(t.spot), "location_prices": prices,
			"p2p": nil, "display_name": nil, "deploy_warning": nil, "supported_os": append(t.images(), retiredImages...),
		})
	}
	sim.WriteJSON(w, http.StatusOK, types)
	return nil
}
