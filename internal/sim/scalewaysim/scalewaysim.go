// Package scalewaysim is Scaleway's Kubernetes API, server types and product
// catalogue over a simulated fleet.
package scalewaysim

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

// The simulated cluster. Foreign groups are in another one.
const (
	ClusterID = "11111111-1111-4111-8111-111111111111"
	Region    = "fr-par"
	Zone      = "fr-par-2"

	foreignClusterID = "22222222-2222-4222-8222-222222222222"
)

// Face is Scaleway as recordings and its own autoscaler provider suggest it acts.
var Face = sim.Face{
	Name:     "scaleway",
	Behavior: sim.Behavior{ServerTime: 4 * time.Second, BootTime: 70 * time.Second, DeleteTime: 30 * time.Second, Shortage: sim.ShortageFailsMachine},
	Handler:  handler,
	Config:   config,
}

// config allows the pools that there are, since each has autoscaling on, as the stock provider needs.
func config(cloud *sim.Cloud, url string) string {
	var pools []string
	for _, g := range cloud.Groups() {
		if !g.Foreign {
			pools = append(pools, strconv.Quote(g.Name))
		}
	}
	return fmt.Sprintf("scaleway:\n  clusterID: %s\n  region: %s\n  secretKey: %q\n  apiURL: %s\n  allowPools: [%s]\n",
		ClusterID, Region, cloud.Secret(), url, strings.Join(pools, ", "))
}

// Variants returns Face, and each behaviour that is not verified in its other positions.
func Variants() []sim.Face {
	return []sim.Face{
		Face,
		Face.Vary("lagging lists", func(b *sim.Behavior) { b.ListLag = 11 * time.Second }),
		Face.Vary("shortage refused", func(b *sim.Behavior) { b.Shortage, b.RepeatedDelete = sim.ShortageRefuses, sim.RepeatNotFound }),
		Face.Vary("shortage leaves slots", func(b *sim.Behavior) {
			b.Shortage, b.ListLag, b.RepeatedDelete = sim.ShortageLeavesSlots, time.Second, sim.RepeatBusy
		}),
		Face.Vary("size drops late", func(b *sim.Behavior) {
			b.DecrementDelay, b.ListLag, b.RepeatedDelete = 10*time.Second, 2*time.Second, sim.RepeatDecrements
		}),
		Face.Vary("bounds enforced", func(b *sim.Behavior) { b.EnforcesBounds = true }),
		Face.Vary("busy while scaling", func(b *sim.Behavior) { b.OperationTime, b.BusyWhileChanging = 3*time.Second, true }),
	}
}

func handler(cloud *sim.Cloud) http.Handler {
	mux := http.NewServeMux()
	// The Cluster Autoscaler's own provider uses a second, undocumented set of routes.
	for _, api := range []kapsule{{cloud, false}, {cloud, true}} {
		base := "/k8s/v1/regions/" + Region
		if api.forAutoscaler {
			base += "/autoscaler"
		}
		mux.HandleFunc("GET "+base+"/clusters/{cluster}/pools", api.listPools)
		mux.HandleFunc("GET "+base+"/clusters/{cluster}/nodes", api.listNodes)
		mux.HandleFunc("GET "+base+"/pools/{pool}", api.getPool)
		mux.HandleFunc("PATCH "+base+"/pools/{pool}", api.updatePool)
		mux.HandleFunc("DELETE "+base+"/nodes/{node}", api.deleteNode)
	}
	mux.HandleFunc("GET /instance/v1/zones/{zone}/products/servers", byType(serverType))
	mux.HandleFunc("GET /instance/v1/zones/{zone}/products/servers/availability", byType(availability))
	mux.HandleFunc("GET /product-catalog/v2alpha1/public-catalog/products", listProducts)
	mux.HandleFunc("GET /metadata", func(w http.ResponseWriter, _ *http.Request) {
		sim.WriteJSON(w, http.StatusOK, sim.Object{"platform": "external", "partition": "scw", "domain": "scw.eu"})
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Request-Id", sim.NewID())
		if r.Header.Get("X-Auth-Token") != cloud.Secret() {
			sim.WriteJSON(w, http.StatusUnauthorized, sim.Object{
				"type": "denied_authentication", "message": "authentication is denied", "method": "api_key", "reason": "not_found",
			})
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func refuse(w http.ResponseWriter, resource, id string, err error) {
	status, body := http.StatusBadRequest, sim.Object{
		"type": "invalid_arguments", "message": "invalid argument(s)",
		"details": []sim.Object{{"argument_name": "size", "reason": "constraint", "help_message": err.Error()}},
	}
	switch {
	case errors.Is(err, sim.ErrNotFound):
		status, body = http.StatusNotFound, sim.Object{"type": "not_found", "message": "resource is not found", "resource": resource, "resource_id": id}
	case errors.Is(err, sim.ErrBusy):
		status, body = http.StatusConflict, sim.Object{
			"type": "transient_state", "message": "resource is in a transient state", "resource": resource, "resource_id": id, "current_state": "scaling",
		}
	case errors.Is(err, sim.ErrNoStock):
		// As users report it of the Instance API.
		status, body = http.StatusPreconditionFailed, sim.Object{"type": "out_of_stock", "message": "out of stock", "resource": "PRO2-XXS"}
	case errors.Is(err, sim.ErrQuota):
		status, body = http.StatusForbidden, sim.Object{
			"type": "quotas_exceeded", "message": "quota(s) exceeded for this resource",
			"details": []sim.Object{{"resource": "cp_servers_type_PRO2_XXS", "quota": 10, "current": 10}},
		}
	}
	sim.WriteJSON(w, status, body)
}

// page cuts out the page that a request asks for.
func page[T any](r *http.Request, items []T, sizeParameter string, defaultSize int) []T {
	size := min(sim.QueryInt(r, sizeParameter, defaultSize), 100)
	return sim.Page(items, (sim.QueryInt(r, "page", 1)-1)*size, size)
}
