package multi_test

import (
	"context"
	"fmt"
	"log"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/drivertest"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/multi"
)

func member(cloudName, prefix, group string) (*fake.Cloud, multi.Member) {
	cloud := fake.New(fake.Config{Name: cloudName, Groups: []fake.Group{{Name: group, Size: 2, MaxSize: 5, Price: nodegroup.Price{PerHour: 1, Currency: cloudName}}}})
	client, err := cloud.Client()
	if err != nil {
		log.Fatal(err)
	}
	return cloud, multi.Member{Client: client, Prefix: prefix}
}

func join(t *testing.T, members ...multi.Member) *multi.Client {
	t.Helper()
	client, err := multi.New(members...)
	require.NoError(t, err)
	return client
}

func Example() {
	_, home := member("home", "", "workers")
	_, burst := member("burst", "gpu-", "workers")
	client, err := multi.New(home, burst)
	if err != nil {
		log.Fatal(err)
	}
	groups, err := client.Groups(context.Background())
	fmt.Println(groups[0].ID, groups[0].Cloud, groups[1].ID, groups[1].Cloud, err)
	// Output: gpu-workers burst workers home <nil>
}

func TestCallsReachTheRightCloud(t *testing.T) {
	one, first := member("one", "", "a")
	two, second := member("two", "x/", "a")
	client := join(t, first, second)
	drivertest.RunReadOnly(t, client)

	price, err := client.Price(t.Context(), "x/a")
	require.NoError(t, err)
	assert.Equal(t, "two", price.Currency)
	_, err = client.Resize(t.Context(), "x/a", nodegroup.By(1))
	require.NoError(t, err)
	nodes, err := client.Nodes(t.Context(), "x/a")
	require.NoError(t, err)

	deletions, err := client.DeleteNodes(t.Context(), "a", []nodegroup.NodeRef{nodes[0].Ref()})
	require.ErrorIs(t, err, nodegroup.ErrInvalid, "a node of another cloud's group")
	assert.Equal(t, nodegroup.OutcomeKept, deletions[0].Outcome)
	deletions, err = client.DeleteNodes(t.Context(), "x/a", []nodegroup.NodeRef{nodes[0].Ref()})
	require.NoError(t, err)
	assert.Equal(t, "x/a", deletions[0].Node.Group)
	assert.Equal(t, []string{nodes[0].ID}, two.Deleted())
	assert.Empty(t, one.Calls(fake.OpGrow, fake.OpRemove))

	_, err = client.Locate(t.Context(), nodegroup.NodeRef{Name: "a-2"})
	require.ErrorIs(t, err, nodegroup.ErrInvalid, "both clouds have that name")
	_, err = client.Group(t.Context(), "b")
	require.ErrorIs(t, err, nodegroup.ErrNotFound)
}

func TestAClashIsRefused(t *testing.T) {
	one, first := member("one", "", "a")
	two, second := member("two", "", "a")
	client := join(t, first, second)
	_, err := client.Resize(t.Context(), "a", nodegroup.By(1))
	require.ErrorIs(t, err, nodegroup.ErrInvalid)
	_, err = client.Groups(t.Context())
	require.ErrorContains(t, err, "prefix")
	assert.Empty(t, append(one.Calls(fake.OpGrow), two.Calls(fake.OpGrow)...))
}

func TestAnOutageStopsOnlyItsOwnCloud(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down, first := member("down", "", "a")
		_, second := member("up", "", "b")
		client := join(t, first, second)
		lost, err := client.Nodes(t.Context(), "a")
		require.NoError(t, err)
		for range 100 {
			down.FailNext(fake.OpList, nodegroup.ErrUnavailable)
		}
		time.Sleep(time.Second)

		groups, err := client.Groups(t.Context())
		require.NoError(t, err)
		require.Len(t, groups, 2, "as last seen")
		assert.NotEmpty(t, groups[0].CannotGrow)
		assert.Empty(t, groups[1].CannotGrow)
		require.ErrorIs(t, client.Refresh(t.Context()), nodegroup.ErrUnavailable)
		_, err = client.Resize(t.Context(), "b", nodegroup.By(1))
		require.NoError(t, err)

		_, err = client.Locate(t.Context(), nodegroup.NodeRef{ProviderID: lost[0].ProviderID})
		require.ErrorIs(t, err, nodegroup.ErrUnavailable, "never \"not ours\"")
		_, err = client.Locate(t.Context(), nodegroup.NodeRef{ProviderID: "k3s://pi"})
		require.ErrorIs(t, err, nodegroup.ErrNotFound)
	})
}

// hanging is a cloud that never answers a list.
type hanging struct{ nodegroup.NodeGroupClient }

func (hanging) Groups(ctx context.Context) ([]nodegroup.Group, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestACloudThatHangsHoldsUpTheOthersOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, first := member("slow", "", "a")
		_, second := member("up", "", "b")
		first.Client = hanging{first.Client}
		client := join(t, first, second)
		began := time.Now()
		for range 5 {
			groups, err := client.Groups(t.Context())
			require.NoError(t, err)
			assert.Len(t, groups, 1)
		}
		assert.Equal(t, 2*time.Second, time.Since(began))
		time.Sleep(time.Hour)
	})
}
