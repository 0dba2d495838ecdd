package config

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/exoscalesim"
	"github.com/nodegroupkit/nodegroupkit/internal/testenv"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

func TestExoscaleScopes(t *testing.T) {
	cloud := exoscalesim.SKS.Open(sim.GroupSpec{Name: "a", Size: 1}, sim.GroupSpec{Name: "b", Size: 1}, sim.GroupSpec{Name: "c", Size: 1, Foreign: true})
	server := httptest.NewServer(cloud)
	defer server.Close()
	t.Setenv("EXOSCALE_ZONE", exoscalesim.Zone)
	t.Setenv("EXOSCALE_API_KEY", exoscalesim.APIKey)
	t.Setenv("EXOSCALE_API_SECRET", cloud.Secret())
	t.Setenv("EXOSCALE_API_ENDPOINT", server.URL)
	file := func(entry string) string { return saved(t, "clouds:\n- "+entry) }
	nodes := []string{"0:5:a"}

	for name, c := range map[string]struct {
		cluster string
		source  Source
		// want is the groups once a node of b has been looked up.
		want string
	}{
		"a cluster":                   {exoscalesim.ClusterID, Source{Cloud: "exoscale", Nodes: nodes}, "a b"},
		"a cluster is not widened":    {exoscalesim.ClusterID, Source{Cloud: "exoscale", FollowNodes: true}, "a b"},
		"--nodes names the pools":     {"", Source{Cloud: "exoscale", Nodes: nodes}, "a"},
		"--nodes sets bounds only":    {"", Source{Cloud: "exoscale", Nodes: nodes, FollowNodes: true}, "b"},
		"groups name the pools":       {"", Source{File: file("{exoscale: {}, groups: {a: {minSize: 0, maxSize: 5}}}")}, "a"},
		"named pools are not widened": {"", Source{File: file("exoscale: {pools: [a]}"), Nodes: []string{"0:5:b"}, FollowNodes: true}, "a"},
	} {
		t.Setenv("EXOSCALE_SKS_CLUSTER_ID", c.cluster)
		client, err := open(t, c.source)
		require.NoError(t, err, name)
		_, err = client.Locate(t.Context(), nodegroup.NodeRef{ProviderID: exoscalesim.ProviderID(cloud.Truth("b").Machines[0])})
		assert.Equal(t, strings.Contains(c.want, "b"), err == nil, name)
		groups, err := client.Groups(t.Context())
		require.NoError(t, err, name)
		var names []string
		for _, group := range groups {
			names = append(names, group.Name)
		}
		assert.Equal(t, c.want, strings.Join(names, " "), name)
	}

	t.Setenv("EXOSCALE_SKS_CLUSTER_ID", "")
	_, err := open(t, Source{Cloud: "exoscale"})
	require.ErrorIs(t, err, nodegroup.ErrInvalid)
	require.ErrorContains(t, err, "EXOSCALE_SKS_CLUSTER_ID")
}

func TestExoscaleFacesConfigureThemselves(t *testing.T) {
	t.Setenv("EXOSCALE_SKS_CLUSTER_ID", "")
	for _, face := range exoscalesim.Variants() {
		cloud := face.Open(sim.GroupSpec{Name: "empty", Max: 7}, sim.GroupSpec{Name: "theirs", Size: 1, Foreign: true})
		clouds, err := Parse([]byte("clouds:\n- " + strings.ReplaceAll(face.Config(cloud, sim.URL), "\n", "\n  ")))
		require.NoError(t, err, face.Name)
		testenv.Isolate(t)
		client, err := Join(clouds, nodegroup.WithHTTPClient(cloud.HTTPClient()))
		require.NoError(t, err, face.Name)
		groups, err := client.Groups(t.Context())
		require.NoError(t, err, face.Name)
		require.Len(t, groups, 1, face.Name)
		assert.True(t, groups[0].Autoscaled && groups[0].MaxSize == 7, face.Name)
		_, err = client.Template(t.Context(), "empty")
		require.NoError(t, err, face.Name)
	}
}
