package newcloud

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/drivertest"
)

// serve is the cloud's API over the simulated fleet. It writes its own JSON, so
// that it cannot share a mistake with the driver's structs.
func serve(cloud *drivertest.Cloud) http.Handler {
	type object = map[string]any
	render := func(g drivertest.Group) object {
		servers := []object{}
		for _, m := range g.Machines {
			servers = append(servers, object{"id": m.ID, "name": m.Name, "status": m.Phase, "error": fmt.Sprint(m.Failure)})
		}
		return object{"id": g.ID, "name": g.Name, "size": g.Target, "min": g.Min, "max": g.Max, "cpus": 2, "memoryGB": 8, "diskGB": 40, "servers": servers}
	}
	mux := http.NewServeMux()
	route := func(pattern string, answer func(pool string, size int, servers []string) (object, error)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			var request struct {
				Size    int
				Servers []string
			}
			_ = json.NewDecoder(r.Body).Decode(&request)
			if r.Header.Get("Authorization") != "Bearer "+cloud.Secret() {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			reply, err := answer(r.PathValue("pool"), request.Size, request.Servers)
			switch {
			case errors.Is(err, drivertest.ErrNotFound):
				w.WriteHeader(http.StatusNotFound)
			case err != nil:
				w.WriteHeader(http.StatusServiceUnavailable)
				reply = object{"code": "sold_out", "message": err.Error()}
			}
			_ = json.NewEncoder(w).Encode(reply)
		})
	}
	route("GET /clusters/ours/pools", func(string, int, []string) (object, error) {
		pools := []object{}
		for _, g := range cloud.Groups() {
			if !g.Foreign {
				pools = append(pools, render(g))
			}
		}
		return object{"pools": pools}, nil
	})
	route("GET /pools/{pool}", func(pool string, _ int, _ []string) (object, error) {
		if g, found := cloud.Group(pool); found {
			return object{"pool": render(g)}, nil
		}
		return nil, drivertest.ErrNotFound
	})
	route("POST /pools/{pool}/size", func(pool string, size int, _ []string) (object, error) {
		_, err := cloud.SetTarget(pool, size)
		return object{}, err
	})
	route("POST /pools/{pool}/remove", func(pool string, _ int, servers []string) (object, error) {
		_, err := cloud.Remove(pool, servers...)
		return object{}, err
	})
	return mux
}

var harness = drivertest.Harness{
	Face: drivertest.Face{Handler: serve, Behavior: drivertest.Behavior{
		ServerTime: 3 * time.Second, BootTime: time.Minute, DeleteTime: 10 * time.Second, ListLag: 2 * time.Second,
		Shortage: drivertest.ShortageFailsMachine,
	}},
	Lag: lag,
	Connect: func(_ *drivertest.Cloud, token nodegroup.Secret, opts ...nodegroup.Option) (*nodegroup.Client, error) {
		return New(drivertest.URL, "ours", token, opts...)
	},
}

func TestConformance(t *testing.T) { drivertest.Run(t, harness) }

func TestModel(t *testing.T) { drivertest.RunModel(t, harness) }
