package huaweicloudsim

import (
	"encoding/json"
	"net/http"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

// prices are in yuan for an hour. No reply has been recorded, so they are made up.
var prices = map[string]float64{Flavor + ".linux": 0.75, "c7.large.8.linux": 1.25, GPUFlavor + ".linux": 7.5}

// rate is the billing service's price inquiry, as the SDK describes it.
func rate(w http.ResponseWriter, r *http.Request) {
	var inquiry struct {
		Project  string `json:"project_id"`
		Products []struct {
			ID       string      `json:"id"`
			Service  string      `json:"cloud_service_type"`
			Resource string      `json:"resource_type"`
			Spec     string      `json:"resource_spec"`
			Region   string      `json:"region"`
			Factor   string      `json:"usage_factor"`
			Usage    json.Number `json:"usage_value"`
			Unit     int         `json:"usage_measure_id"`
			Count    int         `json:"subscription_num"`
		} `json:"product_infos"`
	}
	if r.Header.Get("X-Domain-Id") != DomainID || r.Header.Get("X-Project-Id") != "" {
		gatewayError(w, http.StatusUnauthorized, "APIGW.0301", "Incorrect IAM authentication information")
		return
	}
	if json.NewDecoder(r.Body).Decode(&inquiry) != nil || inquiry.Project != ProjectID {
		gatewayError(w, http.StatusBadRequest, "CBC.0100", "Parameter error")
		return
	}
	total, results := 0.0, []sim.Object{}
	for _, p := range inquiry.Products {
		price, sold := prices[p.Spec]
		if !sold || p.Service != "hws.service.type.ec2" || p.Resource != "hws.resource.type.vm" || p.Region != Region || p.Factor != "Duration" || p.Unit != 4 {
			gatewayError(w, http.StatusBadRequest, "CBC.6006", "Can not find product "+p.Spec)
			return
		}
		hours, _ := p.Usage.Float64()
		amount := price * hours * float64(p.Count)
		total += amount
		results = append(results, sim.Object{"id": p.ID, "amount": amount, "discount_amount": 0, "official_website_amount": amount, "measure_id": 1})
	}
	sim.WriteJSON(w, http.StatusOK, sim.Object{
		"amount": total, "discount_amount": 0, "official_website_amount": total, "measure_id": 1, "currency": "CNY", "product_rating_results": results,
	})
}
