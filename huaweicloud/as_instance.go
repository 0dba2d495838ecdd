package huaweicloud

import (
	"cmp"
	"context"
	"fmt"
	"time"

	as "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/as/v1"
	"github.com/huaweicloud/huaweicloud-sdk-go-v3/services/as/v1/model"

	"github.com/nodegroupkit/nodegroupkit/internal/paging"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

type instance struct {
	model.ScalingGroupInstance
	// joiningID stands in for the server's ID, which is empty while the instance is joining.
	// It is set if the name tells the instance from the others.
	joiningID string
}

func (i instance) id() string      { return cmp.Or(val(i.InstanceId), i.joiningID) }
func (i instance) created() string { return val(i.CreateTime).String() }

func (h *groupHandle) machines(ctx context.Context) ([]nodegroup.Machine, error) {
	fetch := func(ctx context.Context, n, size int) (instances []instance, _ int, _ error) {
		request := &model.ListScalingInstancesRequest{ScalingGroupId: h.group.id(), StartNumber: new(int32(n * size)), Limit: new(int32(size))}
		page, err := get(ctx, h.as, "list instances", (*as.AsClient).ListScalingInstances, request,
			func(r *model.ListScalingInstancesResponse) bool {
				return known(r.TotalNumber) >= 0 && r.ScalingGroupInstances != nil
			})
		for _, listed := range val(page.ScalingGroupInstances) {
			instances = append(instances, instance{ScalingGroupInstance: listed})
		}
		return withJoiningIDs(h.group.id(), instances), known(page.TotalNumber), err
	}
	instances, err := paging.Numbered[instance]{PageSize: asPageSize, ID: instance.id, Created: instance.created, Fetch: fetch}.Read(ctx)
	return machinesOf(h.group.id(), instances), err
}

// withJoiningIDs sets the joiningID of each instance that has no namesake among these.
func withJoiningIDs(groupID string, instances []instance) []instance {
	namesakes := make(map[string]int, len(instances))
	for i := range instances {
		namesakes[val(instances[i].InstanceName)]++
	}
	for n := range instances {
		i, name := &instances[n], val(instances[n].InstanceName)
		if i.joiningID = ""; name != "" && namesakes[name] == 1 {
			i.joiningID = fmt.Sprintf("joining-%.8s-%s-%d", groupID, name, time.Time(val(i.CreateTime)).Unix())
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
	m := nodegroup.Machine{Node: nodegroup.Node{
		ID: val(i.InstanceId), ProviderID: val(i.InstanceId), Name: val(i.InstanceName), State: nodegroup.StateRunning, Created: time.Time(val(i.CreateTime)),
	}}
	switch val(i.LifeCycleState).Value() {
	case "PENDING", "PENDING_WAIT":
		m.State, m.Busy = nodegroup.StateCreating, "AS removes only instances that are in service"
	case "REMOVING", "REMOVING_WAIT":
		m.State = nodegroup.StateDeleting
	case "STANDBY", "ENTERING_STANDBY":
		m.Protected = "it is on standby"
	}
	// Huawei marks a server that was added by hand with a name, and its sister clouds by the lack of an ID.
	byHand := val(i.ScalingConfigurationName) == "MANNUAL_ADD" || m.ID != "" && val(i.ScalingConfigurationId) == "" //nolint:misspell // AS spells it so.
	if val(i.ProtectFromScalingDown) {
		m.Protected = "it has instance protection"
	} else if byHand {
		m.Protected = "it was added by hand, so AS would only detach it and leave it running"
	}
	return m
}
