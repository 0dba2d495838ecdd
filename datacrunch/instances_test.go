package datacrunch

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/datacrunchsim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// What this test expects is in users' accounts, and must never change.
func TestStoredFormat(t *testing.T) {
	inWorld(t, datacrunchsim.Face, Group{Volumes: []Volume{{SizeGB: 60}}}, func(w *world) {
		node := w.boot(1)[0]
		require.Regexp(w, `^gpu-fin-01-[0-9a-f]{10}$`, node.Name)
		assert.Equal(w, map[string]string{
			"nodegroupkit-cluster": "simulated", "nodegroupkit-group": "gpu", "nodegroupkit-provider-id": "verdacloud",
		}, w.instance(node.ID).Tags)
		const mark = "ngk-a29a4189cd6f-" // printf simulated/gpu | sha256sum
		serial, volumes := strings.TrimPrefix(node.Name, "gpu-fin-01-"), w.account.Volumes()
		assert.Equal(w, []string{mark + serial + "-1", mark + serial + "-os"}, []string{volumes[0].Name, volumes[1].Name})
		assert.Regexp(w, "^"+mark+"script-[0-9a-f]{12}$", w.account.Scripts()[0].Name)
	})
}

func TestAnyNameMakesAHostname(t *testing.T) {
	for _, name := range []string{"7", "GPU_pool.v2", strings.Repeat("a", 35) + "-" + strings.Repeat("b", 27)} {
		inWorld(t, datacrunchsim.Face, Group{HostnamePrefix: name}, func(w *world) { assert.Len(w, w.boot(1), 1) })
	}
}

func TestEveryFormResolvesAndANodeKeepsItsOwn(t *testing.T) {
	inWorld(t, datacrunchsim.Face, Group{ProviderID: FormVerda}, func(w *world) {
		node := w.boot(1)[0]
		for _, prefix := range []string{"verdacloud://fin-01/", "verdacloud://FIN-01/", "datacrunch://FIN-01/", "datacrunch://", "verda://"} {
			for _, last := range []string{node.Name, node.ID} {
				found, err := w.client.Locate(w.Context(), nodegroup.NodeRef{ProviderID: prefix + last})
				require.NoError(w, err)
				assert.Equal(w, node, found)
			}
		}
		for _, foreign := range []string{"k3s://" + node.Name, node.Name, "verda://", "verdacloud://fin-01/"} {
			assert.Empty(w, keys(nodegroup.NodeRef{ProviderID: foreign}))
		}
		w.config.Groups[0].ProviderID = FormDataCrunch
		w.restart()
		assert.Equal(w, "verda://"+node.Name, w.nodes()[0].ProviderID)
	})
}

func FuzzProviderID(f *testing.F) {
	for _, id := range []string{"verdacloud://FIN-01/Host", "datacrunch://host", "verda://", "verda://a/", "k3s://host", "aws:///verda://host", "host"} {
		f.Add(id)
	}
	f.Fuzz(func(t *testing.T, id string) {
		found := keys(nodegroup.NodeRef{ProviderID: id})
		if len(found) == 0 {
			assert.NotRegexp(t, `(?s)^(verdacloud|datacrunch|verda)://.*[^/]$`, id)
			return
		}
		require.Len(t, found, 1)
		assert.Regexp(t, `^(verdacloud|datacrunch|verda)://`, id)
		assert.True(t, strings.HasSuffix(strings.ToLower(id), "/"+found[0]))
		for _, form := range []Form{FormVerdacloud, FormVerdacloudUpper, FormDataCrunch, FormDataCrunchLocation, FormVerda} {
			assert.Equal(t, found, keys(nodegroup.NodeRef{ProviderID: form.of("FIN-01", found[0])}))
		}
	})
}

func TestStatuses(t *testing.T) {
	for want, instances := range map[nodegroup.State][]instance{
		nodegroup.StateCreating: {{Status: "new"}, {Status: "ordered"}, {Status: "pending"}, {Status: "validating"}, {Status: "provisioning"}},
		nodegroup.StateFailed:   {{Status: "no_capacity"}, {Status: "installation_failed", IP: "192.0.2.1"}, {Status: "error"}},
		nodegroup.StateRunning:  {{Status: "running"}, {Status: "offline"}, {Status: "unknown"}, {Status: "migrating"}, {}, {Status: "error", IP: "192.0.2.1"}},
		nodegroup.StateDeleting: {{Status: "deleting"}},
	} {
		for _, i := range instances {
			state, _ := i.state()
			assert.Equal(t, want, state, i.Status)
		}
	}
}

func TestOneOddInstanceFailsNoListing(t *testing.T) {
	inWorld(t, datacrunchsim.Face, Group{}, func(w *world) {
		const tags = `"tags":[{"key":"nodegroupkit-cluster","value":"simulated"},{"key":"nodegroupkit-group","value":"gpu"},{"key":"x","value":null}]`
		w.cloud.Inject(answer(lists, http.StatusOK, `[null, 7, {"id":"a","status":"discontinued","tags":{}}, {"id":"b","status":3,"ip":[],"created_at":0,`+tags+`}, {"id":"c",`+tags+`}]`))
		assert.Len(w, w.nodes(), 2)
	})
}

func TestAGroupThatLeftTheConfigurationStaysInSight(t *testing.T) {
	inWorld(t, datacrunchsim.Face, Group{}, func(w *world) {
		nodes := w.boot(1)
		w.config.Groups[0].Name = "renamed"
		w.restart()
		assert.Equal(w, refsOf(nodes), refsOf(w.nodes()))
		_, err := w.client.DeleteNodes(w.Context(), gpu, refsOf(nodes))
		require.ErrorIs(w, err, errors.ErrUnsupported)
		_, err = w.client.Price(w.Context(), gpu)
		require.ErrorIs(w, err, errors.ErrUnsupported)
	})
}

func TestAdoption(t *testing.T) {
	inWorld(t, datacrunchsim.Face, Group{HostnamePrefix: "node"}, func(w *world) {
		add := func(hostname, description string, tags map[string]string) string {
			m, err := w.cloud.Create(gpu, hostname)
			require.NoError(w, err)
			w.account.Change(m.ID, func(i *datacrunchsim.Instance) { i.Description, i.Tags = description, tags })
			return m.ID
		}
		want := []string{"datacrunch://" + add("gpu-4d65822107fcfd52", gpu, nil), "verdacloud://fin-01/NODE-vm-fin-01-0a1b2c3d", "verdacloud://fin-01/node-vm-fin-01-11111111"}
		add("NODE-vm-fin-01-0a1b2c3d", gpu, nil)
		add("node-vm-fin-01-11111111", "cluster=simulated group=gpu", nil)
		add("node-vm-fin-01-22222222", "cluster=other group=gpu", nil)
		add("node-vm-fin-01-33333333", gpu, map[string]string{clusterTag: "other", groupTag: gpu})
		add("node-vm-x-vm-fin-01-44444444", "", nil)
		add("node2-vm-fin-01-55555555", "", nil)
		add("gpu-workstation", gpu, nil)
		add("gpu-abc", "mine", nil)
		add("node-vm-1", "made by hand", nil)
		w.settle()
		assert.Empty(w, w.nodes(), "nobody asked for it")

		w.config.Adopt = true
		w.restart()
		var got []string
		for _, node := range w.nodes() {
			got = append(got, node.ProviderID)
		}
		require.Equal(w, want, got)
		w.delete(w.nodes()...)
		w.settle()
		assert.Len(w, w.machines(), 7)
		assert.Empty(w, w.account.Leaks())
	})
}

func TestOneLoginServesUntilItsTokenExpires(t *testing.T) {
	inWorld(t, datacrunchsim.Face, Group{}, func(w *world) {
		w.boot(20)
		w.cloud.Inject(answer(deletes, http.StatusUnauthorized, ""))
		w.delete(w.nodes()...)
		time.Sleep(time.Hour)
		w.nodes()
		assert.Len(w, w.cloud.Requests(route(http.MethodPost, "/oauth2/token")), 3, "at the start, after the 401, and after an hour")
		assert.Len(w, w.cloud.Requests(func(r sim.Request) bool { return r.Status == http.StatusUnauthorized }), 1)
	})
}

func BenchmarkRefresh(b *testing.B) {
	for _, size := range []int{100, 5000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			cloud, client := benchmarked(b, size)
			for b.Loop() {
				require.NoError(b, client.Refresh(b.Context()))
			}
			b.ReportMetric(float64(len(cloud.Requests(sim.Reads)))/float64(b.N), "requests/op")
		})
	}
}

func BenchmarkLocate(b *testing.B) {
	cloud, client := benchmarked(b, 5000)
	ref := nodegroup.NodeRef{ProviderID: datacrunchsim.ProviderID(cloud.Truth(gpu).Machines[77])}
	for b.Loop() {
		if _, err := client.Locate(b.Context(), ref); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkCreate50(b *testing.B) {
	requests := 0
	for b.Loop() {
		cloud, client := benchmarked(b, 0)
		_, err := client.Resize(b.Context(), gpu, nodegroup.By(50))
		require.NoError(b, err)
		requests += len(cloud.Requests(nil))
	}
	b.ReportMetric(float64(requests)/float64(b.N), "requests/op")
}

func benchmarked(b *testing.B, size int) (*sim.Cloud, *nodegroup.Client) {
	cloud := datacrunchsim.Face.Open(sim.GroupSpec{Name: gpu, Size: size, Max: 5000})
	limiter, err := transport.NewLimiter(transport.Limits{Rate: 1e9})
	require.NoError(b, err)
	client, err := New(configOf(cloud, nodegroup.SecretValue(cloud.Secret())), nodegroup.WithHTTPClient(cloud.HTTPClient()), nodegroup.WithLimiter(limiter))
	require.NoError(b, err)
	require.NoError(b, client.Refresh(b.Context()))
	cloud.ClearLog()
	return cloud, client
}
