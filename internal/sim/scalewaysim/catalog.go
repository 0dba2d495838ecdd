package scalewaysim

import (
	"fmt"
	"net/http"
	"strconv"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

// typeNames is as long as the real list, with the pools' type on the last page.
func typeNames() []string {
	var names []string
	for i := range 134 {
		names = append(names, fmt.Sprint("FILLER-", i))
	}
	return append(names, "PRO2-XXS")
}

func listServerTypes(w http.ResponseWriter, r *http.Request) {
	names, servers := typeNames(), sim.Object{}
	for _, name := range page(r, names, "per_page", 50) {
		// The price is 0, as it has been reported to be.
		servers[name] = sim.Object{"arch": "x86_64", "ncpus": 1, "ram": 1 << 30, "gpu": 0, "gpu_info": nil, "hourly_price": 0}
		if name == "PRO2-XXS" {
			servers[name] = sim.Object{"arch": "x86_64", "ncpus": 2, "ram": 8 << 30, "gpu": 0, "gpu_info": nil, "hourly_price": 0}
		}
	}
	w.Header().Set("X-Total-Count", strconv.Itoa(len(names)))
	sim.WriteJSON(w, http.StatusOK, sim.Object{"servers": servers})
}

func listProducts(w http.ResponseWriter, _ *http.Request) {
	sim.WriteJSON(w, http.StatusOK, sim.Object{"total_count": 1, "products": []sim.Object{{
		"sku": "/compute/pro2_xxs/run_par2", "product": "PRO2-XXS", "locality": sim.Object{"zone": Zone},
		"price":           sim.Object{"retail_price": sim.Object{"currency_code": "EUR", "units": 0, "nanos": 56_100_000}},
		"properties":      sim.Object{"instance": sim.Object{"offer_id": "PRO2-XXS"}},
		"unit_of_measure": sim.Object{"unit": "hour", "size": 1},
	}}})
}
