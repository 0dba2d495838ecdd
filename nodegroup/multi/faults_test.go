package multi_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/ranchersim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/multi"
	"github.com/nodegroupkit/nodegroupkit/rancher"
)

// rancherMember returns a cloud that can gain groups, and that may own any provider ID.
func rancherMember(t *testing.T, group string) (*sim.Cloud, multi.Member) {
	cloud := ranchersim.Face.Open(sim.GroupSpec{Name: group, Size: 1, Max: 3})
	t.Cleanup(cloud.Drain)
	client, err := rancher.New(rancher.Config{URL: sim.URL, Token: nodegroup.SecretValue(cloud.Secret()), ClusterName: ranchersim.ClusterName},
		nodegroup.WithHTTPClient(cloud.HTTPClient()))
	require.NoError(t, err)
	return cloud, multi.Member{Client: client}
}

// clouds returns the cloud of each group that the client lists.
func clouds(t *testing.T, client *multi.Client) map[string]string {
	t.Helper()
	groups, err := client.Groups(t.Context())
	require.NoError(t, err)
	clouds := map[string]string{}
	for _, group := range groups {
		clouds[group.ID] = group.Cloud
	}
	require.Len(t, clouds, len(groups))
	return clouds
}

func TestOnlyTheNewcomerOfAClashIsHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		later, first := rancherMember(t, "edge")
		earlier, second := member("earlier", "", "gpu")
		client := join(t, first, second)
		require.NoError(t, client.Refresh(t.Context()))
		later.AddGroup(sim.GroupSpec{Name: "gpu", Size: 1, Max: 3})

		for range 2 {
			err := client.Refresh(t.Context())
			require.ErrorIs(t, err, nodegroup.ErrInvalid)
			require.ErrorContains(t, err, `"gpu"`)
			assert.Equal(t, map[string]string{"edge": "rancher", "gpu": "earlier"}, clouds(t, client))
			time.Sleep(time.Minute)
		}
		_, err := client.Resize(t.Context(), "gpu", nodegroup.By(1))
		require.NoError(t, err)
		assert.Len(t, earlier.Calls(fake.OpGrow), 1)
		newcomer := nodegroup.NodeRef{ProviderID: ranchersim.ProviderID(later.Truth("gpu").Machines[0])}
		_, err = client.Locate(t.Context(), newcomer)
		require.ErrorIs(t, err, nodegroup.ErrInvalid)
		_, err = client.DeleteNodes(t.Context(), "gpu", []nodegroup.NodeRef{newcomer})
		require.ErrorIs(t, err, nodegroup.ErrInvalid)
		assert.Empty(t, later.Requests(sim.Writes))

		later.DropGroup("gpu")
		time.Sleep(time.Hour)
		require.NoError(t, client.Refresh(t.Context()))
	})
}

func TestTheCloudThatAnswersFirstDoesNotWinAClash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow, first := rancherMember(t, "gpu")
		slow.AddGroup(sim.GroupSpec{Name: "edge", Max: 3})
		slow.SetLatency(3 * time.Second)
		_, second := member("quick", "", "gpu")
		client := join(t, first, second)
		assert.Equal(t, map[string]string{"gpu": "quick"}, clouds(t, client))

		time.Sleep(30 * time.Second)
		slow.SetLatency(0)
		assert.Equal(t, map[string]string{"edge": "rancher"}, clouds(t, client))
		_, err := client.Resize(t.Context(), "gpu", nodegroup.By(1))
		require.ErrorIs(t, err, nodegroup.ErrInvalid)
		_, err = client.Resize(t.Context(), "edge", nodegroup.By(1))
		require.NoError(t, err)
	})
}

// plain has only the eight methods.
type plain struct{ nodegroup.NodeGroupClient }

func TestAnOutageOfKindInvalidIsNoAmbiguity(t *testing.T) {
	for name, wrap := range map[string]bool{"with snapshots": false, "without": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				sick, first := rancherMember(t, "edge")
				if wrap {
					first.Client = plain{first.Client}
				}
				_, second := member("up", "", "pool")
				client := join(t, first, second)
				nodes, err := client.Nodes(t.Context(), "pool")
				require.NoError(t, err)
				sick.Inject(sim.Reply(http.StatusBadRequest, nil, sim.Always))
				time.Sleep(time.Hour)

				for range 2 {
					found, err := client.Locate(t.Context(), nodegroup.NodeRef{ProviderID: nodes[0].ProviderID})
					require.NoError(t, err)
					assert.Equal(t, nodes[0].ID, found.ID)
				}
				_, err = client.Locate(t.Context(), nodegroup.NodeRef{ProviderID: "rke2://could-be-of-the-sick-cloud"})
				require.ErrorIs(t, err, nodegroup.ErrInvalid)
			})
		})
	}
}

func TestTwoFailuresAreOfOneKind(t *testing.T) {
	for name, call := range map[string]func(context.Context, *multi.Client) error{
		"Refresh":  func(ctx context.Context, c *multi.Client) error { return c.Refresh(ctx) },
		"Groups":   func(ctx context.Context, c *multi.Client) error { _, err := c.Groups(ctx); return err },
		"Nodes":    func(ctx context.Context, c *multi.Client) error { _, err := c.Nodes(ctx, "a"); return err },
		"Snapshot": func(ctx context.Context, c *multi.Client) error { _ = c.Refresh(ctx); return c.Snapshot().Err },
	} {
		t.Run(name, func(t *testing.T) {
			one, first := member("one", "", "a")
			two, second := member("two", "", "b")
			one.FailNext(fake.OpList, nodegroup.ErrDenied)
			two.FailNext(fake.OpList, nodegroup.ErrUnavailable)
			err := call(t.Context(), join(t, first, second))
			require.ErrorIs(t, err, nodegroup.ErrDenied)
			require.NotErrorIs(t, err, nodegroup.ErrUnavailable)
			assert.Regexp(t, `(?s)one: .*two: `, err.Error())
		})
	}
}

func TestErrorsNameAGroupWithItsPrefix(t *testing.T) {
	cloud, only := member("one", "x/", "a")
	client := join(t, only)
	nodes, err := client.Nodes(t.Context(), "x/a")
	require.NoError(t, err)
	_, resizeErr := client.Resize(t.Context(), "x/a", nodegroup.By(100))
	cloud.FailNext(fake.OpRemove, nodegroup.ErrDenied)
	deletions, deleteErr := client.DeleteNodes(t.Context(), "x/a", []nodegroup.NodeRef{nodes[0].Ref()})
	for _, err := range []error{resizeErr, deleteErr, deletions[0].Err} {
		typed, ok := errors.AsType[*nodegroup.Error](err)
		require.True(t, ok, "%v", err)
		assert.Equal(t, "x/a", typed.Group)
	}
}

func TestACloudThatNeverAnsweredStopsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down, first := rancherMember(t, "edge")
		down.Inject(sim.Reply(http.StatusForbidden, nil, sim.Always))
		up, second := rancherMember(t, "old")
		client := join(t, first, second)
		for range 20 {
			assert.Equal(t, map[string]string{"old": "rancher"}, clouds(t, client))
		}
		asked := len(down.Requests(nil))

		time.Sleep(time.Second)
		up.AddGroup(sim.GroupSpec{Name: "new", Max: 3})
		_, err := client.Resize(t.Context(), "new", nodegroup.By(1))
		require.NoError(t, err)
		_, err = client.Group(t.Context(), "edge")
		require.ErrorIs(t, err, nodegroup.ErrDenied, "never \"no such group\"")
		assert.Less(t, asked, 10, "a cloud that has just failed is left alone")
	})
}
