package rancher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// cluster is a clusters.provisioning.cattle.io object.
type cluster struct {
	typed
	Metadata metadata `json:"metadata"`
	Spec     struct {
		KubernetesVersion string `json:"kubernetesVersion"`
		RKEConfig         struct {
			Global       distributionConfig `json:"machineGlobalConfig"`
			Selected     []selectorConfig   `json:"machineSelectorConfig"`
			MachinePools []poolSpec         `json:"machinePools"`
		} `json:"rkeConfig"`
	} `json:"spec"`
}

type poolSpec struct {
	Name               string            `json:"name"`
	Quantity           count             `json:"quantity"`
	Paused             bool              `json:"paused"`
	WorkerRole         bool              `json:"workerRole"`
	EtcdRole           bool              `json:"etcdRole"`
	ControlPlaneRole   bool              `json:"controlPlaneRole"`
	AutoscalingMinSize count             `json:"autoscalingMinSize"`
	AutoscalingMaxSize count             `json:"autoscalingMaxSize"`
	MachineOS          string            `json:"machineOS"`
	Labels             map[string]string `json:"labels"`
	Taints             []nodegroup.Taint `json:"taints"`
	Annotations        map[string]string `json:"machineDeploymentAnnotations"`
	MachineConfigRef   struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
		Name       string `json:"name"`
	} `json:"machineConfigRef"`
}

func (s *poolSpec) os() string { return cmp.Or(s.MachineOS, "linux") }

// distribution is rke2 or k3s.
func (c *cluster) distribution() string {
	if strings.Contains(c.Spec.KubernetesVersion, "k3s") {
		return "k3s"
	}
	return "rke2"
}

// hasExternalCloudProvider says that the cloud controller manager of RKE2 or K3s has made way
// for a cloud's own. That may be set for the control plane's Machines alone.
func (c *cluster) hasExternalCloudProvider() bool {
	external := func(config distributionConfig) bool {
		return config.CloudProvider != "" || bool(config.DisableCloudController)
	}
	return external(c.Spec.RKEConfig.Global) || slices.ContainsFunc(c.Spec.RKEConfig.Selected, func(entry selectorConfig) bool { return external(entry.Config) })
}

func (c *cluster) pools() []poolSpec { return c.Spec.RKEConfig.MachinePools }

func (c *cluster) indexOf(pool string) int {
	return slices.IndexFunc(c.pools(), func(spec poolSpec) bool { return spec.Name == pool })
}

func (a *api) clusterPath() string {
	return a.path("/apis/provisioning.cattle.io/v1", "clusters", a.config.ClusterName)
}

func (a *api) getCluster(ctx context.Context) (*cluster, error) {
	found, err := get[cluster](ctx, a, "get cluster", a.clusterPath(), "Cluster")
	if errors.Is(err, nodegroup.ErrNotFound) {
		// "Not found" would tell a caller that a node is not ours, or is gone.
		return nil, nodegroup.Errorf(nodegroup.ErrInvalid, "there is no cluster %q in namespace %q: check clusterName and clusterNamespace",
			a.config.ClusterName, a.config.ClusterNamespace)
	}
	return found, err
}

// setQuantity changes one pool of the cluster, if its spec is still as it was read.
// The generation moves with the spec alone, so Rancher's status writes do not disturb it.
func (a *api) setQuantity(ctx context.Context, read *cluster, index, quantity int) (*cluster, error) {
	spec, path := read.pools()[index], fmt.Sprint("/spec/rkeConfig/machinePools/", index)
	// What a lower quantity takes depends on the Machines, which no precondition covers.
	unchanged, patience := expect("/metadata/generation", read.Metadata.Generation), lag
	if quantity > spec.Quantity.n {
		// Growth takes no Machine, so it need not fail for each write to another pool.
		unchanged, patience = expect(path+"/quantity", spec.Quantity.n), 0
	}
	reply, err := a.patch(transport.WithOp(ctx, "set quantity", transport.Overwrite), a.clusterPath(), &a.updatesClusters, patience,
		expect("/metadata/uid", read.Metadata.UID), unchanged, expect(path+"/name", spec.Name), set(path+"/quantity", quantity))
	if err != nil {
		return nil, err
	}
	written, err := decode[cluster](reply, "Cluster")
	if err != nil {
		return nil, nodegroup.Errorf(nodegroup.ErrOutcomeUnknown, "the reply to a new quantity is not the cluster")
	}
	return written, nil
}
