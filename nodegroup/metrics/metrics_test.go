package metrics_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/metrics"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/multi"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
	"github.com/nodegroupkit/nodegroupkit/scaleway"
)

// scrape returns the lines that Prometheus would be sent, without the namespace.
func scrape(t *testing.T, collectors ...prometheus.Collector) []string {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(collectors...)
	problems, err := testutil.GatherAndLint(registry)
	require.NoError(t, err)
	require.Empty(t, problems)
	reply := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/", nil))
	return strings.Split(strings.ReplaceAll(reply.Body.String(), "nodegroupkit_", ""), "\n")
}

func TestRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud, activity := scalewaysim.Face.Open(sim.GroupSpec{Name: "pool", Max: 1}), metrics.NewActivity()
		cloud.SetLatency(time.Second)
		pools := func(r sim.Request) bool { return strings.HasSuffix(r.Path, "/pools") }
		cloud.Inject(sim.Fault{Match: pools, Effect: sim.Refuse, Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"7"}}})
		cloud.Inject(sim.Fault{Match: pools, Effect: sim.Drop})
		client, err := scaleway.New(scaleway.Config{
			ClusterID: scalewaysim.ClusterID, Region: scalewaysim.Region, SecretKey: nodegroup.SecretValue(cloud.Secret()), APIURL: sim.URL,
		}, nodegroup.WithHTTPClient(cloud.HTTPClient()), nodegroup.WithObserver(activity.Observer()))
		require.NoError(t, err)
		require.NoError(t, client.Refresh(t.Context()))
		assert.Subset(t, scrape(t, activity), []string{
			`requests_total{cloud="scaleway",code="429",operation="list pools"} 1`,
			`requests_total{cloud="scaleway",code="none",operation="list pools"} 1`,
			`requests_total{cloud="scaleway",code="200",operation="list pools"} 1`,
			`request_retries_total{cloud="scaleway",operation="list pools"} 2`,
			`requests_throttled_total{cloud="scaleway"} 1`,
			`request_duration_seconds_sum{cloud="scaleway",operation="list pools"} 3`,
			fmt.Sprintf(`limiter_wait_seconds_count{cloud="scaleway"} %d`, len(cloud.Requests(nil))),
		})
	})
}

func TestGroups(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud, activity := fake.New(fake.Config{Groups: []fake.Group{{Name: "pool", Size: 2, MinSize: 1, MaxSize: 9}}}), metrics.NewActivity()
		client, err := cloud.Client(nodegroup.WithObserver(activity.Observer()), nodegroup.WithSnapshotAge(time.Minute, time.Minute))
		require.NoError(t, err)
		cloud.SetStock("pool", 0)
		_, err = client.Resize(t.Context(), "pool", nodegroup.By(3))
		require.NoError(t, err)
		require.NoError(t, client.Refresh(t.Context()))
		time.Sleep(30 * time.Second)
		assert.Subset(t, scrape(t, activity, metrics.Groups(client)), []string{
			`groups_readable 1`,
			`group_min_size{cloud="fake",group="pool",group_name="pool"} 1`,
			`group_max_size{cloud="fake",group="pool",group_name="pool"} 9`,
			`group_target_size{cloud="fake",group="pool",group_name="pool"} 5`,
			`group_nodes{cloud="fake",group="pool",group_name="pool",state="running"} 2`,
			`group_nodes{cloud="fake",group="pool",group_name="pool",state="failed"} 3`,
			`group_nodes{cloud="fake",group="pool",group_name="pool",state="deleting"} 0`,
			`group_blocked{cloud="fake",direction="grow",group="pool",group_name="pool"} 0`,
			`snapshot_age_seconds{cloud="fake",group="pool",group_name="pool"} 30`,
			`scale_up_failures_total{cloud="fake",group="pool",group_name="pool",reason="no_capacity"} 3`,
		})

		time.Sleep(time.Minute)
		cloud.FailNext(fake.OpList, nodegroup.ErrUnavailable)
		cloud.FailNext(fake.OpList, nodegroup.ErrUnavailable)
		lines := scrape(t, metrics.Groups(client))
		assert.Contains(t, lines, "groups_readable 0")
		assert.NotContains(t, strings.Join(lines, "\n"), "group_target_size", "unknown is not 0")
	})
}

// halfRead is a client of which one group's nodes cannot be listed.
type halfRead struct{ nodegroup.NodeGroupClient }

func (c halfRead) Nodes(ctx context.Context, group string) ([]nodegroup.Node, error) {
	if group == "bad" {
		return nil, nodegroup.Errorf(nodegroup.ErrDenied, "no")
	}
	return c.NodeGroupClient.Nodes(ctx, group)
}

func TestAGroupThatWasNeverReadHasNoSizes(t *testing.T) {
	client, err := fake.New(fake.Config{Groups: []fake.Group{{Name: "good", Size: 2, MaxSize: 9}, {Name: "bad", Size: 1, MaxSize: 9}}}).Client()
	require.NoError(t, err)
	lines := scrape(t, metrics.Groups(halfRead{client}))
	assert.Subset(t, lines, []string{
		`groups_readable 0`,
		`group_target_size{cloud="fake",group="good",group_name="good"} 2`,
		`group_blocked{cloud="fake",direction="grow",group="bad",group_name="bad"} 1`,
	})
	assert.NotContains(t, strings.Join(lines, "\n"), `{cloud="fake",group="bad"`)
}

func TestEveryMetricNamesAGroupByItsID(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud, activity := fake.New(fake.Config{Groups: []fake.Group{{Name: "pool", MaxSize: 9}}}), metrics.NewActivity()
		client, err := cloud.Client(nodegroup.WithObserver(activity.Observer()), nodegroup.WithPrefix("eu/"))
		require.NoError(t, err)
		joined, err := multi.New(multi.Member{Client: client})
		require.NoError(t, err)
		cloud.SetStock("pool", 0)
		_, err = joined.Resize(t.Context(), "eu/pool", nodegroup.By(1))
		require.NoError(t, err)
		require.NoError(t, joined.Refresh(t.Context()))
		assert.Subset(t, scrape(t, activity, metrics.Groups(joined)), []string{
			`group_target_size{cloud="fake",group="eu/pool",group_name="eu/pool"} 1`,
			`scale_up_failures_total{cloud="fake",group="eu/pool",group_name="eu/pool",reason="no_capacity"} 1`,
		})
	})
}

func TestLabelValuesAreBounded(t *testing.T) {
	activity := metrics.NewActivity()
	observer := activity.Observer()
	for i := range 5000 {
		name := fmt.Sprint("\xff", i)
		observer.Attempt(transport.Attempt{Cloud: "cloud", Op: name, Number: 1, Status: http.StatusOK})
		observer.Failure("cloud", name, nodegroup.Failure{Reason: nodegroup.Reason(name), Code: name})
	}
	assert.Equal(t, 101, testutil.CollectAndCount(activity, "nodegroupkit_requests_total"))
	assert.Equal(t, 1001, testutil.CollectAndCount(activity, "nodegroupkit_scale_up_failures_total"))
}

func TestWritesAreCountedFromZeroUnderTheLatestName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud, activity := fake.New(fake.Config{Groups: []fake.Group{{Name: "pool", Size: 1, MaxSize: 9}}}), metrics.NewActivity()
		client, err := cloud.Client(nodegroup.WithObserver(activity.Observer()))
		require.NoError(t, err)
		cloud.FailNext(fake.OpGrow, nodegroup.ErrDenied)
		_, err = client.Resize(t.Context(), "pool", nodegroup.By(1))
		require.Error(t, err)
		cloud.LoseNextReply(fake.OpGrow)
		_, err = client.Resize(t.Context(), "pool", nodegroup.By(1))
		require.NoError(t, err)
		_, err = client.DeleteNodes(t.Context(), "pool", []nodegroup.NodeRef{client.Snapshot().Groups[0].Nodes[0].Ref()})
		require.NoError(t, err)
		const series = `writes_total{cloud="fake",group="pool",group_name="pool",`
		assert.Subset(t, scrape(t, activity), []string{
			series + `kind="grow",outcome="refused"} 1`,
			series + `kind="grow",outcome="unknown"} 1`,
			series + `kind="grow",outcome="accepted"} 0`,
			series + `kind="delete",outcome="accepted"} 1`,
			series + `kind="shrink",outcome="accepted"} 0`,
		})

		activity.Observer().Group("fake", "pool", "renamed")
		page := strings.Join(scrape(t, activity), "\n")
		assert.Contains(t, page, `group_name="renamed"`)
		assert.NotContains(t, page, `group_name="pool"`)
	})
}

func TestCostCountsMachinesAtTheirOwnPrices(t *testing.T) {
	client, err := fake.New(fake.Config{Shortage: fake.FailedSlots, Groups: []fake.Group{
		{Name: "own", Size: 2, MaxSize: 9, Price: nodegroup.Price{PerHour: 2, Currency: "USD"}},
		{Name: "listed", Size: 3, MaxSize: 9},
		{Name: "unknown", Size: 1, MaxSize: 9},
	}}).Client(nodegroup.WithPrice("own", nodegroup.Price{PerHour: 7, Currency: "USD"}), nodegroup.WithPrice("listed", nodegroup.Price{PerHour: .5, Currency: "EUR"}))
	require.NoError(t, err)
	lines := scrape(t, metrics.Groups(client))
	assert.Subset(t, lines, []string{
		`group_cost_per_hour{cloud="fake",currency="USD",group="own",group_name="own"} 4`,
		`group_cost_per_hour{cloud="fake",currency="EUR",group="listed",group_name="listed"} 1.5`,
	})
	assert.Equal(t, 2, strings.Count(strings.Join(lines, "\n"), "group_cost_per_hour{"))
}

func TestPricesDelayNoScrapeAndAreSeldomRead(t *testing.T) {
	for _, denied := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			cloud := scalewaysim.Face.Open(sim.GroupSpec{Name: "pool", Size: 2, Max: 5})
			prices := func(r sim.Request) bool { return strings.Contains(r.Path, "catalog") }
			if denied {
				cloud.Inject(sim.Reply(http.StatusForbidden, prices, sim.Always))
			}
			client, err := scaleway.New(scaleway.Config{
				ClusterID: scalewaysim.ClusterID, Region: scalewaysim.Region, SecretKey: nodegroup.SecretValue(cloud.Secret()), APIURL: sim.URL,
			}, nodegroup.WithHTTPClient(cloud.HTTPClient()), nodegroup.WithSnapshotAge(time.Hour, time.Hour))
			require.NoError(t, err)
			require.NoError(t, client.Refresh(t.Context()))
			cloud.SetLatency(time.Second)
			groups, began := metrics.Groups(client), time.Now()
			for range 50 {
				testutil.CollectAndCount(groups)
				time.Sleep(time.Minute)
			}
			assert.Equal(t, 50*time.Minute, time.Since(began))
			if costs := testutil.CollectAndCount(groups, "nodegroupkit_group_cost_per_hour"); denied {
				assert.Equal(t, []int{0, 4}, []int{costs, len(cloud.Requests(prices))})
			} else {
				assert.Equal(t, []int{1, 1}, []int{costs, len(cloud.Requests(prices))})
			}
		})
	}
}
