package config

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/ranchersim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// twoClouds each have a group "workers" with a maximum of 50, under the prefixes scw- and own-.
type twoClouds struct {
	scaleway, rancher *sim.Cloud
	// more is added to Scaleway's entry.
	more string
}

func inTwoClouds(t *testing.T, test func(*testing.T, *twoClouds)) {
	synctest.Test(t, func(t *testing.T) {
		workers := sim.GroupSpec{Name: "workers", Size: 1, Max: 50}
		test(t, &twoClouds{scaleway: scalewaysim.Face.Open(workers), rancher: ranchersim.Face.Open(workers)})
	})
}

func (c *twoClouds) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Port() == "1" {
		return c.scaleway.HTTPClient().Transport.RoundTrip(r)
	}
	return c.rancher.HTTPClient().Transport.RoundTrip(r)
}

func (c *twoClouds) open(t *testing.T, opts ...nodegroup.Option) Client {
	client, err := open(t, Source{File: saved(t, faces.ConfigFile(
		faces.Prefixed(scalewaysim.Face.Config(c.scaleway, "http://127.0.0.1:1")+c.more, "scw-"),
		faces.Prefixed(ranchersim.Face.Config(c.rancher, "http://127.0.0.1:2"), "own-"),
	))}, append(opts, nodegroup.WithHTTPClient(&http.Client{Transport: c}))...)
	require.NoError(t, err)
	return client
}

func growTo40(t *testing.T, client Client, group string) error {
	_, err := client.Resize(t.Context(), group, nodegroup.To(40))
	return err
}

func TestOptionsTakeTheIDThatGroupsReturns(t *testing.T) {
	inTwoClouds(t, func(t *testing.T, c *twoClouds) {
		id, price := "scw-"+c.scaleway.Truth("workers").ID, nodegroup.Price{PerHour: 12, Currency: "EUR"}
		client := c.open(t, nodegroup.WithBounds(id, 0, 5), nodegroup.WithPrice(id, price))
		// The other cloud goes first, before anything has listed the one that has the group.
		require.NoError(t, growTo40(t, client, "own-workers"))

		err := growTo40(t, client, id)
		require.ErrorIs(t, err, nodegroup.ErrOutOfBounds)
		var typed *nodegroup.Error
		require.ErrorAs(t, err, &typed)
		assert.Equal(t, id, typed.Group)
		assert.Equal(t, 1, c.scaleway.Truth("workers").Target)
		got, err := client.Price(t.Context(), id)
		require.NoError(t, err)
		assert.Equal(t, price, got)

		groups := client.(nodegroup.Snapshotter).Snapshot().Groups
		require.Len(t, groups, 2)
		assert.Equal(t, []string{"own-workers", id}, []string{groups[0].ID, groups[1].ID})
	})
}

func TestAnOptionWhoseBoundsMatchNoGroupHoldsEveryCloud(t *testing.T) {
	inTwoClouds(t, func(t *testing.T, c *twoClouds) {
		client := c.open(t, nodegroup.WithBounds("scw-Workers", 0, 5))
		for _, group := range []string{"scw-workers", "own-workers"} {
			require.ErrorContains(t, growTo40(t, client, group), `"scw-Workers" match no group`)
		}
		assert.Empty(t, append(c.scaleway.Requests(sim.Writes), c.rancher.Requests(sim.Writes)...))
	})
}

func TestAFileWhoseBoundsMatchNoGroupHoldsOnlyThatCloud(t *testing.T) {
	inTwoClouds(t, func(t *testing.T, c *twoClouds) {
		c.more = "groups: {Workers: {minSize: 0, maxSize: 5}}\n"
		client := c.open(t)
		require.ErrorContains(t, growTo40(t, client, "scw-workers"), `"Workers" match no group`)
		assert.Empty(t, c.scaleway.Requests(sim.Writes))
		require.NoError(t, growTo40(t, client, "own-workers"))
	})
}

func TestBoundsStayWithAPoolThatIsRenamed(t *testing.T) {
	inTwoClouds(t, func(t *testing.T, c *twoClouds) {
		c.more = "groups: {workers: {minSize: 0, maxSize: 5}}\n"
		client := c.open(t)
		require.NoError(t, client.Refresh(t.Context()))
		face := c.scaleway.Face()
		c.scaleway.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			reply := httptest.NewRecorder()
			face.ServeHTTP(reply, r)
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(bytes.ReplaceAll(reply.Body.Bytes(), []byte(`"workers"`), []byte(`"renamed"`)))
		}))
		require.NoError(t, client.Refresh(t.Context()))
		require.ErrorIs(t, growTo40(t, client, "scw-renamed"), nodegroup.ErrOutOfBounds)
	})
}

func TestTheObserverHearsThePrefixedID(t *testing.T) {
	inTwoClouds(t, func(t *testing.T, c *twoClouds) {
		var heard []string
		client := c.open(t, nodegroup.WithObserver(nodegroup.Observer{Failure: func(_, group string, _ nodegroup.Failure) { heard = append(heard, group) }}))
		c.scaleway.SetStock("workers", 0, sim.ErrNoStock)
		_, err := client.Resize(t.Context(), "scw-workers", nodegroup.By(1))
		require.NoError(t, err)
		_, err = nodegroup.Wait(t.Context(), client, "scw-workers")
		require.ErrorIs(t, err, nodegroup.ErrNoCapacity)
		assert.Equal(t, []string{"scw-" + c.scaleway.Truth("workers").ID}, heard)
	})
}
