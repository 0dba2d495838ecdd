package journal

import (
	"k8s.io/client-go/tools/clientcmd"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// find returns the journal of the cluster that kubectl would use, or nil if there is
// none. It sends nothing.
func find(kubeconfig, context string) (j *Journal, inPod bool, err error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	// Migrating would write to the user's home, and the warning would go to klog.
	rules.ExplicitPath, rules.MigrationRules, rules.WarnIfAllMissing = kubeconfig, nil, false
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: context})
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
	j, err = New(config)
	// With no context, the configuration can only have come from the pod.
	files, _ := loader.RawConfig() // It has loaded once already.
	return j, context == "" && files.CurrentContext == "", err
}
