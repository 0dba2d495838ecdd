package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube/inventory"
)

// joinTime is how long a machine may take to become a Node. It is the autoscaler's default.
const joinTime = 15 * time.Minute

// Cluster is what the groups are held against.
type Cluster struct {
	// Nodes is nil if there is no cluster. It is called several times.
	Nodes func() ([]corev1.Node, error)
	// GPULabel is the key by which the autoscaler knows a GPU node.
	GPULabel string
}

// check says so if the cluster is of no use.
func (c Cluster) check(whole *report) {
	const skipped = "templates and provider IDs are not checked"
	if c.Nodes == nil {
		whole.add(Note, "cluster", "Name one with --kubeconfig or --context.", "none, so "+skipped)
	} else if _, err := c.Nodes(); err != nil {
		whole.add(Warning, "cluster", "Check the kubeconfig and the right to list nodes.", skipped+": %v", err)
	}
}

// joinNodes returns each group's machines with their Nodes, by its ID, or nil if that is not known.
func (e *exam) joinNodes(ctx context.Context) map[string][]inventory.Machine {
	if e.cluster.Nodes == nil {
		return nil
	}
	nodes, err := e.cluster.Nodes()
	if err != nil {
		return nil
	}
	fleet := inventory.Fleet{Client: e.client}
	for _, group := range e.groups {
		// The group's own checks report a failure.
		machines, _ := e.client.Nodes(ctx, group.ID)
		fleet.Machines = append(fleet.Machines, machines...)
	}
	joined, err := inventory.Join(ctx, nodes, fleet)
	if err != nil {
		e.add(Warning, "cluster", "Mend the other faults, and run doctor again.", "its machines cannot be matched with Nodes: %s", cause(err))
		return nil
	}
	if !joined.Related && len(withStatus(joined.Machines, inventory.StatusNotJoined)) > 0 && len(withStatus(joined.Machines, inventory.StatusForeignID)) == 0 {
		e.add(Warning, "cluster", "If it is another cluster, name the right one with --context.", "no Node has the provider ID of any of these machines")
		return nil
	}
	byGroup := map[string][]inventory.Machine{}
	for _, machine := range joined.Machines {
		byGroup[machine.Group] = append(byGroup[machine.Group], machine)
	}
	return byGroup
}

func withStatus(machines []inventory.Machine, statuses ...inventory.Status) []inventory.Machine {
	return slices.DeleteFunc(slices.Clone(machines), func(m inventory.Machine) bool { return !slices.Contains(statuses, m.Status()) })
}

// some names the first of n things.
func some(first string, n int) string {
	if n == 1 {
		return first
	}
	return fmt.Sprintf("%s and %d more", first, n-1)
}

func (g *groupExam) checkProviderIDs(machines []inventory.Machine) {
	const check = "provider IDs"
	foreign := withStatus(machines, inventory.StatusForeignID)
	late := slices.DeleteFunc(withStatus(machines, inventory.StatusNotJoined), func(m inventory.Machine) bool { return time.Since(m.Created) < joinTime })
	if len(foreign) > 0 {
		first := foreign[0]
		g.add(Warning, check, "To be drained or autoscaled, that Node must register with "+first.ProviderID,
			"%q is wrong, on %s", first.Lookalike.Spec.ProviderID, some(first.Lookalike.Name, len(foreign)))
	}
	if len(late) > 0 {
		g.add(Warning, check, "Read its boot log, or look for its Node under another ID.", "no Node has joined for %s", some(late[0].Name, len(late)))
	}
	if joined := len(withStatus(machines, inventory.StatusReady, inventory.StatusNotReady)); joined > 0 && len(foreign)+len(late) == 0 {
		g.ok(check, "right on %s", nodesText(joined, ""))
	}
}

func nodesText(n int, adjective string) string {
	if n == 1 {
		return "1 " + adjective + "Node"
	}
	return fmt.Sprintf("%d %sNodes", n, adjective)
}

// checkTemplate takes the result of asking for the template. The Nodes can stand in for one that the cloud does not give.
func (g *groupExam) checkTemplate(e *exam, machines []inventory.Machine, template nodegroup.Template, err error) {
	const check = "template"
	if err != nil && !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, nodegroup.ErrDenied) {
		return
	}
	c := inventory.Compare(template, machines, e.cluster.GPULabel)
	switch {
	case c.Nodes == 0:
		g.add(Note, check, "", "there is no ready Node to compare it with")
	case len(c.Differences) == 0:
		g.ok(check, "matches %s", nodesText(c.Nodes, "ready "))
	}

	var wrong, lacking []inventory.Difference
	status := Note
	for _, d := range c.Differences {
		if d.Lacking() {
			lacking = append(lacking, d)
		} else if wrong = append(wrong, d); !d.Minor {
			status = Warning
		}
	}
	if len(lacking) > 0 {
		g.add(Warning, check, "Add it to the Nodes, or remove it from the pool or the file.", "has what the Nodes lack, which no override can take away")
		g.last().Differences = lacking
	}
	if len(wrong) > 0 {
		detail := "differs from %s"
		if status == Note {
			detail = "promises a little less than there is on %s"
		}
		fix, override := e.advise(g.Group, c.Override)
		g.add(status, check, fix, detail, nodesText(c.Nodes, "ready "))
		g.last().Differences, g.last().Override = wrong, override
	}
	if without := c.WithoutGPULabel; len(without) > 0 {
		g.add(Warning, "GPU label", "Add it to the group at the cloud, or set --gpu-label.", "%s is not on %s", e.cluster.GPULabel, some(without[0], len(without)))
	}
}

// advise returns an override as the file would have it, and says where it goes.
func (e *exam) advise(group nodegroup.Group, more nodegroup.Template) (fix, override string) {
	key, override, err := e.FormatOverride(group, more)
	if err != nil {
		return "Override the template; see docs/configuration.md.", ""
	}
	namesake := func(other nodegroup.Group) bool { return other.ID != group.ID && other.Name == group.Name }
	if key == "" {
		if key = group.Name; slices.ContainsFunc(e.groups, namesake) {
			key = group.ID
		}
	}
	return fmt.Sprintf("In the --config file, give groups.%s this template:", key), override
}
