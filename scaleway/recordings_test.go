package scaleway

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/reference"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// exchange is one recorded request with its reply.
type exchange struct {
	Method, Path string
	Status       int
	Headers      map[string]string
	Body         json.RawMessage
}

func recorded[T any](t *testing.T, name string) (content T) {
	t.Helper()
	require.NoError(t, json.Unmarshal(reference.Read(t, "scaleway", name+".json"), &content))
	return content
}

func (x exchange) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	for name, value := range x.Headers {
		w.Header().Set(name, value)
	}
	w.WriteHeader(x.Status)
	if string(x.Body) != "null" {
		_, _ = w.Write(x.Body)
	}
}

func (x exchange) object(t *testing.T) (body sim.Object) {
	t.Helper()
	require.NoError(t, json.Unmarshal(x.Body, &body))
	return body
}

// replay is a cloud that answers with recordings.
type replay struct {
	*sim.Cloud
	client       *nodegroup.Client
	pool         sim.Object
	nodes, write http.Handler
}

func newReplay(t *testing.T, pool sim.Object, opts ...nodegroup.Option) *replay {
	t.Helper()
	r := &replay{Cloud: sim.New(sim.Behavior{}), pool: pool, nodes: recorded[exchange](t, "nodes-empty")}
	mux := http.NewServeMux()
	const base = "/k8s/v1/regions/fr-par"
	mux.HandleFunc("GET "+base+"/clusters/{c}/pools", func(w http.ResponseWriter, _ *http.Request) {
		sim.WriteJSON(w, http.StatusOK, sim.Object{"total_count": 1, "pools": []sim.Object{r.pool}})
	})
	mux.HandleFunc("GET "+base+"/pools/{p}", func(w http.ResponseWriter, _ *http.Request) { sim.WriteJSON(w, http.StatusOK, r.pool) })
	mux.HandleFunc("PATCH "+base+"/pools/{p}", func(w http.ResponseWriter, req *http.Request) { r.write.ServeHTTP(w, req) })
	mux.HandleFunc("GET "+base+"/clusters/{c}/nodes", func(w http.ResponseWriter, req *http.Request) { r.nodes.ServeHTTP(w, req) })
	for page := range 3 {
		number := string(rune('1' + page))
		mux.Handle("GET /types/"+number, recorded[exchange](t, "server-types-fr-par-1-page"+number))
	}
	mux.HandleFunc("GET /instance/v1/zones/{zone}/products/servers", func(w http.ResponseWriter, req *http.Request) {
		req.URL.Path = "/types/" + req.URL.Query().Get("page")
		mux.ServeHTTP(w, req)
	})
	mux.Handle("GET /product-catalog/v2alpha1/public-catalog/products", recorded[exchange](t, "catalog-instances-fr-par-1"))
	r.Serve(mux)

	config := Config{ClusterID: pool["cluster_id"].(string), Region: "fr-par", SecretKey: nodegroup.SecretValue(r.Secret()), APIURL: sim.URL}
	config.AllowPools = []string{pool["id"].(string)}
	var err error
	r.client, err = New(config, append(opts, nodegroup.WithHTTPClient(r.HTTPClient()))...)
	require.NoError(t, err)
	return r
}

func (r *replay) id() string { return r.pool["id"].(string) }

func (r *replay) states(t *testing.T) (states []string) {
	t.Helper()
	require.NoError(t, r.client.Refresh(t.Context()))
	nodes, err := r.client.Nodes(t.Context(), r.id())
	require.NoError(t, err)
	for _, node := range nodes {
		states = append(states, string(node.State))
	}
	return states
}

func recordedPool(t *testing.T, name string) sim.Object {
	t.Helper()
	return recorded[exchange](t, name).object(t)
}

func TestRecordedPools(t *testing.T) {
	for name, want := range map[string]nodegroup.Group{
		"pool-ready-autoscaling":      {MinSize: 1, MaxSize: 1, TargetSize: 1, Autoscaled: true},
		"pool-scaling-labels-taints":  {MinSize: 1, MaxSize: 1, TargetSize: 1},
		"pool-create-type-normalised": {MinSize: 1, MaxSize: 1, TargetSize: 1},
		"pool-patch-size-up":          {MinSize: 1, MaxSize: 2, TargetSize: 2},
		"pool-patch-size-down":        {MinSize: 1, MaxSize: 1, TargetSize: 1},
		"pool-size-zero":              {MaxSize: 1},
		"pool-size-zero-max-zero":     {},
		"pool-upgrading":              {MinSize: 1, MaxSize: 1, TargetSize: 1, CannotShrink: "the pool is upgrading, and Scaleway is replacing its nodes"},
		"pool-deleting":               {MinSize: 1, MaxSize: 1, TargetSize: 1, ReadOnly: "the pool is deleting"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newReplay(t, recordedPool(t, name))
			groups, err := r.client.Groups(t.Context())
			require.NoError(t, err)
			require.Len(t, groups, 1)
			want.ID, want.Name, want.Cloud, want.Observed = r.id(), r.pool["name"].(string), "scaleway", groups[0].Observed
			want.CannotGrow, want.CannotShrink = want.ReadOnly, cmp.Or(want.ReadOnly, want.CannotShrink)
			assert.Equal(t, want, groups[0])
		})
	}
}

func TestRecordedPoolList(t *testing.T) {
	list := recorded[exchange](t, "pools-list")
	first := list.object(t)["pools"].([]any)[0].(sim.Object)
	r := newReplay(t, first)
	r.Inject(sim.Fault{
		Match: func(req sim.Request) bool { return strings.HasSuffix(req.Path, "/pools") }, Effect: sim.Refuse,
		Status: list.Status, Header: http.Header{"Content-Type": {"application/json"}}, Body: string(list.Body),
	})
	group, err := r.client.Group(t.Context(), first["name"].(string))
	require.NoError(t, err)
	assert.Equal(t, r.id(), group.ID)
}

func TestRecordedNodes(t *testing.T) {
	for name, want := range map[string][]string{
		"nodes-ready":                     {"running"},
		"nodes-ready-error-message-null":  {"running", "running"},
		"nodes-ready-and-deleting":        {"running", "deleting"},
		"nodes-creating-no-provider-id":   {"creating"},
		"nodes-creating-with-provider-id": {"creating"},
	} {
		t.Run(name, func(t *testing.T) {
			list := recorded[exchange](t, name)
			first := list.object(t)["nodes"].([]any)[0].(sim.Object)
			pool := recordedPool(t, "pool-ready-autoscaling")
			pool["id"], pool["cluster_id"] = first["pool_id"], first["cluster_id"]
			r := newReplay(t, pool)
			r.nodes = list
			assert.Equal(t, want, r.states(t))

			node, err := r.client.Locate(t.Context(), nodegroup.NodeRef{ID: first["id"].(string), ProviderID: first["provider_id"].(string)})
			require.NoError(t, err)
			assert.Equal(t, first["provider_id"], node.ProviderID)
			_, err = r.client.DeleteNodes(t.Context(), r.id(), []nodegroup.NodeRef{node.Ref()}, nodegroup.DryRun(), nodegroup.OnlyNeverBooted())
			assert.Equal(t, node.ProviderID == "", err == nil, "only a node without a server never booted: %v", err)
			assert.Equal(t, first["name"], node.Name)
			assert.Equal(t, first["created_at"], node.Created.Format("2006-01-02T15:04:05.000000Z"))
			if address, _ := first["public_ip_v4"].(string); address != "" {
				assert.Contains(t, node.Addresses, netip.MustParseAddr(address))
			}
		})
	}
}

func TestRecordedSequences(t *testing.T) {
	// What the client shows after each recorded list of nodes.
	for name, want := range map[string][][]string{
		"seq-resize-1-2-1-newer-node-dies":           {{"running"}, {"running", "running"}, {"running", "deleting"}},
		"seq-resize-1-2-1-older-node-dies":           {{"running"}, {"running", "running"}, {"deleting", "running"}},
		"seq-scaling-no-node-then-empty-provider-id": {{"unfilled"}, {"unfilled"}, {"creating"}},
		"seq-upgrade-replaces-node":                  {{"running"}, {"deleting", "running"}},
	} {
		t.Run(name, func(t *testing.T) {
			steps := recorded[[]exchange](t, name)
			r := newReplay(t, steps[0].object(t))
			var got [][]string
			for _, step := range steps {
				if !strings.Contains(step.Path, "/nodes") {
					r.pool = step.object(t)
					continue
				}
				r.nodes = step
				got = append(got, r.states(t))
			}
			assert.Equal(t, want, got)
		})
	}
}

// The recording lowered the size from 2 to 1 and lost the older node.
func TestRecordedGrowthIsSentAndRecordedShrinkIsNot(t *testing.T) {
	steps := recorded[[]exchange](t, "seq-resize-1-2-1-older-node-dies")
	pool := steps[0].object(t)
	r := newReplay(t, pool, nodegroup.WithBounds(pool["name"].(string), 1, 2))
	r.nodes, r.write = steps[1], steps[2]
	resized, err := r.client.Resize(t.Context(), r.id(), nodegroup.By(1))
	require.NoError(t, err)
	assert.Equal(t, []int{1, 2, 1}, []int{resized.From, resized.To, resized.Order.Size})

	r.pool, r.nodes = steps[3].object(t), steps[4]
	_, err = r.client.Resize(t.Context(), r.id(), nodegroup.To(1))
	require.ErrorIs(t, err, nodegroup.ErrWouldRemoveNodes)
	writes := r.Requests(sim.Writes)
	require.Len(t, writes, 1)
	assert.Equal(t, steps[2].Path, writes[0].Path)
	assert.JSONEq(t, `{"size":2}`, writes[0].Body)
}

func TestRecordedErrors(t *testing.T) {
	for name, want := range map[string]struct {
		kind       error
		code, says string
	}{
		"error-400-invalid-arguments":     {nodegroup.ErrInvalid, "invalid_arguments", "at least one endpoint"},
		"error-401-denied-authentication": {nodegroup.ErrDenied, "denied_authentication", "authentication is denied"},
		"error-403-permissions-denied":    {nodegroup.ErrDenied, "permissions_denied", "read api_key"},
		"error-404-pool":                  {nodegroup.ErrNotFound, "not_found", "pool"},
		"error-409-transient-state":       {nodegroup.ErrBusy, "transient_state", "configuring"},
		"error-412-precondition-failed":   {nodegroup.ErrInvalid, "precondition_failed", "protected secret"},
		"error-429-empty-body":            {nodegroup.ErrThrottled, "", ""},
		"error-503-message-only":          {nodegroup.ErrOutcomeUnknown, "", "not supported on this offer"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newReplay(t, recordedPool(t, "pool-size-zero"))
				r.write = recorded[exchange](t, name)
				_, err := r.client.Resize(t.Context(), r.id(), nodegroup.By(1))
				require.ErrorIs(t, err, want.kind)
				typed, _ := errors.AsType[*nodegroup.Error](err)
				assert.Equal(t, want.code, typed.Code)
				assert.Contains(t, typed.Message, want.says)
				time.Sleep(time.Minute)
			})
		})
	}
}

func TestRecordedTemplate(t *testing.T) {
	r := newReplay(t, recordedPool(t, "pool-scaling-labels-taints"))
	template, err := r.client.Template(t.Context(), r.id())
	require.NoError(t, err)
	assert.Equal(t, nodegroup.Resources{MilliCPU: 2000, Memory: 8 << 30, Disk: 20e9, Pods: 110}, template.Capacity)
	assert.Less(t, template.Allocatable().Memory, template.Capacity.Memory)
	assert.Equal(t, []nodegroup.Taint{{Key: "key1", Value: "value1", Effect: "NoSchedule"}, {Key: "key2", Value: "value2", Effect: "NoExecute"}},
		template.Taints, "without the startup taint")
	assert.Equal(t, map[string]string{
		"foo": "bar", "goo": "car", "hoo": "dar",
		"k8s.scaleway.com/terraform-test": "", "k8s.scaleway.com/scaleway_k8s_pool": "", "k8s.scaleway.com/taints-and-labels": "",
		"k8s.scaleway.com/pool": r.id(), "k8s.scaleway.com/pool-name": "test-pool-taints-and-labels",
		"k8s.scaleway.com/kapsule": r.pool["cluster_id"].(string), "k8s.scaleway.com/runtime": "containerd", "k8s.scaleway.com/managed": "true",
		"beta.kubernetes.io/instance-type": "PRO2-XXS", "failure-domain.beta.kubernetes.io/region": "fr-par", "failure-domain.beta.kubernetes.io/zone": "fr-par-1",
		"node.kubernetes.io/instance-type": "PRO2-XXS", "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64",
		"topology.kubernetes.io/region": "fr-par", "topology.kubernetes.io/zone": "fr-par-1", "topology.csi.scaleway.com/zone": "fr-par-1",
	}, template.Labels)

	r = newReplay(t, recordedPool(t, "pool-kubelet-maxpods"))
	template, err = r.client.Template(t.Context(), r.id())
	require.NoError(t, err)
	assert.EqualValues(t, 50, template.Capacity.Pods)
}

func TestRecordedServerTypesAndPrices(t *testing.T) {
	for nodeType, want := range map[string]struct {
		cpus, gib, gpus int64
		arch, gpu       string
		price           float64
	}{
		"pro2_xxs":      {2, 8, 0, "amd64", "", 0.0561},
		"l4_1_24g":      {8, 48, 1, "amd64", "L4", 0.7875},
		"basic2_a2c_8g": {2, 8, 0, "arm64", "", 0.0345},
	} {
		t.Run(nodeType, func(t *testing.T) {
			pool := recordedPool(t, "pool-size-zero")
			pool["node_type"] = nodeType
			r := newReplay(t, pool)
			template, err := r.client.Template(t.Context(), r.id())
			require.NoError(t, err)
			assert.Equal(t, []int64{want.cpus * 1000, want.gib << 30, want.gpus}, []int64{template.Capacity.MilliCPU, template.Capacity.Memory, template.Capacity.GPUs})
			assert.Equal(t, []string{want.arch, want.gpu}, []string{template.Labels["kubernetes.io/arch"], template.GPUType})
			price, err := r.client.Price(t.Context(), r.id())
			require.NoError(t, err)
			assert.Equal(t, nodegroup.Price{PerHour: want.price, Currency: "EUR"}, price)
		})
	}
}

func TestRecordedCatalogueWithoutTheType(t *testing.T) {
	for name, known := range map[string]bool{"catalog-pro2-xxs": true, "catalog-render-s-gpu": false} {
		r, catalogue := newReplay(t, recordedPool(t, "pool-size-zero")), recorded[exchange](t, name)
		r.Inject(sim.Fault{
			Match: func(req sim.Request) bool { return strings.HasPrefix(req.Path, "/product-catalog") }, Effect: sim.Refuse,
			Status: catalogue.Status, Header: http.Header{"Content-Type": {"application/json"}}, Body: string(catalogue.Body),
		})
		price, err := r.client.Price(t.Context(), r.id())
		assert.Equal(t, known, price.PerHour == 0.0561)
		assert.Equal(t, !known, errors.Is(err, errors.ErrUnsupported), "unknown is an error, never 0")
	}
}
