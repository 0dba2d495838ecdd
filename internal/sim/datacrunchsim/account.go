package datacrunchsim

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

const tokenLife = time.Hour

// Account is what a project holds beside the fleet's machines.
type Account struct {
	quirks
	cloud  *sim.Cloud
	routes *http.ServeMux

	mu        sync.Mutex
	tokens    map[string]token
	instances map[string]*instance
	volumes   map[string]*Volume
	scripts   []Script
	// stock limits single offers. The fleet's stock for a group holds as well.
	stock                     map[Offer]int
	moreImages                []string
	scriptQuota, storageQuota int
	damage                    []string
}

type token struct {
	secret  string
	expires time.Time
}

// Offer is a way to buy an instance.
type Offer struct {
	Location string
	Spot     bool
}

// AccountOf returns the account of a cloud that was opened with one of this package's faces.
func AccountOf(cloud *sim.Cloud) *Account { return cloud.Face().(*Account) }

func (q quirks) handler(cloud *sim.Cloud) http.Handler {
	a := &Account{
		quirks: q, cloud: cloud, routes: http.NewServeMux(), scriptQuota: 100,
		tokens: map[string]token{}, instances: map[string]*instance{}, volumes: map[string]*Volume{}, stock: map[Offer]int{},
	}
	for route, serve := range map[string]func(http.ResponseWriter, *http.Request) *refusal{
		"POST /oauth2/token":         a.logIn,
		"GET /instance-types":        listTypes,
		"GET /instance-availability": a.listStock,
		"GET /images":                a.listImages,
		"GET /locations":             listLocations,
		"GET /ssh-keys":              listSSHKeys,
		"GET /instances":             a.listInstances,
		"POST /instances":            a.createInstance,
		"PUT /instances":             a.deleteInstance,
		"GET /scripts":               a.listScripts,
		"POST /scripts":              a.createScript,
		"DELETE /scripts":            a.deleteScripts,
		"GET /volumes":               a.listVolumes(attached, detached),
		"GET /volumes/trash":         a.listVolumes(trashed),
		"DELETE /volumes/{id}":       a.deleteVolume,
	} {
		public := strings.HasSuffix(route, "/token") || strings.HasSuffix(route, "-types")
		a.routes.HandleFunc(strings.Replace(route, "/", BasePath+"/", 1), func(w http.ResponseWriter, r *http.Request) {
			defer a.lock()()
			refused := &refusal{http.StatusUnauthorized, "unauthorized_request", "Access token is missing or invalid"}
			if public || a.authorized(r) {
				refused = serve(w, r)
			}
			if refused != nil {
				refused.write(w)
			}
		})
	}
	return a
}

// ServeHTTP serves the API.
func (a *Account) ServeHTTP(w http.ResponseWriter, r *http.Request) { a.routes.ServeHTTP(w, r) }

func (a *Account) lock() func() {
	a.mu.Lock()
	return a.mu.Unlock
}

func (a *Account) authorized(r *http.Request) bool {
	bearer, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	return a.tokens[bearer].secret == a.cloud.Secret() && time.Now().Before(a.tokens[bearer].expires)
}

func (a *Account) logIn(w http.ResponseWriter, r *http.Request) *refusal {
	login := map[string]string{}
	if strings.HasPrefix(r.Header.Get("Content-Type"), "application/x-www-form-urlencoded") {
		for _, field := range []string{"grant_type", "client_id", "client_secret"} {
			login[field] = r.PostFormValue(field)
		}
	} else if refused := decode(r, &login); refused != nil {
		return refused
	}
	if login["grant_type"] != "client_credentials" {
		return invalid("Unsupported grant type")
	}
	if login["client_id"] != ClientID || login["client_secret"] != a.cloud.Secret() {
		// A careless gateway repeats what it was sent.
		return &refusal{http.StatusUnauthorized, "unauthorized_request", "Invalid client secret " + login["client_secret"]}
	}
	access := sim.NewID()
	a.tokens[access] = token{a.cloud.Secret(), time.Now().Add(tokenLife)}
	sim.WriteJSON(w, http.StatusOK, sim.Object{
		"access_token": access, "token_type": "Bearer", "expires_in": tokenLife.Seconds(), "refresh_token": sim.NewID(), "scope": "cloud-api-v1",
	})
	return nil
}

// decode refuses a field that the API does not have.
func decode[T any](r *http.Request, into *T) *refusal {
	if !strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") {
		return invalid("The body is not JSON")
	}
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return invalid("%v", err)
	}
	return nil
}

func (a *Account) writeID(w http.ResponseWriter, status int, id string) {
	if a.quotesIDs {
		sim.WriteJSON(w, status, id)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = w.Write([]byte(id)) // The wire's recorder does not fail.
}

// SetStock sets how many more instances can be had in one way.
func (a *Account) SetStock(offer Offer, n int) {
	defer a.lock()()
	a.stock[offer] = n
}

// SetQuotas limits the number of scripts, and the GB of all volumes, trash included. 0 GB is no limit.
func (a *Account) SetQuotas(scripts, storageGB int) {
	defer a.lock()()
	a.scriptQuota, a.storageQuota = scripts, storageGB
}

// Leaks names what API clients have made that no live machine needs, and what they
// have deleted that was a user's or still needed.
func (a *Account) Leaks() []string {
	defer a.lock()()
	a.settle()
	leaks := slices.Clone(a.damage)
	for _, v := range a.volumes {
		if !v.users && v.Status != attached {
			leaks = append(leaks, fmt.Sprintf("volume %s is %s", v.Name, v.Status))
		}
	}
	for _, s := range a.scripts {
		if !s.users && !a.scriptUsed(s.ID, sim.Ordered, sim.Booting, sim.Running) {
			leaks = append(leaks, "script "+s.Name+" has no machine")
		}
	}
	return leaks
}
