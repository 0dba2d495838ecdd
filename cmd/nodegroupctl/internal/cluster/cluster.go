// Package cluster has the flags that say which cluster has the Nodes and keeps the journal.
package cluster

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/nodegroupkit/nodegroupkit/config"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube/journal"
)

// Flags are the same for every command.
type Flags struct {
	Kubeconfig, Context string
	NoCluster           bool
}

// Register adds the flags to a command and all those below it.
func (f *Flags) Register(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVar(&f.Kubeconfig, "kubeconfig", "", "the cluster's kubeconfig `FILE` (default: kubectl's)")
	flags.StringVar(&f.Context, "context", "", "`NAME` of that cluster's context in the kubeconfig")
	flags.BoolVar(&f.NoCluster, "no-cluster", false, "drain nothing, and keep the journal in local files")
	root.MarkFlagsMutuallyExclusive("no-cluster", "kubeconfig")
	root.MarkFlagsMutuallyExclusive("no-cluster", "context")
}

// Options returns how to find the journal of these clouds. A flag that asks for a
// cluster, as required does, beats a file that ignores the environment.
func (f *Flags) Options(clouds []config.Cloud, required bool) journal.Options {
	asked := f.Kubeconfig != "" || f.Context != "" || required
	ignored := slices.ContainsFunc(clouds, func(c config.Cloud) bool { return c.IgnoreEnvironment })
	return journal.Options{
		Kubeconfig: f.Kubeconfig, Context: f.Context, Required: required, NoCluster: f.NoCluster || ignored && !asked,
		Advice: "if nothing in that cluster changes these groups, use --no-cluster",
	}
}
