package huaweicloud

import (
	"cmp"
	"context"
	"fmt"

	"github.com/nodegroupkit/nodegroupkit/internal/lenient"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

type instance struct {
	// ID is the server's. It is empty while the instance is joining.
	ID            string `json:"instance_id"`
	Name          string `json:"instance_name"`
	State         string `json:"life_cycle_state"`
	Configuration string `json:"scaling_configuration_name"`
	Created       string `json:"create_time"`
	Protected     bool   `json:"protect_from_scaling_down"`

	// joiningID stands in for the ID, if the name tells the instance from the others.
	joiningID string
}

func (i instance) id() string      { return cmp.Or(i.ID, i.joiningID) }
func (i instance) created() string { return i.Created }

func (h *groupHandle) machines(ctx context.Context) ([]nodegroup.Machine, error) {
	address := h.groupURL("v1", "scaling_group_instance/%s/list")
	instances, err := listAll(ctx, h.api, "list instances", address, nil, func(p asPage) []instance { return withJoiningIDs(h.group.ID, p.Instances) })
	return machinesOf(h.group.ID, instances), err
}

// withJoiningIDs sets the joiningID of each instance that has no namesake among these.
func withJoiningIDs(groupID string, instances []instance) []instance {
	namesakes := make(map[string]int, len(instances))
	for i := range instances {
		namesakes[instances[i].Name]++
	}
	for n := range instances {
		i := &instances[n]
		if i.joiningID = ""; i.Name != "" && namesakes[i.Name] == 1 {
			i.joiningID = fmt.Sprintf("joining-%.8s-%s-%d", groupID, i.Name, lenient.Time(i.Created).Unix())
		}
	}
	return instances
}

func machinesOf(groupID string, instances []instance) []nodegroup.Machine {
	machines := make([]nodegroup.Machine, len(instances))
	// A namesake may be on another page.
	for i, listed := range withJoiningIDs(groupID, instances) {
		m := listed.machine()
		// It goes on finding the instance, so that deleting it later is not taken for done.
		if listed.joiningID != "" {
			m.Aliases = []string{listed.joiningID}
		}
		const nameless = "AS has not given it an ID yet"
		switch {
		case m.ID != "":
		case len(m.Aliases) > 0:
			m.ID, m.Busy = m.Aliases[0], nameless
		default:
			m.ID, m.Protected = fmt.Sprintf("joining-%s-%d", groupID, i), nameless
		}
		machines[i] = m
	}
	return machines
}

func (i *instance) machine() nodegroup.Machine {
	m := nodegroup.Machine{Node: nodegroup.Node{ID: i.ID, ProviderID: i.ID, Name: i.Name, State: nodegroup.StateRunning, Created: lenient.Time(i.Created)}}
	switch i.State {
	case "PENDING", "PENDING_WAIT":
		m.State, m.Busy = nodegroup.StateCreating, "AS removes only instances that are in service"
	case "REMOVING", "REMOVING_WAIT":
		m.State = nodegroup.StateDeleting
	case "STANDBY", "ENTERING_STANDBY":
		m.Protected = "it is on standby"
	}
	if i.Protected {
		m.Protected = "it has instance protection"
	} else if i.Configuration == "MANNUAL_ADD" { //nolint:misspell // AS spells it so.
		m.Protected = "it was added by hand, so AS would only detach it and leave it running"
	}
	return m
}
