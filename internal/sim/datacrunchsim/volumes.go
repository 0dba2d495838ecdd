package datacrunchsim

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

// The statuses of a volume, and purged for one that has none any more.
const (
	attached = "attached"
	detached = "detached"
	trashed  = "deleted"
	purged   = "purged"
)

// Volume is a disk.
type Volume struct {
	ID, Name string
	// Status is "attached", "detached" or, in the trash, "deleted".
	Status string
	GB     int

	instance string
	os       bool
	created  time.Time
	// fate is its status once its instance has gone.
	fate  string
	users bool
}

// Volumes returns the volumes that bill or hold quota, by name.
func (a *Account) Volumes() []Volume {
	defer a.lock()()
	return a.sortedVolumes()
}

func (a *Account) sortedVolumes() []Volume {
	a.settle()
	volumes := make([]Volume, 0, len(a.volumes))
	for _, v := range a.volumes {
		volumes = append(volumes, *v)
	}
	slices.SortFunc(volumes, func(a, b Volume) int { return cmp.Compare(a.Name, b.Name) })
	return volumes
}

// AddVolume adds a volume that a user has long had, attached to an instance unless
// that is "", and returns its ID. Deleting it counts as a leak.
func (a *Account) AddVolume(name, instanceID string) string {
	defer a.lock()()
	v := &Volume{Name: name, GB: 10, fate: detached, users: true}
	a.addVolume(v, instanceID)
	v.created = v.created.Add(-24 * time.Hour)
	return v.ID
}

// Detach takes a volume from its instance, as a user would. Deleting it then counts as a leak.
func (a *Account) Detach(volumeID string) { a.takeOver(volumeID, detached) }

// Trash is Detach, and puts the volume in the trash, from which the user can restore it.
func (a *Account) Trash(volumeID string) { a.takeOver(volumeID, trashed) }

func (a *Account) takeOver(volumeID, status string) {
	defer a.lock()()
	v := a.volumes[volumeID]
	if i := a.instances[v.instance]; i != nil {
		i.volumes = slices.DeleteFunc(i.volumes, func(other *Volume) bool { return other == v })
	}
	v.Status, v.instance, v.users = status, "", true
}

// Hibernate ends an instance and keeps its volumes for the user, detached.
func (a *Account) Hibernate(instanceID string) {
	defer a.lock()()
	m, _ := a.cloud.Machine(instanceID)
	for _, v := range a.instanceOf(m).volumes {
		v.fate, v.users = detached, true
	}
	a.cloud.Evict(instanceID)
}

func (a *Account) addVolume(v *Volume, instanceID string) {
	v.ID, v.Status, v.created = a.cloud.NewID(), detached, time.Now()
	a.volumes[v.ID] = v
	if m, found := a.cloud.Machine(instanceID); found {
		i := a.instanceOf(m)
		v.Status, v.instance, i.volumes = attached, instanceID, append(i.volumes, v)
	}
}

func (a *Account) move(v *Volume, status string) {
	v.Status, v.instance = status, ""
	if v.users && status != detached {
		a.damage = append(a.damage, "the user's volume "+v.Name+" was deleted")
	}
	if status == purged {
		delete(a.volumes, v.ID)
	}
}

// settle gives the volumes of gone instances their fate.
func (a *Account) settle() {
	for id, i := range a.instances {
		m, known := a.cloud.Machine(id)
		if known && m.Phase != sim.Gone {
			continue
		}
		for _, v := range i.volumes {
			a.move(v, v.fate)
			// What a user's own delete leaves is theirs to keep or restore.
			v.users = v.users || !i.Spot && !i.deletedByClient
		}
		if i.volumes = nil; !known {
			delete(a.instances, id)
		}
	}
}

func (a *Account) storageUsed() (gb int) {
	a.settle()
	for _, v := range a.volumes {
		gb += v.GB
	}
	return gb
}

func (a *Account) listVolumes(statuses ...string) func(http.ResponseWriter, *http.Request) *refusal {
	return func(w http.ResponseWriter, r *http.Request) *refusal {
		volumes := []sim.Object{}
		for _, v := range a.sortedVolumes() {
			if wanted := r.URL.Query().Get("status"); !slices.Contains(statuses, v.Status) || wanted != "" && wanted != v.Status && !a.ignoresFilters {
				continue
			}
			volume := sim.Object{
				"id": v.ID, "name": v.Name, "size": v.GB, "type": "NVMe", "status": v.Status, "is_os_volume": v.os,
				"instance_id": nullable(v.instance), "location": Location, "created_at": timestamp(v.created), "tags": []sim.Object{},
			}
			if v.Status == trashed {
				volume["deleted_at"], volume["is_permanently_deleted"] = timestamp(time.Now()), false
			}
			volumes = append(volumes, volume)
		}
		sim.WriteJSON(w, http.StatusOK, volumes)
		return nil
	}
}

var noSuchVolume = &refusal{http.StatusNotFound, "not_found", "Volume ID doesn't exist"}

func (a *Account) deleteVolume(w http.ResponseWriter, r *http.Request) *refusal {
	var body struct {
		Permanent bool `json:"is_permanent"`
	}
	_ = decode(r, &body) // Without a body, the volume goes to the trash.
	v := a.volumes[r.PathValue("id")]
	switch {
	case v == nil:
		return noSuchVolume
	case v.Status == attached:
		a.damage = append(a.damage, "a client tried to delete the attached volume "+v.Name)
		return &refusal{http.StatusForbidden, "forbidden_action", "Can't delete an attached volume"}
	case body.Permanent:
		a.move(v, purged)
	default:
		a.move(v, trashed)
	}
	w.WriteHeader(http.StatusAccepted)
	return nil
}
