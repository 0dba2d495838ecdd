package sidebyside_test

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodegroupkit/nodegroupkit/e2e/internal/kubetest"
	"github.com/nodegroupkit/nodegroupkit/e2e/internal/rig"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/exoscalesim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/huaweicloudsim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/ranchersim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
)

// provider is one of the autoscaler's own. The zero value stands for our server.
type provider struct {
	name string
	// settings point it at the simulator.
	settings func(*testing.B, *rig.Cloud) (env, args []string)
	// readsInEachLoop says that it has no refresh apart from the autoscaler's loop.
	readsInEachLoop bool
	// cachesFor is how old its view can be, if that is longer than a loop.
	cachesFor time.Duration
	// cachesNothing says that its first loops, which may outlast a benchmark, are like any other.
	cachesNothing bool
	// deletesNodes says that it deletes a removed machine's Node. It can only do so
	// from inside a pod, so the benchmark does it in its place.
	deletesNodes bool
}

func (p provider) ours() bool { return p.name == "" }

var exoscale = provider{name: "exoscale", readsInEachLoop: true, cachesNothing: true, settings: func(b *testing.B, c *rig.Cloud) (env, args []string) {
	env, stop, err := exoscalesim.ServeStock(c.Cloud, b.TempDir())
	require.NoError(b, err)
	b.Cleanup(stop)
	return env, bounds(c)
}}

// stockProviders holds the provider for each kind of group that has one.
var stockProviders = map[string]provider{
	exoscalesim.SKS.Name:   exoscale,
	exoscalesim.Pools.Name: exoscale,
	scalewaysim.Face.Name: {name: "scaleway", cachesFor: time.Minute, settings: func(_ *testing.B, c *rig.Cloud) (env, args []string) {
		return []string{
			"CLUSTER_ID=" + scalewaysim.ClusterID, "SCW_REGION=" + scalewaysim.Region, "SCW_SECRET_KEY=" + c.Secret(), "SCW_API_URL=http://" + c.Addr,
			allowPools(c),
		}, nil
	}},
	huaweicloudsim.AS.Name: {name: "huaweicloud", readsInEachLoop: true, deletesNodes: true, settings: func(b *testing.B, c *rig.Cloud) (env, args []string) {
		return nil, append(bounds(c), cloudConfig(b, huaweicloudsim.CloudConfig(c.Cloud, "http://"+c.Addr)))
	}},
	ranchersim.Face.Name: {name: "rancher", readsInEachLoop: true, settings: func(b *testing.B, c *rig.Cloud) (env, args []string) {
		return nil, []string{cloudConfig(b, ranchersim.CloudConfig(c.Cloud, "http://"+c.Addr))}
	}},
}

// allowPools is for our side. The stock provider takes only pools with Scaleway's autoscaling on.
func allowPools(c *rig.Cloud) string {
	variable := "SCW_ALLOW_POOLS="
	for _, g := range c.Groups() {
		variable += g.Name + ","
	}
	return variable
}

func bounds(c *rig.Cloud) (args []string) {
	for _, g := range c.Groups() {
		args = append(args, fmt.Sprintf("--nodes=%d:%d:%s", g.Min, g.Max, g.Name))
	}
	return args
}

func cloudConfig(b *testing.B, content string) string {
	return "--cloud-config=" + kubetest.WriteFile(b, "cloud-config", []byte(content))
}

// startAutoscaler gives either side the same preference for the first group and then the second,
// should the flags name the priority expander.
func (t *trial) startAutoscaler(flags map[string]string) *rig.Autoscaler {
	rule := func(group int) string { return "^" + regexp.QuoteMeta(t.cloud.GroupIDs[t.groups[group].Name]) + "$" }
	if t.provider.ours() {
		values := rig.Values{ExtraArgs: flags}
		if flags["expander"] == "priority" {
			values.ExpanderPriorities = map[int][]string{3: {rule(0)}, 2: {rule(1)}, 1: {".*"}}
		}
		ours := t.Deploy(values)
		for name, value := range merged(chartFlags, flags) {
			require.Contains(t.b, ours.Pod.Autoscaler.Args, "--"+name+"="+value)
		}
		return ours
	}

	_, err := t.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Create(t.b.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "cluster-autoscaler-priority-expander"},
		Data:       map[string]string{"priorities": fmt.Sprintf(`{3: [%q], 2: [%q], 1: [".*"]}`, rule(0), rule(1))},
	}, metav1.CreateOptions{})
	require.NoError(t.b, err)

	env, args := t.provider.settings(t.b, t.cloud)
	for name, value := range flags {
		args = append(args, "--"+name+"="+value)
	}
	return t.StartInTree(t.provider.name, env, args...)
}
