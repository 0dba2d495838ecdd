package rancher

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/nodegroupkit/nodegroupkit/internal/lenient"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

const (
	// clusterNameKey is a label on Machines and an annotation on Nodes.
	clusterNameKey = "cluster.x-k8s.io/cluster-name"
	poolLabel      = "rke.cattle.io/rke-machine-pool-name"

	// A Node carries its Machine's UID from the start, and its name once it is Ready.
	nodeMachineLabel      = "rke.cattle.io/machine"
	nodeMachineAnnotation = "cluster.x-k8s.io/machine"

	createError = "CreateError"
)

// machine is a Cluster API Machine of either version.
type machine struct {
	Metadata metadata `json:"metadata"`
	Spec     struct {
		ProviderID string `json:"providerID"`
	} `json:"spec"`
	Status struct {
		Phase   string `json:"phase"`
		NodeRef struct {
			Name string `json:"name"`
		} `json:"nodeRef"`
		Addresses []struct {
			Address string `json:"address"`
		} `json:"addresses"`
		Conditions []condition `json:"conditions"`

		// v1beta1.
		failureFields
		InfrastructureReady bool `json:"infrastructureReady"`

		// v1beta2.
		Deprecated struct {
			V1Beta1 failureFields `json:"v1beta1"`
		} `json:"deprecated"`
		Initialization struct {
			InfrastructureProvisioned bool `json:"infrastructureProvisioned"`
		} `json:"initialization"`
	} `json:"status"`
}

type failureFields struct {
	FailureReason  string `json:"failureReason"`
	FailureMessage string `json:"failureMessage"`
}

type condition struct {
	Type               string `json:"type"`
	Status             string `json:"status"`
	Reason             string `json:"reason"`
	Message            string `json:"message"`
	LastTransitionTime string `json:"lastTransitionTime"`
}

// findCondition returns the condition of that type, or zero.
func findCondition(conditions []condition, conditionType string) condition {
	for _, c := range conditions {
		if c.Type == conditionType {
			return c
		}
	}
	return condition{}
}

func (m *machine) id() string { return cmp.Or(m.Metadata.UID, m.Metadata.Name) }

// deleting goes by the timestamp, as a MachineSet does. The phase follows later.
func (m *machine) deleting() bool { return m.Metadata.DeletionTimestamp != "" }

// mayHaveRun is true of a Machine with a Node, and in a phase that is not known.
func (m *machine) mayHaveRun() bool {
	return m.Spec.ProviderID != "" || m.Status.NodeRef.Name != "" ||
		!slices.Contains([]string{"", "Pending", "Provisioning", "Failed", "Deleting"}, m.Status.Phase)
}

// neverBooted is false once there is a server: its Node can join, and take pods,
// well before the Machine shows it.
func (m *machine) neverBooted() bool {
	status := &m.Status
	server := status.InfrastructureReady || status.Initialization.InfrastructureProvisioned || len(status.Addresses) > 0 || m.infrastructure().Status == "True"
	return !m.mayHaveRun() && !server
}

// unbooted is true of a Machine that has no server yet, or failed to come up.
func (m *machine) unbooted() bool { return m.neverBooted() || m.failure() != nodegroup.Failure{} }

func (m *machine) infrastructure() condition {
	return findCondition(m.Status.Conditions, "InfrastructureReady")
}

// draining goes by the condition of either version.
func (m *machine) draining() bool {
	return findCondition(m.Status.Conditions, "Deleting").Reason == "DrainingNode" || findCondition(m.Status.Conditions, "DrainingSucceeded").Status == "False"
}

// failure says why the Machine did not come up, or is zero.
func (m *machine) failure() nodegroup.Failure {
	fields := cmp.Or(m.Status.failureFields, m.Status.Deprecated.V1Beta1)
	failure := nodegroup.Failure{Code: fields.FailureReason, Message: fields.FailureMessage}
	if c := m.infrastructure(); c.Status == "False" && c.Reason == createError {
		failure.Code, failure.Message, failure.Time = c.Reason, cmp.Or(failure.Message, c.Message), lenient.Time(c.LastTransitionTime)
	}
	if m.Status.Phase == "Failed" {
		failure.Code = cmp.Or(failure.Code, m.Status.Phase)
	}
	if failure.Code == "" || m.mayHaveRun() || failure.Code != createError && !m.neverBooted() {
		return nodegroup.Failure{}
	}
	failure.Reason = reasonOf(failure.Message)
	return failure
}

func (m *machine) describe() nodegroup.Machine {
	described := nodegroup.Machine{
		Node: nodegroup.Node{
			ID: m.id(), ProviderID: m.Spec.ProviderID, Name: cmp.Or(m.Status.NodeRef.Name, m.Metadata.Name),
			State: nodegroup.StateCreating, Failure: m.failure(), Created: lenient.Time(m.Metadata.CreationTimestamp),
		},
		Aliases:     []string{m.Metadata.Name},
		NeverBooted: m.neverBooted(),
	}
	switch {
	case m.deleting():
		described.State = nodegroup.StateDeleting
	case m.mayHaveRun():
		described.State = nodegroup.StateRunning
	case described.Failure != nodegroup.Failure{}:
		described.State = nodegroup.StateFailed
	}
	for _, entry := range m.Status.Addresses {
		if address, err := netip.ParseAddr(entry.Address); err == nil && !slices.Contains(described.Addresses, address) {
			described.Addresses = append(described.Addresses, address)
		}
	}
	return described
}
