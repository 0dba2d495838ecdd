package cloudsim_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/config"
	"github.com/nodegroupkit/nodegroupkit/internal/testenv"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/cloudsim"
)

const workers = "workers"

func pool(kind cloudsim.Kind) cloudsim.Config {
	return cloudsim.Config{Kind: kind, Groups: []cloudsim.Group{{Name: workers, Size: 2, MaxSize: 6}}}
}

func onEachKind(t *testing.T, test func(*testing.T, cloudsim.Config)) {
	t.Helper()
	for _, kind := range cloudsim.Kinds() {
		t.Run(string(kind), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, pool(kind)) })
		})
	}
}

func TestEachKindHasAConstant(t *testing.T) {
	assert.Equal(t, []cloudsim.Kind{
		cloudsim.Scaleway, cloudsim.ExoscaleSKS, cloudsim.ExoscalePools, cloudsim.HuaweiCCE, cloudsim.HuaweiAS, cloudsim.Rancher, cloudsim.DataCrunch,
	}, cloudsim.Kinds())
}

func TestTheCloudAndItsClientAgree(t *testing.T) {
	onEachKind(t, func(t *testing.T, settings cloudsim.Config) {
		settings.Prefix = "near/"
		cloud := cloudsim.Start(t, settings)
		resized, err := cloud.Client().Resize(t.Context(), "near/workers", nodegroup.By(1))
		require.NoError(t, err)
		restarted := cloud.Client()
		came, err := nodegroup.WaitOrder(t.Context(), restarted, resized.Order)
		require.NoError(t, err, "the order is in the journal")
		want := cloudsim.Machine{Name: came[0].Name, ProviderID: came[0].ProviderID, State: nodegroup.StateRunning}
		for _, name := range []string{workers, "near/workers", came[0].Group} {
			assert.Equal(t, 3, cloud.TargetSize(name))
			assert.Equal(t, want, cloud.Machines(name)[2])
		}

		_, err = restarted.DeleteNodes(t.Context(), "near/workers", []nodegroup.NodeRef{{ProviderID: want.ProviderID}})
		require.NoError(t, err)
		time.Sleep(time.Minute)
		assert.Len(t, cloud.Machines(workers), 2)
		for range 2 {
			require.Len(t, cloud.Deleted(), 1)
			assert.Equal(t, want.ProviderID, cloud.Deleted()[0].ProviderID)
		}
	})
}

func TestShortage(t *testing.T) {
	for name, shortage := range map[string]cloudsim.Shortage{"refused": cloudsim.RefusedResize, "late": cloudsim.LateFailure} {
		t.Run(name, func(t *testing.T) {
			onEachKind(t, func(t *testing.T, settings cloudsim.Config) {
				if settings.Shortage = shortage; shortage == cloudsim.RefusedResize && settings.Kind == cloudsim.Rancher {
					assert.Contains(t, failureOf(t, func(tb testing.TB) { cloudsim.Start(tb, settings) }), "accepts every resize")
					return
				}
				cloud := cloudsim.Start(t, settings)
				cloud.SetStock(workers, 0)
				client := cloud.Client()
				resized, err := client.Resize(t.Context(), workers, nodegroup.By(1))
				if shortage == cloudsim.LateFailure {
					require.NoError(t, err)
					_, err = nodegroup.WaitOrder(t.Context(), client, resized.Order)
				}
				require.ErrorIs(t, err, nodegroup.ErrNoCapacity)
			})
		})
	}
}

func TestEvict(t *testing.T) {
	onEachKind(t, func(t *testing.T, settings cloudsim.Config) {
		cloud := cloudsim.Start(t, settings)
		before := cloud.Machines(workers)
		cloud.Evict(before[0].ProviderID)
		cloud.Evict(before[1].Name)
		time.Sleep(5 * time.Minute)
		after := cloud.Machines(workers)
		if settings.Kind == cloudsim.DataCrunch {
			assert.Empty(t, after)
		} else {
			assert.Len(t, after, 2)
		}
		assert.NotContains(t, after, before[0])
		assert.NotContains(t, after, before[1])
		assert.Empty(t, cloud.Deleted())
	})
}

func TestLatencyAndLag(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		settings := pool(cloudsim.Scaleway)
		settings.Latency, settings.ListLag = time.Second, 10*time.Second
		cloud := cloudsim.Start(t, settings)
		evicted := cloud.Machines(workers)[0]
		cloud.Evict(evicted.Name)
		began := time.Now()
		node, err := cloud.Client().Locate(t.Context(), nodegroup.NodeRef{ProviderID: evicted.ProviderID})
		require.NoError(t, err)
		assert.GreaterOrEqual(t, time.Since(began), time.Second)
		assert.Equal(t, nodegroup.StateRunning, node.State)
		assert.Equal(t, nodegroup.StateDeleting, cloud.Machines(workers)[0].State)
	})
}

func TestTheGroupNamedGPUHasGPUs(t *testing.T) {
	onEachKind(t, func(t *testing.T, settings cloudsim.Config) {
		settings.Groups[0].Name = "gpu"
		client := cloudsim.Start(t, settings).Client()
		template, err := client.Template(t.Context(), "gpu")
		require.NoError(t, err)
		assert.Positive(t, template.Capacity.GPUs)
		_, err = client.Price(t.Context(), "gpu")
		require.NoError(t, err)
	})
}

func TestSpeed(t *testing.T) {
	onEachKind(t, func(t *testing.T, settings cloudsim.Config) {
		for speed, want := range map[float64]nodegroup.State{0: nodegroup.StateCreating, 100: nodegroup.StateRunning} {
			settings.Speed = speed
			cloud := cloudsim.Start(t, settings)
			_, err := cloud.Client().Resize(t.Context(), workers, nodegroup.By(1))
			require.NoError(t, err)
			time.Sleep(time.Second)
			assert.Equal(t, want, cloud.Machines(workers)[2].State)
		}
	})
}

func TestFaults(t *testing.T) {
	for _, fault := range []cloudsim.Fault{{}, {Applied: true}, {Status: http.StatusForbidden}, {Status: http.StatusBadGateway, Applied: true}} {
		t.Run(fmt.Sprintf("status %d, applied %t", fault.Status, fault.Applied), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cloud := cloudsim.Start(t, pool(cloudsim.Scaleway))
				fault.Match, fault.Times = cloudsim.Writes, -1
				cloud.Inject(fault)
				_, err := cloud.Client().Resize(t.Context(), workers, nodegroup.To(3))
				assert.Equal(t, fault.Applied, err == nil, err)
				assert.Equal(t, fault.Applied, cloud.TargetSize(workers) == 3)
				writes := cloud.Requests(cloudsim.Writes)
				require.NotEmpty(t, writes)
				assert.Equal(t, fault.Status, writes[0].Status)
				assert.JSONEq(t, `{"size": 3}`, writes[0].Body)
				assert.Equal(t, http.StatusOK, cloud.Requests(nil)[0].Status, "reads pass")

				cloud.Heal()
				time.Sleep(5 * time.Minute)
				_, err = cloud.Client().Resize(t.Context(), workers, nodegroup.To(4))
				require.NoError(t, err)
			})
		})
	}
}

// A bubble panics if a goroutine is still asleep when its test has ended.
func TestATestMayEndWithAWriteOnItsWay(t *testing.T) {
	onEachKind(t, func(t *testing.T, settings cloudsim.Config) {
		settings.Latency = time.Second
		cloud := cloudsim.Start(t, settings)
		client := cloud.Client()
		go client.Resize(t.Context(), workers, nodegroup.By(1)) //nolint:errcheck // The test ends first.
		for len(cloud.Requests(cloudsim.Writes)) == 0 {
			time.Sleep(100 * time.Millisecond)
		}
		assert.Zero(t, cloud.Requests(cloudsim.Writes)[0].Status)
	})
}

func startAll(t *testing.T) (clouds []*cloudsim.Cloud) {
	t.Helper()
	for _, kind := range cloudsim.Kinds() {
		settings := pool(kind)
		settings.Prefix = string(kind) + "/"
		clouds = append(clouds, cloudsim.Start(t, settings))
	}
	return clouds
}

func TestJoin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clouds, price := startAll(t), nodegroup.Price{PerHour: 2, Currency: "EUR"}
		client := cloudsim.Join(t, clouds, nodegroup.WithPrice("rancher/workers", price))
		for i, kind := range cloudsim.Kinds() {
			_, err := client.Resize(t.Context(), string(kind)+"/workers", nodegroup.By(1))
			require.NoError(t, err)
			assert.Equal(t, 3, clouds[i].TargetSize(workers))
		}
		got, err := client.Price(t.Context(), "rancher/workers")
		require.NoError(t, err)
		assert.Equal(t, price, got)
	})
}

func TestNothingComesFromTheUser(t *testing.T) {
	journals := testenv.Isolate(t)
	for _, name := range []string{"SCW_SECRET_KEY", "SCW_API_URL", "EXOSCALE_API_KEY", "EXOSCALE_API_ENDPOINT", "HUAWEICLOUD_SDK_AK", "RANCHER_TOKEN", "VERDA_CLIENT_ID"} {
		t.Setenv(name, "the user's")
	}
	clouds := startAll(t)
	opened, err := config.Open(config.Source{File: cloudsim.ConfigFile(t, clouds...)})
	require.NoError(t, err)
	// This one cannot send anything.
	own := nodegroup.WithHTTPClient(&http.Client{Transport: http.NewFileTransport(http.Dir(t.TempDir()))})
	for i, client := range []nodegroup.NodeGroupClient{opened, cloudsim.Join(t, clouds, own)} {
		require.NoError(t, client.Refresh(t.Context()))
		_, err := client.Resize(t.Context(), "scaleway/workers", nodegroup.By(1))
		require.NoError(t, err)
		assert.Equal(t, 3+i, clouds[0].TargetSize(workers))
	}
	assert.NoDirExists(t, journals)
	assert.DirExists(t, filepath.Join(os.Getenv("XDG_STATE_HOME"), "nodegroupkit", "journal"))
}

// doomed is a test that is expected to fail.
type doomed struct {
	testing.TB
	failure string
}

func (d *doomed) Fatalf(format string, args ...any) {
	d.failure = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func failureOf(t *testing.T, test func(testing.TB)) string {
	t.Helper()
	tb, ended := &doomed{TB: t}, make(chan struct{})
	go func() {
		defer close(ended)
		test(tb)
	}()
	<-ended
	return tb.failure
}

func TestAMistakeFailsTheTest(t *testing.T) {
	const noGroup = `cloudsim: there is no group "wokers", only ["workers"]`
	for _, test := range []struct {
		want    string
		mistake func(*cloudsim.Cloud)
	}{
		{noGroup, func(c *cloudsim.Cloud) { c.SetStock("wokers", 0) }},
		{noGroup, func(c *cloudsim.Cloud) { c.Machines("wokers") }},
		{noGroup, func(c *cloudsim.Cloud) { c.TargetSize("wokers") }},
		{`no machine has the provider ID or name "workers-9"`, func(c *cloudsim.Cloud) { c.Evict("workers-9") }},
		{"200 is not the HTTP status of a failure", func(c *cloudsim.Cloud) { c.Inject(cloudsim.Fault{Status: http.StatusOK}) }},
		{"bounds 2 to 1", func(c *cloudsim.Cloud) { c.Client(nodegroup.WithBounds(workers, 2, 1)) }},
	} {
		assert.Contains(t, failureOf(t, func(tb testing.TB) { test.mistake(cloudsim.Start(tb, pool(cloudsim.Scaleway))) }), test.want)
	}
	for want, mistake := range map[string]func(*cloudsim.Config){
		`"exoscale" is not one of`: func(c *cloudsim.Config) { c.Kind = "exoscale" },
		"needs a group":            func(c *cloudsim.Config) { c.Groups = nil },
		"has no name":              func(c *cloudsim.Config) { c.Groups[0].Name = "" },
		"two groups":               func(c *cloudsim.Config) { c.Groups = append(c.Groups, c.Groups...) },
		"MinSize <= MaxSize":       func(c *cloudsim.Config) { c.Groups[0].MinSize = 7 },
		"cannot be negative":       func(c *cloudsim.Config) { c.Speed = -1 },
		"not a form of shortage":   func(c *cloudsim.Config) { c.Shortage = 9 },
	} {
		settings := pool(cloudsim.Scaleway)
		mistake(&settings)
		assert.Contains(t, failureOf(t, func(tb testing.TB) { cloudsim.Start(tb, settings) }), want)
	}
}
