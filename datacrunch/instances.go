package datacrunch

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/lenient"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

type instance struct {
	ID          string   `json:"id"`
	Hostname    string   `json:"hostname"`
	Description string   `json:"description"`
	Status      string   `json:"status"`
	Location    string   `json:"location"`
	Type        string   `json:"instance_type"`
	Spot        bool     `json:"is_spot"`
	Price       amount   `json:"price_per_hour"`
	Created     string   `json:"created_at"`
	IP          string   `json:"ip"`
	OSVolume    string   `json:"os_volume_id"`
	Volumes     []string `json:"volume_ids"`
	Script      string   `json:"startup_script_id"`
	Tags        []tag    `json:"tags"`

	// providerID is set for an adopted instance.
	providerID string
}

func (i *instance) discontinued() bool { return i.Status == "discontinued" || i.Status == "notfound" }

func (i *instance) bought() string {
	if i.Spot {
		return "spot " + i.Type + " in " + i.Location
	}
	return "on-demand " + i.Type + " in " + i.Location
}

// members returns the cluster's instances by group, with an entry for each configured
// group. New ones that were discontinued are among them. It is one request.
func (d *driver) members(ctx context.Context) (map[string][]instance, error) {
	path := "/instances"
	if !d.adopt {
		path = taggedWith(d.cluster)
	}
	instances, _, err := list[instance](ctx, d.api, "list instances", path)
	if err != nil {
		return nil, err
	}
	members := make(map[string][]instance, len(d.groups))
	for name := range d.groups {
		members[name] = nil
	}
	for _, i := range instances {
		i.Status = strings.ToLower(i.Status)
		if g := d.groups[i.tag(groupTag)]; g != nil {
			// The create has had its answer. If the instance goes now, it may have run.
			g.unanswered.drop(serialOf(i.Hostname))
		}
		if i.discontinued() && time.Since(lenient.Time(i.Created)) > lag {
			continue
		}
		if err := d.checkTags(ctx, &i); err != nil {
			return nil, err
		}
		cluster, name := i.tag(clusterTag), i.tag(groupTag)
		if d.adopt && cluster == "" {
			cluster = d.cluster
			name, i.providerID = d.adopter(&i)
		}
		if cluster == d.cluster && name != "" {
			members[name] = append(members[name], i)
		}
	}
	return members, nil
}

func (i *instance) state() (nodegroup.State, nodegroup.Failure) {
	switch i.Status {
	case "new", "ordered", "pending", "validating", "provisioning":
		return nodegroup.StateCreating, nodegroup.Failure{}
	case "deleting", "discontinued", "notfound":
		return nodegroup.StateDeleting, nodegroup.Failure{}
	case "no_capacity":
		return nodegroup.StateFailed, nodegroup.Failure{Reason: nodegroup.ReasonNoCapacity, Code: i.Status, Message: i.bought() + " ran out"}
	case "installation_failed", "error":
		// A running instance can turn to "error" too, and its address gives it away.
		if i.Status != "error" || i.IP == "" {
			return nodegroup.StateFailed, nodegroup.Failure{Reason: nodegroup.ReasonOther, Code: i.Status, Message: "the instance did not come up"}
		}
	}
	return nodegroup.StateRunning, nodegroup.Failure{}
}

// machine never sets NeverBooted: in a list that lags, "ordered" may be running by now.
func (g *group) machine(i *instance) nodegroup.Machine {
	machine := nodegroup.Machine{Node: nodegroup.Node{ID: i.ID, Name: i.Hostname, Created: lenient.Time(i.Created)}}
	machine.State, machine.Failure = i.state()
	if machine.Zone, machine.Spot = strings.ToLower(i.Location), i.Spot; i.Price > 0 {
		machine.Price = nodegroup.Price{PerHour: float64(i.Price), Currency: defaultCurrency}
	}
	if i.Hostname != "" {
		machine.ProviderID = cmp.Or(i.providerID, Form(i.tag(formTag)).of(i.Location, i.Hostname), g.ProviderID.of(i.Location, i.Hostname))
		machine.Aliases = []string{strings.ToLower(i.Hostname)}
	}
	machine.Addresses = lenient.Addresses(i.IP)
	if i.Status == "provisioning" {
		machine.Busy = "the cloud does not delete an instance while it is provisioning"
	}
	return machine
}
