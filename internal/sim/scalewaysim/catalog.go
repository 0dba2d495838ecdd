package scalewaysim

import (
	"fmt"
	"net/http"
	"strconv"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

// The pools' server types.
const plainType, gpuType = "PRO2-XXS", "L4-1-24G"

// nodeType is spelt as in a pool.
func nodeType(g sim.Group) string {
	if g.HasGPUs() {
		return "l4_1_24g"
	}
	return "pro2_xxs"
}

// typeNames is as long as the real list, with the pools' types on the last page.
func typeNames() []string {
	var names []string
	for i := range 133 {
		names = append(names, fmt.Sprint("FILLER-", i))
	}
	return append(names, gpuType, plainType)
}

// byType serves a page of what describe says of each server type.
func byType(describe func(name string) sim.Object) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		names, servers := typeNames(), sim.Object{}
		for _, name := range page(r, names, "per_page", 50) {
			servers[name] = describe(name)
		}
		w.Header().Set("X-Total-Count", strconv.Itoa(len(names)))
		sim.WriteJSON(w, http.StatusOK, sim.Object{"servers": servers})
	}
}

// serverType has a price of 0, as it has been reported to be.
func serverType(name string) sim.Object {
	switch name {
	case plainType:
		return sim.Object{"arch": "x86_64", "ncpus": 2, "ram": 8 << 30, "gpu": 0, "gpu_info": nil, "hourly_price": 0}
	case gpuType:
		card := sim.Object{"gpu_manufacturer": "NVIDIA", "gpu_name": "L4", "gpu_memory": 24 << 30}
		return sim.Object{"arch": "x86_64", "ncpus": 8, "ram": 48 << 30, "gpu": 1, "gpu_info": card, "hourly_price": 0}
	}
	return sim.Object{"arch": "x86_64", "ncpus": 1, "ram": 1 << 30, "gpu": 0, "gpu_info": nil, "hourly_price": 0}
}

// availability knows nothing of a shortage that is set for a group, as the cloud's list may miss one too.
func availability(name string) sim.Object {
	switch name {
	case plainType:
		return sim.Object{"availability": "available"}
	case gpuType:
		return sim.Object{"availability": "scarce"}
	}
	return sim.Object{"availability": "shortage"}
}

func listProducts(w http.ResponseWriter, _ *http.Request) {
	product := func(sku, name string, nanos int, unit string) sim.Object {
		return sim.Object{
			"sku": "/compute/" + sku + "/run_par2", "product": name, "locality": sim.Object{"zone": Zone},
			"price":           sim.Object{"retail_price": sim.Object{"currency_code": "EUR", "units": 0, "nanos": nanos}},
			"properties":      sim.Object{"instance": sim.Object{"offer_id": name}},
			"unit_of_measure": sim.Object{"unit": unit, "size": 1},
		}
	}
	sim.WriteJSON(w, http.StatusOK, sim.Object{"total_count": 2, "products": []sim.Object{
		product("pro2_xxs", plainType, 56_100_000, "hour"), product("l4_1_24g", gpuType, 13_125_000, "minute"),
	}})
}
