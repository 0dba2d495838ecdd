package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/nodegroupkit/nodegroupkit/autoscaler"
	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli/screen"
	"github.com/nodegroupkit/nodegroupkit/config"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/internal/simnodes"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube"
)

// simulationCluster returns the cluster that --kubeconfig names, or nil. It is not found as the
// other commands find theirs, since that falls back to the environment, the home folder and the pod.
func (a *app) simulationCluster() (*simnodes.Cluster, error) {
	if a.cluster.Kubeconfig == "" {
		if a.cluster.Context != "" {
			return nil, usagef("--context needs --kubeconfig: simulate makes Nodes only in a cluster whose file is named")
		}
		return nil, nil
	}
	file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: a.cluster.Kubeconfig}).Load()
	if err != nil {
		return nil, usagef("cannot use the kubeconfig: %v", err)
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, a.cluster.Context, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, usagef("%s names no cluster: give it a current context, or add --context", a.cluster.Kubeconfig)
	} else if err != nil {
		return nil, usagef("cannot use the kubeconfig: %v", err)
	}
	config.Wrap(a.clusterOptions(nil).WrapTransport)
	return simnodes.Open(config)
}

// describeNodes asks the cloud's driver what the Nodes of these groups look like.
func describeNodes(ctx context.Context, face sim.Face, server *faces.Server, groups []sim.GroupSpec) (simnodes.Cloud, error) {
	clouds, err := config.Parse([]byte(faces.ConfigFile(server.Entry)))
	if err != nil {
		return simnodes.Cloud{}, err
	}
	client, err := clouds[0].Connect(readOnce...)
	if err != nil {
		return simnodes.Cloud{}, err
	}
	cloud := simnodes.Cloud{Fleet: server.Fleet, Face: face, Templates: map[string]nodegroup.Template{}}
	for _, group := range groups {
		if cloud.Templates[group.Name], err = client.Template(ctx, group.Name); err != nil {
			return simnodes.Cloud{}, err
		}
	}
	return cloud, nil
}

// labelGPUs gives GPU nodes the label that the autoscaler of these clouds waits for, as a startup
// script or NVIDIA's GPU Operator would.
func labelGPUs(chosen []sim.Face) func(sim.Machine, *corev1.Node) {
	clouds := make([]string, len(chosen))
	for i, face := range chosen {
		clouds[i], _, _ = strings.Cut(face.Name, "-")
	}
	label := autoscaler.DefaultGPULabel(clouds...)
	return func(_ sim.Machine, node *corev1.Node) {
		if _, has := node.Status.Capacity[kube.ResourceGPU]; has {
			node.Labels[label] = cmp.Or(node.Labels[label], "true")
		}
	}
}

// withNodes has the clouds' machines be Nodes while serve runs.
func (a *app) withNodes(ctx context.Context, cluster *simnodes.Cluster, clouds []simnodes.Cloud, serve func() error) error {
	realNodes, simulated, err := cluster.Census(ctx)
	if err != nil {
		return err
	}
	if realNodes > 0 {
		a.warnf("the cluster has real Nodes, but pods on simulated ones will not run")
	}
	for _, selector := range slices.Sorted(maps.Keys(simulated)) {
		a.warnf("another simulation has %s here. If it was killed, run:", count(simulated[selector], "Node"))
		a.errOut.Linef("  %s", cleanUpCommand(selector))
	}

	err = a.keepNodes(ctx, cluster, clouds, serve)

	progress := a.errOut.Progress(screen.Plain.Of("Removing the Nodes"))
	defer progress.Stop()
	if left := cluster.RemoveAll(context.WithoutCancel(ctx)); left != nil {
		// After an interrupt, an error would show as no more than that.
		a.warnf("Nodes may be left: %v. To clean up:", left)
		a.errOut.Linef("  %s", cleanUpCommand(cluster.Selector()))
		return cmp.Or(err, left)
	}
	return err
}

func (a *app) keepNodes(ctx context.Context, cluster *simnodes.Cluster, clouds []simnodes.Cloud, serve func() error) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	warn := func(err error) { a.warnf("%v", err) }

	progress := a.errOut.Progress(screen.Plain.Of("Registering the Nodes"))
	for _, cloud := range clouds {
		registrar := cluster.Registrar(cloud)
		if err := registrar.Sync(ctx); err != nil {
			progress.Stop()
			return err
		}
		running.Go(func() { registrar.Run(ctx, warn) })
	}
	progress.Stop()
	running.Go(func() { cluster.SendHeartbeats(ctx, warn) })
	running.Go(func() { cluster.RunPods(ctx, warn) })
	a.errOut.Linef("The machines are Nodes of %s, with the label", cluster.Host())
	a.errOut.Linef("  %s", cluster.Selector())
	return serve()
}

// cleanUpCommand leaves out the Leases, which go with their Nodes.
func cleanUpCommand(selector string) string { return "kubectl delete nodes,csinodes -l " + selector }
