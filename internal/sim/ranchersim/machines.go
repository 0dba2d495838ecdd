package ranchersim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

// maxPagedLists is how many lists can be continued before all expire.
const maxPagedLists = 32

type machineState struct {
	// records holds, by machine ID, what the fleet does not know.
	records map[string]*record
	// ids holds the IDs of the machines by name, as of some list.
	ids map[string]string
	// owners holds their groups by ID.
	owners map[string]sim.Group
	// pages holds the rest of each unfinished list, by its continue token.
	pages map[string][]listed
	// failureLag, if not 0, hides a failure until its machine has been deleting for that long.
	failureLag time.Duration
}

type record struct {
	annotations sim.Object
	writes      int
	// renewed machines are in the new MachineSet of a rollout.
	renewed bool
	// draining machines show a drain once they are deleted.
	draining bool
	edit     func(sim.Object)
}

type listed struct {
	group   *sim.Group
	machine sim.Machine
}

func (s *Server) record(id string) *record {
	if s.records[id] == nil {
		s.records[id] = &record{}
	}
	return s.records[id]
}

func (s *Server) render(g sim.Group, m sim.Machine) sim.Object {
	if m.Failure != nil && s.failureLag > 0 && (m.Phase.Live() || time.Since(m.Deleted) < s.failureLag) {
		m.Failure = nil
	}
	object, known := machineObject(s.version, g, m), cmp.Or(s.records[m.ID], &record{})
	metadata := child(object, "metadata")
	metadata["resourceVersion"] = fmt.Sprint(crc32.ChecksumIEEE(fmt.Append(nil, m.ID, m.Phase, known.writes)))
	if len(known.annotations) > 0 {
		metadata["annotations"] = maps.Clone(known.annotations)
	} else if m.Marked && known.writes == 0 && !known.renewed {
		metadata["annotations"] = sim.Object{MarkKey: "true"}
	}
	if known.renewed {
		child(metadata, "labels")[setLabel] = deploymentName(g) + secondSet
	}
	if known.draining && !m.Phase.Live() {
		status := child(object, "status")
		status["conditions"] = append(status["conditions"].([]sim.Object), drainCondition(s.version))
	}
	if known.edit != nil {
		known.edit(object)
	}
	return object
}

func (s *Server) listMachines(r *http.Request) (sim.Object, *refusal) {
	token := r.URL.Query().Get("continue")
	rest, continued := s.pages[token]
	if token != "" && !continued {
		return nil, &refusal{code: http.StatusGone, reason: "Expired", message: "The provided continue parameter is too old to display a consistent list result."}
	}
	if !continued {
		var refused *refusal
		if rest, refused = s.selectMachines(r.URL.Query().Get("labelSelector")); refused != nil {
			return nil, refused
		}
	}
	page := sim.Page(rest, 0, cmp.Or(max(0, sim.QueryInt(r, "limit", 0)), len(rest)))
	items, metadata := make([]sim.Object, len(page)), sim.Object{}
	for i, entry := range page {
		items[i] = s.render(*entry.group, entry.machine)
	}
	if len(page) < len(rest) {
		if !continued && len(s.pages) > maxPagedLists*(1+len(rest)/len(page)) {
			clear(s.pages)
		}
		token = sim.NewID()
		metadata["continue"], s.pages[token] = token, rest[len(page):]
	}
	return sim.Object{"apiVersion": "cluster.x-k8s.io/" + s.version, "kind": "MachineList", "metadata": metadata, "items": items}, nil
}

func (s *Server) selectMachines(selector string) (selected []listed, _ *refusal) {
	groups := s.cloud.Groups()
	for term := range strings.FieldsFuncSeq(selector, func(r rune) bool { return r == ',' }) {
		key, value, ok := strings.Cut(term, "=")
		if !ok || len(value) > 63 {
			return nil, badRequest("unable to parse requirement")
		}
		groups = slices.DeleteFunc(groups, func(g sim.Group) bool { return labels(g)[key] != value })
	}
	for i, g := range groups {
		for _, m := range g.Machines {
			selected = append(selected, listed{&groups[i], m})
		}
	}
	return selected, nil
}

// find returns the machine that a request names, as it really is.
func (s *Server) find(r *http.Request) (sim.Group, sim.Machine, *refusal) {
	name := r.PathValue("name")
	if s.ids[name] == "" {
		s.index()
	}
	m, found := s.cloud.Machine(s.ids[name])
	if !found || m.Phase == sim.Gone {
		return sim.Group{}, sim.Machine{}, notFound(r)
	}
	return s.owners[m.Group], m, nil
}

// index learns the names of the machines, and forgets those that have gone.
func (s *Server) index() {
	s.ids, s.owners = map[string]string{}, map[string]sim.Group{}
	for _, g := range s.cloud.Groups() {
		for _, m := range s.cloud.Truth(g.ID).Machines {
			s.ids[m.Name] = m.ID
		}
		g.Machines = nil
		s.owners[g.ID] = g
	}
	maps.DeleteFunc(s.records, func(id string, _ *record) bool { _, known := s.cloud.Machine(id); return !known })
}

func (s *Server) getMachine(r *http.Request) (sim.Object, *refusal) {
	g, m, refused := s.find(r)
	if refused != nil {
		return nil, refused
	}
	return s.render(g, m), nil
}

func (s *Server) writeMachine(r *http.Request) (sim.Object, *refusal) {
	object, refused := s.getMachine(r)
	if refused == nil {
		object, refused = written(r, object)
	}
	if refused != nil {
		return nil, refused
	}
	s.annotate(s.ids[r.PathValue("name")], child(object, "metadata", "annotations"))
	return s.getMachine(r)
}

func (s *Server) annotate(id string, annotations sim.Object) {
	known := s.record(id)
	known.annotations = annotations
	known.writes++
	_, marked := annotations[MarkKey]
	s.cloud.Mark(id, marked)
}

func (s *Server) deleteMachine(r *http.Request) (sim.Object, *refusal) {
	object, refused := s.getMachine(r)
	if refused != nil {
		return nil, refused
	}
	var options struct{ Preconditions map[string]string }
	_ = json.NewDecoder(r.Body).Decode(&options) // The body is optional.
	for field, value := range options.Preconditions {
		if child(object, "metadata")[field] != value {
			return nil, conflict(r)
		}
	}
	s.cloud.Destroy(s.ids[r.PathValue("name")])
	return object, nil
}

// preferOldSet makes a rollout's old MachineSet shrink first, whatever is marked in the new.
func (s *Server) preferOldSet(g sim.Group) {
	renewed := func(m sim.Machine) bool { return s.records[m.ID] != nil && s.records[m.ID].renewed }
	live := g.Live()
	rolling := slices.ContainsFunc(live, func(m sim.Machine) bool { return !renewed(m) })
	for _, m := range live {
		if renewed(m) {
			_, marked := s.records[m.ID].annotations[MarkKey]
			s.cloud.Mark(m.ID, marked && !rolling)
		}
	}
}

// Renew puts machines in a second MachineSet, as a rollout would have made them.
func (s *Server) Renew(ids ...string) {
	defer s.lock()()
	for _, id := range ids {
		s.record(id).renewed = true
	}
}

// ShowFailuresLate has a failure show only after its Machine has been deleting for lag.
// Rancher deletes a failed Machine at once, and Cluster API copies the failure to it later.
func (s *Server) ShowFailuresLate(lag time.Duration) {
	defer s.lock()()
	s.failureLag = lag
}

// ShowDrain has a machine say that its node is being drained, for as long as it is deleting.
func (s *Server) ShowDrain(id string) {
	defer s.lock()()
	s.record(id).draining = true
}

// SetMark marks a machine for deletion with that value, as another writer.
func (s *Server) SetMark(id, value string) {
	defer s.lock()()
	s.annotate(id, sim.Object{MarkKey: value})
}

// EditMachine has edit change a machine's object each time that it is served.
func (s *Server) EditMachine(id string, edit func(machine sim.Object)) {
	defer s.lock()()
	s.record(id).edit = edit
}
