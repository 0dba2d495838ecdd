package exoscalesim

import (
	"net/http"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

// PricesPath is the price list's place on Exoscale's portal. Here one address serves that and the API.
const PricesPath = "/api/pricing/opencompute"

const (
	plainTypeID = "44444444-4444-4444-8444-444444444444"
	gpuTypeID   = "66666666-6666-4666-8666-666666666666"
)

func typeOf(g sim.Group) string {
	if g.HasGPUs() {
		return gpuTypeID
	}
	return plainTypeID
}

func getInstanceType(r *http.Request) (int, sim.Object) {
	switch id := r.PathValue("id"); id {
	case plainTypeID:
		return http.StatusOK, sim.Object{
			"id": id, "family": "standard", "size": "large", "cpus": 4, "memory": int64(8 << 30), "authorized": true, "zones": []string{Zone},
		}
	case gpuTypeID:
		return http.StatusOK, sim.Object{
			"id": id, "family": "gpu3", "size": "small", "cpus": 12, "memory": int64(56 << 30), "gpus": 1, "authorized": true, "zones": []string{Zone},
		}
	}
	return notFound()
}

// listPrices has the same figures in each currency, as the real list does. It refuses a request
// with credentials, so that a test notices them.
func listPrices(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != "" {
		http.Error(w, "the portal was sent the API's key", http.StatusBadRequest)
		return
	}
	prices := sim.Object{"running_large": "0.09333000", "running_gpu3_small": "1.04530000", "volume": "0.00014000", "traffic_free": "0E-8"}
	sim.WriteJSON(w, http.StatusOK, sim.Object{"chf": prices, "eur": prices, "usd": prices})
}
