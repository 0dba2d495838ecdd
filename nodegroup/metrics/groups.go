package metrics

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/nodegroupkit/nodegroupkit/internal/snapshots"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// scrapeTimeout bounds a scrape that has to wait for the cloud.
const scrapeTimeout = 5 * time.Second

func groupDesc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(namespace+"_"+name, help, append([]string{"cloud", "group", "group_name"}, labels...), nil)
}

var (
	readable    = prometheus.NewDesc(namespace+"_groups_readable", "1 if the last read of every group succeeded.", nil, nil)
	minSize     = groupDesc("group_min_size", "The group's minimum size.")
	maxSize     = groupDesc("group_max_size", "The group's maximum size.")
	targetSize  = groupDesc("group_target_size", "The number of nodes asked for.")
	nodeCount   = groupDesc("group_nodes", "The group's nodes and unfilled slots, by state.", "state")
	blocked     = groupDesc("group_blocked", "1 if the group cannot change in this direction just now.", "direction")
	cost        = groupDesc("group_cost_per_hour", "What the group's machines cost for an hour.", "currency")
	snapshotAge = groupDesc("snapshot_age_seconds", "Time since the cloud was last read for the group.")
)

var states = []nodegroup.State{
	nodegroup.StateUnfilled, nodegroup.StateCreating, nodegroup.StateRunning, nodegroup.StateFailed, nodegroup.StateDeleting,
}

// Groups returns a collector of the client's groups: sizes, nodes by state, cost and the
// age of the snapshot. Each scrape reads the client, which costs no request while its Run
// method is running. If it is a [nodegroup.Pricer], prices are fetched in the background.
func Groups(client nodegroup.NodeGroupClient) prometheus.Collector {
	pricer, _ := client.(nodegroup.Pricer)
	return groups{snapshots.Of(client), &prices{pricer: pricer}}
}

type groups struct {
	client snapshots.Client
	prices *prices
}

func (groups) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{readable, minSize, maxSize, targetSize, nodeCount, blocked, cost, snapshotAge} {
		descs <- desc
	}
}

func (c groups) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	// A failed scrape would lose the request metrics too, just when they are wanted.
	whole := false
	if _, err := c.client.Groups(ctx); err == nil {
		snapshot := c.client.Snapshot()
		whole = snapshot.Err == nil
		prices := c.prices.of(snapshot.Groups)
		for i, group := range snapshot.Groups {
			collectGroup(metrics, group, prices[i])
			whole = whole && group.Err == nil
		}
	}
	metrics <- prometheus.MustNewConstMetric(readable, prometheus.GaugeValue, oneIf(whole))
}

func collectGroup(metrics chan<- prometheus.Metric, group *nodegroup.GroupSnapshot, price nodegroup.Price) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, append([]string{label(group.Cloud), label(group.ID), label(group.Name)}, labels...)...)
	}
	gauge(blocked, oneIf(group.CannotGrow != ""), "grow")
	gauge(blocked, oneIf(group.CannotShrink != ""), "shrink")
	// The sizes of a group that has never been read are unknown, which is not 0.
	if group.Observed.IsZero() {
		return
	}
	gauge(minSize, float64(group.MinSize))
	gauge(maxSize, float64(group.MaxSize))
	gauge(targetSize, float64(group.TargetSize))
	gauge(snapshotAge, time.Since(group.Observed).Seconds())
	for _, sum := range costOf(group.Nodes, price) {
		gauge(cost, sum.PerHour, label(sum.Currency))
	}
	counts := map[nodegroup.State]float64{}
	for i := range group.Nodes {
		counts[group.Nodes[i].State]++
	}
	for _, state := range states {
		gauge(nodeCount, counts[state], string(state))
	}
}
