package autoscaler_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodegroupkit/nodegroupkit/autoscaler"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"
)

// joined returns an adapter whose group "pool" has an old Node and one that has just registered.
func joined(t *testing.T, template nodegroup.Template, opts ...nodegroup.Option) (c core, old, fresh *corev1.Node) {
	cloud := fake.New(fake.Config{Groups: []fake.Group{{Name: "pool", Size: 1, MaxSize: 5, Template: template}}})
	time.Sleep(time.Hour)
	client, err := cloud.Client(append(opts, nodegroup.WithSnapshotAge(time.Minute, 5*time.Second))...)
	require.NoError(t, err)
	c = start(t, client)
	old = nodeOf(c.instances("pool")[0])
	require.NoError(t, c.IncreaseSize(t.Context(), "pool", 1))
	c.run(scanInterval)
	fresh = nodeOf(c.instances("pool")[1])
	c.groupOf(fresh)
	return c, old, fresh
}

func TestANewGPUNodeHasNoGroup(t *testing.T) {
	gpu := nodegroup.Template{Capacity: nodegroup.Resources{GPUs: 1}}
	bubble(t, "until it has the label", func(t *testing.T) {
		c, old, fresh := joined(t, gpu)
		assert.Equal(t, "pool", c.groupOf(old))
		assert.Empty(t, c.groupOf(fresh))
		assert.Equal(t, 2, c.target("pool"))
		fresh.Labels = map[string]string{c.GPULabel(t.Context()): "true"}
		assert.Equal(t, "pool", c.groupOf(fresh))
	})
	bubble(t, "for five minutes at most", func(t *testing.T) {
		c, _, fresh := joined(t, gpu)
		c.run(4 * time.Minute)
		assert.Empty(t, c.groupOf(fresh))
		require.ErrorIs(t, c.delete("pool", unregistered(fresh.Spec.ProviderID)), nodegroup.ErrWouldRemoveNodes)
		c.run(time.Minute)
		assert.Equal(t, "pool", c.groupOf(fresh))
	})
	bubble(t, "and any other has", func(t *testing.T) {
		c, _, fresh := joined(t, nodegroup.Template{})
		assert.Equal(t, "pool", c.groupOf(fresh))
	})
}

func TestGroupOptionsWaitForAStartingNode(t *testing.T) {
	defaults := autoscaler.GroupOptions{ScaleDownUnneededTime: 10 * time.Minute, MaxNodeProvisionTime: 15 * time.Minute}
	for unneeded, minimum := range map[time.Duration]int{time.Minute: 0, time.Hour: 2} {
		bubble(t, unneeded.String(), func(t *testing.T) {
			c, _, _ := joined(t, nodegroup.Template{}, nodegroup.WithAutoscaling("pool", nodegroup.Autoscaling{ScaleDownUnneededTime: &unneeded}))
			_, tell, err := c.GroupOptions(t.Context(), "pool", defaults)
			require.NoError(t, err)
			assert.False(t, tell)
			assert.Equal(t, minimum, c.bounds()["pool"][0], "the defaults must not remove what the group would keep")

			c.run(10 * time.Minute)
			own, tell, err := c.GroupOptions(t.Context(), "pool", defaults)
			require.NoError(t, err)
			assert.True(t, tell)
			assert.Equal(t, autoscaler.GroupOptions{ScaleDownUnneededTime: unneeded, MaxNodeProvisionTime: 15 * time.Minute}, own)
			assert.Zero(t, c.bounds()["pool"][0])
		})
	}
}

func TestAMachineThatMayBeAStrangeNodeIsKept(t *testing.T) {
	bubble(t, "but not for a Node that was there before it", func(t *testing.T) {
		cloud, client := fakeCloud(t, fake.Config{Groups: []fake.Group{{Name: "pool", MaxSize: 5}}})
		c := start(t, client)
		c.groupOf(kubeNode("control-plane", "k3s://control-plane"))
		c.run(2 * time.Minute)
		require.NoError(t, c.IncreaseSize(t.Context(), "pool", 2))
		c.run(time.Minute)
		machines := c.instances("pool")
		require.NoError(t, c.delete("pool", unregistered(machines[0].ID)))

		c.groupOf(kubeNode("renamed", "k3s://renamed"))
		require.ErrorIs(t, c.delete("pool", unregistered(machines[1].ID)), nodegroup.ErrWouldRemoveNodes)
		assert.Len(t, cloud.Deleted(), 1)

		// The Node is not looked up any more, so it has been deleted.
		c.run(6 * time.Minute)
		require.NoError(t, c.delete("pool", unregistered(machines[1].ID)))
	})
	bubble(t, "if it has the name of one that has gone", func(t *testing.T) {
		_, client := fakeCloud(t, fake.Config{Groups: []fake.Group{{Name: "pool", MaxSize: 5}}})
		c := start(t, client)
		c.groupOf(kubeNode("worker", "k3s://worker"))
		c.run(6 * time.Minute)
		require.NoError(t, c.IncreaseSize(t.Context(), "pool", 1))
		c.run(time.Minute)
		c.groupOf(kubeNode("worker", "k3s://worker"))
		require.ErrorIs(t, c.delete("pool", unregistered(c.instances("pool")[0].ID)), nodegroup.ErrWouldRemoveNodes)
	})
	bubble(t, "while another cloud is down", func(t *testing.T) {
		cloud, client := fakeCloud(t, fake.Config{Groups: []fake.Group{{Name: "web", MaxSize: 5}}})
		other, otherClient := newOddCloud(t)
		c := start(t, join(t, client, otherClient))
		other.set(func(c *oddCloud) { c.down = true })
		require.NoError(t, c.IncreaseSize(t.Context(), "web", 1))
		c.run(2 * time.Minute)
		c.groupOf(kubeNode("renamed", "k3s://renamed"))
		require.ErrorIs(t, c.delete("web", unregistered(c.instances("web")[0].ID)), nodegroup.ErrWouldRemoveNodes)
		assert.Empty(t, cloud.Deleted())
	})
}
