package rig

import (
	"sync"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/nodegroupkit/nodegroupkit/config"
	"github.com/nodegroupkit/nodegroupkit/e2e/internal/kubetest"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/internal/simnodes"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// GroupLabel holds the name of its group on every Node, and on every template
// that our server gives. An in-tree provider's templates lack it.
const GroupLabel = "nodegroupkit.test/group"

// CloudSpec is a cloud to simulate.
type CloudSpec struct {
	Face sim.Face
	// Groups must not share a name with those of another cloud of the rig.
	Groups []sim.GroupSpec
	// Configure, if set, edits the entry that our server's configuration has for it.
	Configure func(entry map[string]any)
	// Decorate, if set, completes a machine's Node before it is registered.
	Decorate func(sim.Machine, *corev1.Node)
}

// Cloud is a simulator on a loopback port.
type Cloud struct {
	*faces.Server
	// GroupIDs holds what the autoscaler calls each group that is not foreign, by name.
	GroupIDs map[string]string

	entry map[string]any
}

// AddCloud starts a cloud and registers its running machines, but for those of
// foreign groups. From then on, Nodes come and go with the machines.
func (r *Rig) AddCloud(spec CloudSpec) *Cloud {
	r.t.Helper()
	server, err := faces.Listen(r.t.Context(), spec.Face, 0, spec.Groups...)
	require.NoError(r.t, err)
	r.t.Cleanup(server.Close)
	c := &Cloud{Server: server, GroupIDs: map[string]string{}}

	require.NoError(r.t, yaml.Unmarshal([]byte(c.Entry), &c.entry))
	var names []string
	for _, group := range spec.Groups {
		if !group.Foreign {
			names = append(names, group.Name)
			require.NoError(r.t, unstructured.SetNestedField(c.entry, group.Name, "groups", group.Name, "template", "labels", GroupLabel))
		}
	}

	client, templates := r.connect(c), map[string]nodegroup.Template{}
	for _, name := range names {
		group, err := client.Group(r.t.Context(), name)
		require.NoError(r.t, err)
		c.GroupIDs[name] = group.ID
		templates[name], err = client.Template(r.t.Context(), name)
		require.NoError(r.t, err)
	}
	c.ClearLog()
	if spec.Configure != nil {
		spec.Configure(c.entry)
	}

	r.keepRegistered(simnodes.Cloud{Fleet: c.Fleet, Face: spec.Face, Templates: templates, Decorate: spec.Decorate})
	r.clouds = append(r.clouds, c)
	return c
}

// keepRegistered has no heartbeats sent and no pods run: the cluster has no controller that
// would miss them, and tests decide for themselves what becomes of a Node or a pod.
func (r *Rig) keepRegistered(cloud simnodes.Cloud) {
	r.t.Helper()
	cluster, err := simnodes.Open(r.Config(r.AdminToken))
	require.NoError(r.t, err)
	registrar := cluster.Registrar(cloud)
	require.NoError(r.t, registrar.Sync(r.t.Context()))

	var running sync.WaitGroup
	r.t.Cleanup(running.Wait)
	running.Go(func() { registrar.Run(r.t.Context(), func(err error) { r.t.Errorf("registering nodes: %v", err) }) })
}

func (r *Rig) connect(c *Cloud) config.Client {
	file, err := yaml.Marshal(configOf(c))
	require.NoError(r.t, err)
	clouds, err := config.Parse(file)
	require.NoError(r.t, err)
	client, err := config.Join(clouds, nodegroup.WithJournal(&nodegroup.MemoryJournal{}))
	require.NoError(r.t, err)
	return client
}

type configFile struct {
	Clouds []map[string]any `json:"clouds"`
}

func configOf(clouds ...*Cloud) (file configFile) {
	for _, c := range clouds {
		file.Clouds = append(file.Clouds, c.entry)
	}
	return file
}

// ConfigFile writes a configuration file for all the rig's clouds, and returns its path.
func (r *Rig) ConfigFile() string {
	r.t.Helper()
	file, err := yaml.Marshal(struct {
		configFile
		IgnoreEnvironment bool `json:"ignoreEnvironment"`
	}{configOf(r.clouds...), true})
	require.NoError(r.t, err)
	return kubetest.WriteFile(r.t, "clouds.yaml", file)
}
