package ranchersim

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

// MarkKey is the annotation that makes a Machine the first to go.
const MarkKey = "cluster.x-k8s.io/delete-machine"

const (
	machineConfigName = "nc-demo-standard"
	gpuConfigName     = "nc-demo-gpu"
	setLabel          = "cluster.x-k8s.io/set-name"
	clusterLabel      = "cluster.x-k8s.io/cluster-name"
	// These end the names of a pool's MachineSets, before a rollout and in one.
	firstSet, secondSet = "-x7k2p", "-q9d4w"
)

// Cluster returns the provisioning Cluster that has those of the groups that are not foreign.
func Cluster(groups ...sim.Group) sim.Object { return clusterWithUID(sim.NewID(), groups...) }

func clusterWithUID(uid string, groups ...sim.Group) sim.Object {
	pools := []any{}
	for _, g := range groups {
		if !g.Foreign {
			pools = append(pools, pool(g))
		}
	}
	return sim.Object{
		"apiVersion": "provisioning.cattle.io/v1", "kind": "Cluster",
		"metadata": sim.Object{"name": ClusterName, "namespace": Namespace, "uid": uid},
		"spec":     sim.Object{"kubernetesVersion": "v1.34.3+rke2r1", "rkeConfig": sim.Object{"machinePools": pools}},
	}
}

func pool(g sim.Group) sim.Object {
	const prefix = "cluster.provisioning.cattle.io/autoscaler-"
	config := sim.Object{"kind": "VmwarevsphereConfig", "name": machineConfigName}
	if g.HasGPUs() {
		config = sim.Object{"kind": "HarvesterConfig", "name": gpuConfigName}
	}
	return sim.Object{
		"name": g.Name, "quantity": g.Target, "workerRole": true, "drainBeforeDelete": true, "hostnameLengthLimit": 63,
		"machineConfigRef": config,
		"machineDeploymentAnnotations": sim.Object{
			prefix + "min-size": strconv.Itoa(g.Min), prefix + "max-size": strconv.Itoa(g.Max),
			prefix + "resource-cpu": "4", prefix + "resource-memory": "16Gi", prefix + "resource-ephemeral-storage": "80Gi",
		},
	}
}

// MachineConfig returns the vSphere config that every pool without GPUs begins with.
func MachineConfig() sim.Object {
	return sim.Object{
		"apiVersion": "rke-machine-config.cattle.io/v1", "kind": "VmwarevsphereConfig",
		"metadata": sim.Object{"name": machineConfigName, "namespace": Namespace},
		"cpuCount": "4", "memorySize": "16384", "diskSize": "81920", "creationType": "template", "sshPassword": "tcuser",
	}
}

// gpuConfig is a Harvester VM with a virtual GPU that has all of an A10.
func gpuConfig() sim.Object {
	return sim.Object{
		"apiVersion": "rke-machine-config.cattle.io/v1", "kind": "HarvesterConfig",
		"metadata": sim.Object{"name": gpuConfigName, "namespace": Namespace},
		"cpuCount": "4", "memorySize": "16", "diskSize": "80",
		"vgpuInfo": `{"vGPURequests":[{"name":"gpu1","deviceName":"nvidia.com/NVIDIA_A10-24Q"}]}`,
	}
}

func clusterOf(g sim.Group) string {
	if g.Foreign {
		return foreignClusterName
	}
	return ClusterName
}

func deploymentName(g sim.Group) string { return clusterOf(g) + "-" + g.Name }

func labels(g sim.Group) sim.Object {
	return sim.Object{
		clusterLabel: clusterOf(g), "cluster.x-k8s.io/deployment-name": deploymentName(g), setLabel: deploymentName(g) + firstSet,
		"rke.cattle.io/rke-machine-pool-name": g.Name, "rke.cattle.io/worker-role": "true",
	}
}

func machineSpec(version string, g sim.Group, name string) sim.Object {
	reference := func(group, kind string) sim.Object {
		if version == V1Beta1 {
			return sim.Object{"apiVersion": group + "/v1", "kind": kind, "name": name}
		}
		return sim.Object{"apiGroup": group, "kind": kind, "name": name}
	}
	return sim.Object{
		"clusterName":       clusterOf(g),
		"bootstrap":         sim.Object{"configRef": reference("rke.cattle.io", "RKEBootstrap")},
		"infrastructureRef": reference("rke-machine.cattle.io", "VmwarevsphereMachine"),
	}
}

// machineObject returns the Machine of one of a group's machines, without annotations.
func machineObject(version string, g sim.Group, m sim.Machine) sim.Object {
	metadata := sim.Object{
		"name": m.Name, "namespace": Namespace, "uid": m.ID, "creationTimestamp": stamp(m.Created),
		"labels": labels(g), "finalizers": []string{"machine.cluster.x-k8s.io"},
	}
	if !m.Phase.Live() {
		metadata["deletionTimestamp"] = stamp(m.Deleted)
	}
	spec := machineSpec(version, g, m.Name)
	if m.Ran {
		spec["providerID"] = ProviderID(m)
	}
	return sim.Object{"apiVersion": "cluster.x-k8s.io/" + version, "kind": "Machine", "metadata": metadata, "spec": spec, "status": machineStatus(version, m)}
}

func machineStatus(version string, m sim.Machine) sim.Object {
	infrastructure := sim.Object{"type": "InfrastructureReady", "status": "False", "reason": "NotReady", "message": "creating server", "lastTransitionTime": stamp(m.Created)}
	status := sim.Object{"phase": "Provisioning", "conditions": []sim.Object{infrastructure}}
	if m.ServerID != "" {
		infrastructure["status"], infrastructure["reason"], infrastructure["message"] = "True", "Ready", "created"
	}
	if m.Ran {
		// Cluster API copies the addresses only together with the provider ID.
		status["addresses"] = []sim.Object{{"type": "InternalIP", "address": fmt.Sprintf("10.%d.%d.%d", m.Serial>>16&255, m.Serial>>8&255, m.Serial&255)}}
		status["phase"], status["nodeRef"] = "Running", sim.Object{"name": m.Name}
		if version == V1Beta1 {
			status["infrastructureReady"] = true
		} else {
			status["initialization"] = sim.Object{"infrastructureProvisioned": true}
		}
	}
	if m.Failure != nil {
		message := CreateError(m.Failure)
		infrastructure["reason"] = "CreateError"
		infrastructure["message"] = fmt.Sprintf("failed creating server [%s/%s] of kind (VmwarevsphereMachine) for machine %[2]s in infrastructure provider: CreateError: %[3]s", Namespace, m.Name, message)
		fields := status
		if version == V1Beta1 {
			status["phase"] = "Failed"
		} else {
			fields = child(status, "deprecated", "v1beta1")
		}
		fields["failureReason"], fields["failureMessage"] = "CreateError", message
	}
	if !m.Phase.Live() {
		status["phase"] = "Deleting"
	}
	return status
}

// CreateError returns a node driver's error for [sim.ErrQuota] or [sim.ErrNoStock]. These are
// Hetzner's, from issue 933 of hetzneronline/community-content and 71 of its node driver.
func CreateError(lack error) string {
	const fromDriver = "Error creating machine: Error in driver during machine creation: could not create server: "
	if errors.Is(lack, sim.ErrQuota) {
		return fromDriver + "server limit exceeded (resource_limit_exceeded, d1798f30e86aa508)"
	}
	return fromDriver + "we are unable to provision servers for this location, try with a different location or try later (resource_unavailable)"
}

func drainCondition(version string) sim.Object {
	if version == V1Beta1 {
		return sim.Object{"type": "DrainingSucceeded", "status": "False", "severity": "Info", "reason": "Draining"}
	}
	return sim.Object{"type": "Deleting", "status": "True", "reason": "DrainingNode"}
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
