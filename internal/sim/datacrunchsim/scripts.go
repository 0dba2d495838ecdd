package datacrunchsim

import (
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

const maxScriptSize = 48 << 10

// Script is a startup script.
type Script struct {
	ID, Name, Text string

	created time.Time
	users   bool
}

// Scripts returns the project's scripts, oldest first.
func (a *Account) Scripts() []Script {
	defer a.lock()()
	return slices.Clone(a.scripts)
}

// AddScript adds a script that a user has long had. Deleting it counts as a leak.
func (a *Account) AddScript(name string) {
	defer a.lock()()
	a.scripts = append(a.scripts, Script{ID: a.cloud.NewID(), Name: name, Text: "#!/bin/sh\n", created: time.Now().Add(-24 * time.Hour), users: true})
}

func (a *Account) scriptUsed(id string, phases ...sim.Phase) bool {
	for machineID, i := range a.instances {
		if i.Script != id {
			continue
		}
		if m, _ := a.cloud.Machine(machineID); slices.Contains(phases, m.Phase) {
			return true
		}
	}
	return false
}

func (a *Account) listScripts(w http.ResponseWriter, r *http.Request) *refusal {
	page, size := sim.QueryInt(r, "page", 1), sim.QueryInt(r, "pageSize", 10)
	if page < 1 || size > 100 {
		return invalid("page must not be less than 1, nor pageSize greater than 100")
	}
	scripts := []sim.Object{}
	for _, s := range sim.Page(a.scripts, (page-1)*size, size) {
		scripts = append(scripts, sim.Object{"id": s.ID, "name": s.Name, "script": s.Text, "created_at": timestamp(s.created)})
	}
	w.Header().Set("X-Page", strconv.Itoa(page))
	w.Header().Set("X-Page-Size", strconv.Itoa(size))
	w.Header().Set("X-Total-Count", strconv.Itoa(len(a.scripts)))
	sim.WriteJSON(w, http.StatusOK, scripts)
	return nil
}

func (a *Account) createScript(w http.ResponseWriter, r *http.Request) *refusal {
	var body struct{ Name, Script string }
	switch refused := decode(r, &body); {
	case refused != nil:
		return refused
	case body.Name == "" || body.Script == "" || len(body.Script) > maxScriptSize:
		return invalid("A script needs a name, and at most 48 KiB of text")
	case len(a.scripts) >= a.scriptQuota:
		return invalid("Startup script limit exceeded")
	}
	script := Script{ID: a.cloud.NewID(), Name: body.Name, Text: body.Script, created: time.Now()}
	a.scripts = append(a.scripts, script)
	a.writeID(w, http.StatusCreated, script.ID)
	return nil
}

func (a *Account) deleteScripts(_ http.ResponseWriter, r *http.Request) *refusal {
	var body struct{ Scripts []string }
	if refused := decode(r, &body); refused != nil {
		return refused
	}
	a.scripts = slices.DeleteFunc(a.scripts, func(s Script) bool {
		doomed := slices.Contains(body.Scripts, s.ID)
		// That a create copies its script is not verified, so here it is read at boot.
		if doomed && (s.users || a.scriptUsed(s.ID, sim.Ordered, sim.Booting)) {
			a.damage = append(a.damage, "script "+s.Name+" was deleted while it was needed")
		}
		return doomed
	})
	return nil
}
