// Controller keeps each node group that has a NodePool at that many ready nodes. It drains a
// node before it deletes it, replaces unready nodes, and clears away failed ones.
//
//	kubectl apply -f manifests
//	go run . --config clouds.yaml
//
// See docs/controllers.md.
package main

import (
	"context"
	"flag"
	"log/slog"
	"os"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/nodegroupkit/nodegroupkit/config"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube/drain"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube/journal"
)

var (
	configFile   = flag.String("config", "", "the configuration `file` of the clouds")
	interval     = flag.Duration("interval", 10*time.Second, "how often each pool is looked at")
	drainTimeout = flag.Duration("drain-timeout", 10*time.Minute, "when a drain gives up")
	leaderElect  = flag.Bool("leader-elect", true, "wait until no other copy of the controller runs")
)

func main() {
	flag.Parse()
	if *configFile == "" || *interval <= 0 {
		flag.Usage()
		os.Exit(2)
	}
	ctrl.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	if err := run(ctrl.SetupSignalHandler()); err != nil {
		slog.Error("the controller has stopped", "error", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	cluster, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	pending, err := journal.New(cluster)
	if err != nil {
		return err
	}
	cloud, err := config.Open(config.Source{File: *configFile}, nodegroup.WithJournal(pending), nodegroup.WithLogger(slog.Default()))
	if err != nil {
		return err
	}
	drainer, err := drain.New(cluster, cloud, drain.Options{Timeout: *drainTimeout, Progress: func(machine nodegroup.Node, pods []drain.Pod) {
		slog.Info("draining", "machine", machine.Name, "remaining", pods)
	}})
	if err != nil {
		return err
	}

	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(groupVersion, &NodePool{}, &NodePoolList{})
	metav1.AddToGroupVersion(scheme, groupVersion)
	if err := corev1.AddToScheme(scheme); err != nil {
		return err
	}
	mgr, err := ctrl.NewManager(cluster, ctrl.Options{
		Scheme: scheme, Metrics: metrics.Options{BindAddress: "0"},
		LeaderElection: *leaderElect, LeaderElectionNamespace: metav1.NamespaceSystem, LeaderElectionID: "nodepool-controller",
		// A cached pool could be older than the status that this process has just written.
		Client: client.Options{Cache: &client.CacheOptions{DisableFor: []client.Object{&NodePool{}}}},
	})
	if err != nil {
		return err
	}
	if err := mgr.Add(manager.RunnableFunc(func(ctx context.Context) error { cloud.Run(ctx); return nil })); err != nil {
		return err
	}
	err = ctrl.NewControllerManagedBy(mgr).
		For(&NodePool{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		// A replacement or a drain holds its worker for minutes.
		WithOptions(controller.Options{MaxConcurrentReconciles: 32}).
		Complete(&reconciler{cluster: mgr.GetClient(), cloud: cloud, drainer: drainer, interval: *interval})
	if err != nil {
		return err
	}
	return mgr.Start(ctx)
}
