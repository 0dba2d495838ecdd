package autoscaler_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodegroupkit/nodegroupkit/autoscaler"
	"github.com/nodegroupkit/nodegroupkit/config"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/multi"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
	"github.com/nodegroupkit/nodegroupkit/scaleway"
)

const scanInterval = 10 * time.Second

// core calls an adapter as the autoscaler does, and fails the test at any error of a read.
type core struct {
	*autoscaler.Adapter
	t *testing.T
}

// start makes an adapter and begins its first loop.
func start(t *testing.T, client nodegroup.NodeGroupClient) core {
	c := adapt(t, client, autoscaler.Options{})
	c.refresh()
	return c
}

func adapt(t *testing.T, client nodegroup.NodeGroupClient, opts autoscaler.Options) core {
	c := core{autoscaler.New(client, opts), t}
	t.Cleanup(func() { c.Close(t.Context()) })
	return c
}

func (c core) refresh() {
	c.t.Helper()
	require.NoError(c.t, c.Refresh(c.t.Context()))
	synctest.Wait()
}

// run lets loops pass for so long.
func (c core) run(d time.Duration) {
	c.t.Helper()
	for end := time.Now().Add(d); time.Now().Before(end); {
		time.Sleep(scanInterval)
		synctest.Wait()
		c.refresh()
	}
}

// bounds returns each offered group's minimum and maximum.
func (c core) bounds() map[string][2]int {
	c.t.Helper()
	groups, err := c.Groups(c.t.Context())
	require.NoError(c.t, err)
	bounds := map[string][2]int{}
	for _, g := range groups {
		bounds[g.ID] = [2]int{g.MinSize, g.MaxSize}
	}
	return bounds
}

func (c core) target(group string) int {
	c.t.Helper()
	target, err := c.TargetSize(c.t.Context(), group)
	require.NoError(c.t, err)
	return target
}

func (c core) instances(group string) []autoscaler.Instance {
	c.t.Helper()
	instances, err := c.Instances(c.t.Context(), group)
	require.NoError(c.t, err)
	return instances
}

// failed returns the Nodes that the autoscaler makes up for instances with an error.
func (c core) failed(group string) (nodes []*corev1.Node) {
	c.t.Helper()
	for _, instance := range c.instances(group) {
		if instance.Error != nil {
			nodes = append(nodes, madeUp(instance.ID, "create-error"))
		}
	}
	return nodes
}

func (c core) groupOf(node *corev1.Node) string {
	c.t.Helper()
	group, _, err := c.GroupForNode(c.t.Context(), node)
	require.NoError(c.t, err)
	return group.ID
}

func (c core) delete(group string, nodes ...*corev1.Node) error {
	return c.DeleteNodes(c.t.Context(), group, nodes)
}

func kubeNode(name, providerID string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{ProviderID: providerID}}
}

func nodeOf(instance autoscaler.Instance) *corev1.Node {
	return kubeNode("node-"+instance.ID, instance.ID)
}

func madeUp(id, reason string) *corev1.Node {
	node := kubeNode(id, id)
	node.Annotations = map[string]string{"k8s.io/cluster-autoscaler/fake-node-reason": reason}
	return node
}

func unregistered(id string) *corev1.Node { return madeUp(id, "unregistered") }

func fakeCloud(t *testing.T, settings fake.Config) (*fake.Cloud, *nodegroup.Client) {
	cloud := fake.New(settings)
	client, err := cloud.Client(nodegroup.WithSnapshotAge(time.Minute, 5*time.Second))
	require.NoError(t, err)
	return cloud, client
}

// scalewayCloud returns a simulated Scaleway with one pool, and that pool's ID.
func scalewayCloud(t *testing.T, face sim.Face, pool sim.GroupSpec) (*sim.Cloud, *nodegroup.Client, string) {
	pool.Name = "pool"
	cloud := face.Open(pool)
	t.Cleanup(cloud.Drain)
	client, err := scaleway.New(scaleway.Config{
		ClusterID: scalewaysim.ClusterID, Region: scalewaysim.Region, SecretKey: nodegroup.SecretValue(cloud.Secret()), APIURL: sim.URL,
		AllowPools: []string{pool.Name},
	}, nodegroup.WithHTTPClient(cloud.HTTPClient()))
	require.NoError(t, err)
	return cloud, client, cloud.Truth("pool").ID
}

// simulated returns a simulated cloud of any kind, and a client with default settings.
func simulated(t *testing.T, face sim.Face, groups ...sim.GroupSpec) (*sim.Cloud, *nodegroup.Client) {
	cloud := face.Open(groups...)
	t.Cleanup(cloud.Drain)
	entries, err := config.Parse([]byte(faces.ConfigFile(face.Config(cloud, sim.URL))))
	require.NoError(t, err)
	client, err := entries[0].Connect(nodegroup.WithHTTPClient(cloud.HTTPClient()))
	require.NoError(t, err)
	return cloud, client
}

// nodesOf returns a Node for each of the group's machines.
func nodesOf(face sim.Face, cloud *sim.Cloud, group string) (nodes []*corev1.Node) {
	for _, m := range cloud.Truth(group).Live() {
		nodes = append(nodes, kubeNode(m.Name, faces.ProviderID(face, m)))
	}
	return nodes
}

func join(t *testing.T, clients ...nodegroup.NodeGroupClient) *multi.Client {
	var members []multi.Member
	for _, client := range clients {
		members = append(members, multi.Member{Client: client})
	}
	joined, err := multi.New(members...)
	require.NoError(t, err)
	return joined
}

// oddCloud is a cloud of one group, "pool", that shows whatever a test sets. Its
// provider IDs are opaque, but for an optional scheme.
type oddCloud struct {
	mu            sync.Mutex
	reading       nodegroup.Reading
	template      nodegroup.Template
	templateCalls int
	down          bool
	removed       []string
	// others are more groups to list. Nothing may write to them.
	others []nodegroup.Reading
}

func newOddCloud(t *testing.T, machines ...nodegroup.Machine) (*oddCloud, *nodegroup.Client) {
	cloud := &oddCloud{template: nodegroup.Template{Capacity: nodegroup.Resources{MilliCPU: 1000, Memory: 1 << 30}}}
	cloud.reading = nodegroup.Reading{
		Group:    nodegroup.Group{ID: "pool", Name: "pool", MaxSize: 10, TargetSize: len(machines), Autoscaled: true},
		Machines: machines, Handle: cloud,
	}
	client, err := nodegroup.New(func(transport.Config) (nodegroup.Driver, error) { return cloud, nil })
	require.NoError(t, err)
	return cloud, client
}

func machine(id, providerID string, state nodegroup.State) nodegroup.Machine {
	return nodegroup.Machine{Node: nodegroup.Node{ID: id, Name: "name-" + id, ProviderID: providerID, State: state}}
}

func (c *oddCloud) set(change func(*oddCloud)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(c)
}

func (c *oddCloud) state() (target int, removed []string) {
	c.set(func(c *oddCloud) { target, removed = c.reading.TargetSize, slices.Clone(c.removed) })
	return target, removed
}

func (*oddCloud) Traits() nodegroup.Traits {
	return nodegroup.Traits{Cloud: "odd", BatchSize: 1, Keys: func(ref nodegroup.NodeRef) []string {
		keys := []string{strings.TrimPrefix(ref.ProviderID, "odd://"), ref.Labels["machine"]}
		return slices.DeleteFunc(keys, func(key string) bool { return key == "" })
	}}
}

func (c *oddCloud) List(ctx context.Context, _ nodegroup.Hints) ([]nodegroup.Reading, error) {
	reading, err := c.Read(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	return append([]nodegroup.Reading{reading}, c.others...), err
}

func (c *oddCloud) Read(context.Context) (reading nodegroup.Reading, err error) {
	c.set(func(c *oddCloud) {
		reading = c.reading
		if reading.Machines = slices.Clone(c.reading.Machines); c.down {
			err = nodegroup.Errorf(nodegroup.ErrUnavailable, "down")
		}
	})
	return reading, err
}

func (c *oddCloud) Grow(_ context.Context, n int) (nodegroup.Receipt, error) {
	c.set(func(c *oddCloud) { c.reading.TargetSize += n })
	return nodegroup.Receipt{}, nil
}

func (c *oddCloud) Shrink(ctx context.Context, n int) (nodegroup.Receipt, error) {
	return c.Grow(ctx, -n)
}

func (c *oddCloud) Remove(_ context.Context, ids []string) (_ nodegroup.Receipt, err error) {
	c.set(func(c *oddCloud) {
		if ids[0] == "stuck" {
			err = nodegroup.Errorf(nodegroup.ErrDenied, "locked")
			return
		}
		c.reading.Machines = slices.DeleteFunc(c.reading.Machines, func(m nodegroup.Machine) bool { return m.ID == ids[0] })
		c.reading.TargetSize, c.removed = c.reading.TargetSize-1, append(c.removed, ids...)
	})
	return nodegroup.Receipt{}, err
}

func (c *oddCloud) Template(context.Context) (template nodegroup.Template, _ error) {
	c.set(func(c *oddCloud) { template, c.templateCalls = c.template, c.templateCalls+1 })
	return template, nil
}

// bubble runs a test in simulated time.
func bubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}
