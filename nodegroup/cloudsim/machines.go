package cloudsim

import (
	"slices"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// Machine is a machine as it really is, whatever the cloud's lists show.
type Machine struct {
	Name string
	// ProviderID is what its Kubernetes Node carries, or would once it runs.
	ProviderID string
	// State is creating, running, failed or deleting.
	State nodegroup.State
}

var states = map[sim.Phase]nodegroup.State{
	sim.Ordered: nodegroup.StateCreating, sim.Booting: nodegroup.StateCreating, sim.Running: nodegroup.StateRunning,
	sim.Failed: nodegroup.StateFailed, sim.Deleting: nodegroup.StateDeleting, sim.Gone: nodegroup.StateDeleting,
}

func (c *Cloud) machine(m sim.Machine) Machine {
	return Machine{Name: m.Name, ProviderID: faces.ProviderID(c.face, m), State: states[m.Phase]}
}

// group returns the truth about a group, or fails the test.
func (c *Cloud) group(name string) sim.Group {
	c.tb.Helper()
	if !slices.Contains(c.groups, name) {
		name = strings.TrimPrefix(name, c.prefix)
	}
	c.must(c.account.CheckGroup(name))
	return c.account.Truth(name)
}

// TargetSize returns the size that the cloud has been asked for. On DataCrunch, which
// keeps none, it counts the machines that are not being deleted.
func (c *Cloud) TargetSize(group string) int {
	c.tb.Helper()
	return c.group(group).Target
}

// Machines returns the machines that a group has, oldest first.
func (c *Cloud) Machines(group string) (machines []Machine) {
	c.tb.Helper()
	for _, m := range c.group(group).Machines {
		machines = append(machines, c.machine(m))
	}
	return machines
}

// Deleted returns all machines that had run and were then deleted, evictions aside.
// Check it to see that no busy machine was lost.
func (c *Cloud) Deleted() []Machine {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range c.account.Casualties() {
		c.deleted = append(c.deleted, c.machine(m))
	}
	return slices.Clone(c.deleted)
}

// SetStock sets how many more machines a group can get. A negative n lifts the limit.
func (c *Cloud) SetStock(group string, n int) {
	c.tb.Helper()
	c.account.SetStock(c.group(group).ID, n, sim.ErrNoStock)
}

// Evict ends the machine with that provider ID or name from outside, as a spot eviction
// does. Every cloud but DataCrunch replaces it.
func (c *Cloud) Evict(machine string) {
	c.tb.Helper()
	for _, group := range c.groups {
		for _, m := range c.account.Truth(group).Machines {
			if machine == m.Name || machine == faces.ProviderID(c.face, m) {
				c.account.Evict(m.ID)
				return
			}
		}
	}
	c.tb.Fatalf("cloudsim: no machine has the provider ID or name %q", machine)
}
