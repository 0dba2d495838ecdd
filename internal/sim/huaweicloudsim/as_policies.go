package huaweicloudsim

import (
	"encoding/json"
	"net/http"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

// policy is how the Cluster Autoscaler's own provider grows a group: it creates
// one, executes it and deletes it.
type policy struct {
	Group  string `json:"scaling_group_id"`
	Action struct {
		Operation string `json:"operation"`
		Number    int    `json:"instance_number"`
	} `json:"scaling_policy_action"`
}

func (a *autoScaling) createPolicy(w http.ResponseWriter, r *http.Request) {
	var p policy
	if json.NewDecoder(r.Body).Decode(&p) != nil || p.Action.Operation != "ADD" {
		asRefuse(w, errInvalid)
		return
	}
	id := sim.NewID()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.policies[id] = p
	sim.WriteJSON(w, http.StatusOK, sim.Object{"scaling_policy_id": id})
}

func (a *autoScaling) executePolicy(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	p := a.policies[r.PathValue("id")]
	truth, err := a.cloud.Truth(p.Group), error(errNoGroup)
	if truth.ID != "" {
		err = a.resize(truth, min(truth.Target+p.Action.Number, truth.Max))
	}
	if err != nil {
		asRefuse(w, err)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

func (a *autoScaling) deletePolicy(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.policies, r.PathValue("id"))
	w.WriteHeader(http.StatusNoContent)
}
