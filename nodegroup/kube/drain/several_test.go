package drain_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube/drain"
)

// pair is a cluster with a second machine, whose Node is "second".
type pair struct {
	first, second *cluster
	// turn lets drains that run side by side in one at a time.
	turn   chan struct{}
	joined bool
	lists  int
}

func withSecond(c *cluster) (*pair, *drain.Drainer, []nodegroup.Node) {
	resized, err := c.client.Resize(c.t.Context(), "g", nodegroup.By(1))
	require.NoError(c.t, err)
	bought, err := nodegroup.WaitOrder(c.t.Context(), c.client, resized.Order)
	require.NoError(c.t, err)
	second := &cluster{t: c.t, node: kube.Node("second", nodegroup.Template{}), pods: []corev1.Pod{pod("second", "ReplicaSet")}}
	second.node.Spec.ProviderID = bought[0].ProviderID
	p := &pair{first: c, second: second, turn: make(chan struct{}, 1)}
	drainer, err := drain.New(&rest.Config{Host: "http://127.0.0.1:1", Transport: p}, c.client, drain.Options{})
	require.NoError(c.t, err)
	return p, drainer, []nodegroup.Node{c.machine, bought[0]}
}

func (p *pair) RoundTrip(r *http.Request) (*http.Response, error) {
	p.turn <- struct{}{}
	defer func() { <-p.turn }()
	if r.URL.Path == "/api/v1/nodes" {
		if p.lists++; p.joined {
			p.first.others = []corev1.Node{*p.second.node}
		}
	}
	if strings.Contains(r.URL.String(), "second") {
		return p.second.RoundTrip(r)
	}
	return p.first.RoundTrip(r)
}

func TestDeleteLooksAgainAfterTheSlowestDrain(t *testing.T) {
	run(t, "a machine that has joined meanwhile is drained too", func(t *testing.T, c *cluster) {
		p, drainer, machines := withSecond(c)
		c.at(10*time.Second, func() { p.joined = true })
		_, err := drainer.Delete(t.Context(), "g", machines)
		require.NoError(t, err)
		require.Equal(t, []string{"cordon", "evict second"}, p.second.writes)
	})
	run(t, "one that has been uncordoned since its drain stops the deletion", func(t *testing.T, c *cluster) {
		p, drainer, machines := withSecond(c)
		p.joined, p.second.pods = true, nil
		c.at(10*time.Second, func() { p.second.cordon(false, "") })
		deletions, err := drainer.Delete(t.Context(), "g", machines)
		require.ErrorContains(t, err, "someone has uncordoned the Node second")
		require.Empty(t, deletions)
		require.False(t, c.node.Spec.Unschedulable)
	})
}

func TestADryRunOfSeveralMachinesListsTheNodesOnce(t *testing.T) {
	run(t, "and has the pods beside a refusal", func(t *testing.T, c *cluster) {
		p, drainer, machines := withSecond(c)
		p.joined, c.pods = true, []corev1.Pod{pod("bare", "")}
		pods, err := drainer.PodsOfAll(t.Context(), machines)
		require.ErrorIs(t, err, drain.ErrNoController)
		require.Equal(t, "second", pods[machines[1].ID][0].Name)
		require.Equal(t, 1, p.lists)
	})
}
