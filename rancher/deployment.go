package rancher

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// pausedKey makes Cluster API leave an object alone, whatever the value.
const pausedKey = "cluster.x-k8s.io/paused"

// machineDeployment is what Rancher makes of a pool. Cluster API hands its replicas on
// to a MachineSet, and only that makes and deletes Machines.
type machineDeployment struct {
	typed
	Metadata metadata `json:"metadata"`
	Spec     struct {
		Replicas count `json:"replicas"`
		Paused   bool  `json:"paused"`
	} `json:"spec"`
	Status struct {
		Conditions []condition `json:"conditions"`
		// V1Beta2 is where v1beta1 keeps the newer conditions.
		V1Beta2 struct {
			Conditions []condition `json:"conditions"`
		} `json:"v1beta2"`
	} `json:"status"`
}

type machineDeploymentList struct {
	typed
	Items []machineDeployment `json:"items"`
}

type machineSet struct {
	typed
	Spec struct {
		Replicas count `json:"replicas"`
	} `json:"spec"`
}

// pause says why Cluster API would not act on a new quantity, or is empty.
func (d *machineDeployment) pause() string {
	paused := findCondition(slices.Concat(d.Status.Conditions, d.Status.V1Beta2.Conditions), "Paused")
	switch _, annotated := d.Metadata.Annotations[pausedKey]; {
	case annotated:
		return fmt.Sprintf("its MachineDeployment %s has the annotation %s", d.Metadata.Name, pausedKey)
	case d.Spec.Paused:
		return fmt.Sprintf("its MachineDeployment %s is paused", d.Metadata.Name)
	case paused.Status == "True":
		// Rancher pauses the whole cluster to rotate certificates or keys, and to restore etcd.
		return fmt.Sprintf("Cluster API has paused its MachineDeployment %s: %.200q", d.Metadata.Name, paused.Message)
	}
	return ""
}

// deploymentName returns the name that Rancher gives a pool's MachineDeployment. One
// that would not fit in a label is cut, and ends in a hash.
func (a *api) deploymentName(pool string) string {
	const longest, kept = 63, 57
	name := a.config.ClusterName + "-" + pool
	if len(name) <= longest {
		return name
	}
	start := name[:kept]
	if !objectName.MatchString(start[kept-1:]) {
		start = start[:kept-1]
	}
	return fmt.Sprintf("%s-%x", start, sha256.Sum256([]byte(name)))[:longest]
}

func (a *api) getDeployment(ctx context.Context, pool string) (*machineDeployment, error) {
	return getClusterAPI[machineDeployment](ctx, a, "get machine deployment", "MachineDeployment", "machinedeployments", a.deploymentName(pool), nil)
}

func (a *api) getSet(ctx context.Context, name string) (*machineSet, error) {
	return getClusterAPI[machineSet](ctx, a, "get machine set", "MachineSet", "machinesets", name, nil)
}

// pauseOf says why a pool's MachineDeployment is paused. It is empty if that cannot be
// told: no Machine is at risk, and a write then takes effect once the pause ends.
func (a *api) pauseOf(ctx context.Context, pool string) (string, error) {
	deployment, err := a.getDeployment(ctx, pool)
	if err != nil {
		return "", unlessHidden(err)
	}
	return deployment.pause(), nil
}

// allPauses is pauseOf for all the cluster's MachineDeployments, by their names.
func (a *api) allPauses(ctx context.Context) (map[string]string, error) {
	query := url.Values{"labelSelector": {clusterNameKey + "=" + a.config.ClusterName}}
	list, err := getClusterAPI[machineDeploymentList](ctx, a, "list machine deployments", "MachineDeploymentList", "machinedeployments", "", query)
	if err != nil {
		return nil, unlessHidden(err)
	}
	pauses := map[string]string{}
	for i := range list.Items {
		pauses[list.Items[i].Metadata.Name] = list.Items[i].pause()
	}
	return pauses, nil
}

// hidden reports the read of an object that the role may not see, or that is not there.
func hidden(err error) bool { return forbidden(err) || errors.Is(err, nodegroup.ErrNotFound) }

func unlessHidden(err error) error {
	if hidden(err) {
		return nil
	}
	return err
}
