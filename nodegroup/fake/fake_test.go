package fake_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/cloudsim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"
)

const pool = "pool"

func start(t *testing.T, kind fake.Kind, group fake.Group) (*fake.Cloud, *nodegroup.Client) {
	t.Helper()
	group.Name, group.MaxSize = pool, 10
	cloud := fake.New(fake.Config{Kind: kind, BootTime: time.Minute, Groups: []fake.Group{group}})
	client, err := cloud.Client()
	require.NoError(t, err)
	return cloud, client
}

func onEachKind(t *testing.T, test func(*testing.T, fake.Kind)) {
	t.Helper()
	for _, kind := range fake.Kinds() {
		t.Run(string(kind), func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, kind) }) })
	}
}

// keepSix is a controller that wants six nodes, and deletes running ones if it counts more.
func keepSix(t *testing.T, client nodegroup.NodeGroupClient, counts func(nodegroup.Node) bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	_, err := client.Resize(ctx, pool, nodegroup.To(6))
	require.NoError(t, err)
	for ; ctx.Err() == nil; time.Sleep(5 * time.Second) {
		nodes, err := client.Nodes(t.Context(), pool)
		require.NoError(t, err)
		nodes = slices.DeleteFunc(nodes, func(n nodegroup.Node) bool { return !counts(n) })
		var surplus []nodegroup.NodeRef
		for _, node := range nodes {
			if node.State == nodegroup.StateRunning && len(nodes)-len(surplus) > 6 {
				surplus = append(surplus, node.Ref())
			}
		}
		if len(surplus) > 0 {
			_, err = client.DeleteNodes(t.Context(), pool, surplus)
			require.NoError(t, err)
		}
	}
}

// Rancher deletes the machines that failed, so for a while a group has them beside its failed slots.
func TestAControllerThatEmptiesAPoolOnRancherDoesSoOnTheFake(t *testing.T) {
	naive := func(nodegroup.Node) bool { return true }
	mended := func(n nodegroup.Node) bool { return n.State != nodegroup.StateDeleting }
	for name, controller := range map[string]struct {
		counts func(nodegroup.Node) bool
		loses  int
	}{"naive": {naive, 3}, "mended": {mended, 0}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				rancher := cloudsim.Start(t, cloudsim.Config{Kind: cloudsim.Rancher, Groups: []cloudsim.Group{{Name: pool, Size: 3, MaxSize: 10}}})
				rancher.SetStock(pool, 0)
				keepSix(t, rancher.Client(), controller.counts)
				assert.Len(t, rancher.Deleted(), controller.loses, "on Rancher")

				for kind, loses := range map[fake.Kind]int{fake.Plain: 0, fake.Replacing: controller.loses} {
					cloud, client := start(t, kind, fake.Group{Size: 3})
					cloud.SetStock(pool, 0)
					keepSix(t, client, controller.counts)
					assert.Len(t, cloud.Deleted(), loses, kind)
				}
			})
		})
	}
}

func TestHowAnEvictionShows(t *testing.T) {
	onEachKind(t, func(t *testing.T, kind fake.Kind) {
		cloud, client := start(t, kind, fake.Group{Size: 2})
		before, err := client.Nodes(t.Context(), pool)
		require.NoError(t, err)
		cloud.Evict(before[0].ID)
		time.Sleep(time.Second)
		soon, err := client.Nodes(t.Context(), pool)
		require.NoError(t, err)
		assert.Equal(t, kind == fake.Lagging, assert.ObjectsAreEqual(before, soon), "whether the list is behind")

		time.Sleep(2 * time.Minute)
		after, err := nodegroup.Wait(t.Context(), client, pool)
		require.NoError(t, err)
		assert.NotContains(t, after, before[0])
		assert.Equal(t, kind != fake.Groupless, len(after) == 2, "whether it is replaced")
	})
}

func TestAGrouplessGrowthCanSucceedInPart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := fake.New(fake.Config{Kind: fake.Groupless, Shortage: fake.RefusedResize, Groups: []fake.Group{{Name: pool, MaxSize: 5}}})
		cloud.SetStock(pool, 2)
		client, err := cloud.Client()
		require.NoError(t, err)
		resized, err := client.Resize(t.Context(), pool, nodegroup.By(4))
		require.ErrorIs(t, err, nodegroup.ErrNoCapacity)
		assert.Equal(t, 2, resized.To)
		assert.Len(t, cloud.Calls(fake.OpGrow), 3)
	})
}

func TestAnOrderBringsWhatTheGroupSells(t *testing.T) {
	onEachKind(t, func(t *testing.T, kind fake.Kind) {
		price, offer := nodegroup.Price{PerHour: 2.5, Currency: "EUR"}, nodegroup.Offer{InstanceType: "h100", Zone: "north", Spot: true}
		cloud, client := start(t, kind, fake.Group{Size: 1, Price: price, Template: nodegroup.Template{
			InstanceType: "h100", Zone: "north", Spot: true, GPUMemory: 80 << 30, Capacity: nodegroup.Resources{GPUs: 8},
		}})
		template, err := client.Template(t.Context(), pool)
		require.NoError(t, err)
		assert.True(t, template.Spot)
		assert.EqualValues(t, 80<<30, template.GPUMemory)

		cloud.SetStock(pool, 2)
		cloud.LoseNextReply(fake.OpGrow)
		resized, err := client.Resize(t.Context(), pool, nodegroup.By(2), nodegroup.FromOffers(offer))
		require.NoError(t, err)
		nodes, err := nodegroup.WaitOrder(t.Context(), client, resized.Order)
		require.NoError(t, err)
		require.Len(t, nodes, 2)
		for _, node := range nodes {
			assert.True(t, node.Spot)
			assert.Equal(t, "north", node.Zone)
			assert.Equal(t, price, node.Price)
		}

		resized, err = client.Resize(t.Context(), pool, nodegroup.By(1))
		require.NoError(t, err)
		_, err = nodegroup.WaitOrder(t.Context(), client, resized.Order)
		require.ErrorIs(t, err, nodegroup.ErrNoCapacity)
		quotes, err := client.Quotes(t.Context(), pool)
		require.NoError(t, err)
		assert.Equal(t, []nodegroup.Quote{{Offer: offer, Price: price, SoldOut: true}}, quotes)
	})
}

func TestAMistakeIsAPanic(t *testing.T) {
	cloud, _ := start(t, fake.Plain, fake.Group{})
	const noGroup = `fake: there is no group "poll", only ["pool"]`
	assert.PanicsWithValue(t, noGroup, func() { cloud.SetStock("poll", 0) })
	assert.PanicsWithValue(t, noGroup, func() { _ = cloud.SetTarget("poll", 1) })
	assert.PanicsWithValue(t, `fake: no machine has the ID "pool-1"`, func() { cloud.Evict("pool-1") })
	for want, config := range map[string]fake.Config{
		`the kind "rancher" is not one of [plain groupless lagging replacing]`: {Kind: "rancher"},

		"7 is not a form of shortage":  {Shortage: 7},
		`two groups have the name "a"`: {Groups: []fake.Group{{Name: "a"}, {Name: "a"}}},
	} {
		assert.PanicsWithValue(t, "fake: "+want, func() { fake.New(config) })
	}
}
