package journal

import (
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// Cluster returns the configuration of the cluster that [Select] looks at with these options,
// or nil if there is none. It sends nothing. A kubeconfig that has contexts and no current one
// is [nodegroup.ErrInvalid]: its user has clusters, and nil would have a caller skip a drain.
func Cluster(options Options) (*rest.Config, error) {
	if options.NoCluster {
		return nil, nil
	}
	config, _, err := findConfig(options)
	if config == nil && err == nil {
		if files, _ := loaderOf(options).RawConfig(); len(files.Contexts) > 0 {
			return nil, nodegroup.Errorf(nodegroup.ErrInvalid, "the kubeconfig has contexts, and none is current: name one")
		}
	}
	return config, err
}

// find returns the journal of the cluster that kubectl would use, or nil if there is
// none. It sends nothing.
func find(options Options) (j *Journal, inPod bool, err error) {
	config, inPod, err := findConfig(options)
	if config != nil {
		j, err = New(config)
	}
	return j, inPod, err
}

func loaderOf(options Options) clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	// Migrating would write to the user's home, and the warning would go to klog.
	rules.ExplicitPath, rules.MigrationRules, rules.WarnIfAllMissing = options.Kubeconfig, nil, false
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: options.Context})
}

func findConfig(options Options) (_ *rest.Config, inPod bool, _ error) {
	loader := loaderOf(options)
	if (options.Kubeconfig != "" || options.Context != "") && namesNoServer(loader, options.Context) {
		// The loader would fall back to the pod's own cluster, which is not the one that was named.
		return nil, false, nodegroup.Errorf(nodegroup.ErrInvalid, "the kubeconfig names no cluster: no context is current, or it has no server")
	}
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, false, nil
	} else if err != nil {
		return nil, false, &nodegroup.Error{Kind: nodegroup.ErrInvalid, Message: "cannot use the kubeconfig", Err: err}
	}
	if plugin := config.ExecProvider; plugin != nil {
		// A request is given up after seconds, and its plugin would go on reading the terminal.
		plugin.StdinUnavailable = true
	}
	config.Wrap(options.WrapTransport)
	// With no context, the configuration can only have come from the pod.
	files, _ := loader.RawConfig() // It has loaded once already.
	return config, options.Context == "" && files.CurrentContext == "", nil
}

func namesNoServer(loader clientcmd.ClientConfig, context string) bool {
	files, err := loader.RawConfig()
	if err == nil {
		_, err = clientcmd.NewNonInteractiveClientConfig(files, context, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	}
	return clientcmd.IsEmptyConfig(err)
}
