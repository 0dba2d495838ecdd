package datacrunchsim

import (
	"fmt"
	"net/http"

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

func listTypes(w http.ResponseWriter, _ *http.Request) *refusal {
	var types []sim.Object
	for n, t := range instanceTypes {
		// Each location costs a quarter more than the first did.
		var prices []sim.Object
		for i, location := range locations {
			factor := 1 + float64(i)/4
			prices = append(prices, sim.Object{
				"location_code": location, "price_per_hour": fmt.Sprintf("%.4f", t.onDemand*factor), "spot_price": fmt.Sprintf("%.4f", t.spot*factor),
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
			"currency":   "usd", "price_per_hour": fmt.Sprint(t.onDemand), "spot_price": fmt.Sprint(t.spot), "location_prices": prices,
			"p2p": nil, "display_name": nil, "deploy_warning": nil, "supported_os": []string{Image},
		})
	}
	sim.WriteJSON(w, http.StatusOK, types)
	return nil
}
