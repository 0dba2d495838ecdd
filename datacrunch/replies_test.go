package datacrunch

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/reference"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/datacrunchsim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

func (w *world) describe() (nodegroup.Template, nodegroup.Price) {
	w.Helper()
	template, err := w.client.Template(w.Context(), gpu)
	require.NoError(w, err)
	price, err := w.client.Price(w.Context(), gpu)
	require.NoError(w, err)
	return template, price
}

func TestTemplateAndPrice(t *testing.T) {
	taints := []nodegroup.Taint{{Key: "gpu", Effect: "NoSchedule"}}
	group := Group{InstanceType: "1a100.22v", Locations: []string{"fin-02"}, Purchase: PreferSpot, DiskGB: 200, GPUs: new(7), Labels: map[string]string{"a": "b"}, Taints: taints}
	inWorld(t, datacrunchsim.Face, group, func(w *world) {
		template, price := w.describe()
		assert.Equal(w, nodegroup.Template{
			InstanceType: "1A100.22V", Region: "fin-02", Zone: "fin-02", OS: "linux", Arch: "amd64", GPUType: "A100-80GB", Taints: taints,
			Capacity: nodegroup.Resources{MilliCPU: 22000, Memory: 120 << 30, Disk: 200 << 30, Pods: 110, GPUs: 7},
			Labels: map[string]string{
				"a": "b", typeLabel: "1A100.22V", regionLabel: "fin-02", zoneLabel: "fin-02", "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64",
				"verda.com/accelerator": "1A100.22V", "nvidia.com/gpu.present": "true",
			},
		}, template)
		assert.Equal(w, nodegroup.Price{PerHour: 0.5, Currency: "USD"}, price)
	})
	inWorld(t, datacrunchsim.Face, Group{InstanceType: "1GB300.32V", Locations: twoLocations}, func(w *world) {
		template, _ := w.describe()
		assert.Equal(w, "arm64", template.Arch)
		assert.NotContains(w, template.Labels, zoneLabel, "a node may land in either location")
	})
	inWorld(t, datacrunchsim.Face, Group{InstanceType: "9Z9"}, func(w *world) {
		_, err := w.client.Template(w.Context(), gpu)
		require.ErrorIs(w, err, nodegroup.ErrInvalid)
	})
}

func TestRecordedCatalogue(t *testing.T) {
	catalogue := string(reference.Read(t, "datacrunch", "responses/instance-types.json"))
	for name, want := range map[string]struct {
		cores, gb, gpus int64
		model           string
		price           float64
	}{
		"1H100.80S.30V": {30, 120, 1, "H100", 3.95}, "2A6000.20V": {20, 120, 2, "RTX-A6000", 1.98},
		"CPU.120V.480G": {120, 480, 0, "", 3}, "1V100.6V": {6, 23, 1, "Tesla-V100", 0.89},
	} {
		inWorld(t, datacrunchsim.Face, Group{InstanceType: name}, func(w *world) {
			w.cloud.Inject(answer(route(http.MethodGet, "/instance-types"), http.StatusOK, catalogue))
			template, price := w.describe()
			assert.Equal(w, nodegroup.Resources{MilliCPU: want.cores * 1000, Memory: want.gb << 30, Disk: 50 << 30, Pods: 110, GPUs: want.gpus}, template.Capacity)
			assert.Equal(w, want.model, template.GPUType)
			assert.Equal(w, nodegroup.Price{PerHour: want.price, Currency: "USD"}, price)
		})
	}
}

func TestRecordedToken(t *testing.T) {
	recorded := reference.Read(t, "datacrunch", "responses/token.json")
	inWorld(t, datacrunchsim.Face, Group{}, func(w *world) {
		w.cloud.Inject(answer(route(http.MethodPost, "/oauth2/token"), http.StatusOK, string(recorded)))
		w.cloud.Serve(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			assert.Equal(w, "Bearer REPLACED", r.Header.Get("Authorization"))
			sim.WriteJSON(out, http.StatusOK, []sim.Object{})
		}))
		assert.Empty(w, w.nodes())
	})
}

func TestRecordedErrors(t *testing.T) {
	for file, kind := range map[string]error{"discontinued": nodegroup.ErrNotFound, "provisioning": nodegroup.ErrBusy} {
		for _, status := range []int{http.StatusBadRequest, http.StatusForbidden} {
			verdict, err := decodeError(transport.Reply{Status: status, Body: reference.Read(t, "datacrunch", "responses/error-delete-"+file+".json")})
			require.ErrorIs(t, err, kind)
			assert.Equal(t, transport.Final, verdict)
		}
	}
}

func TestErrorShapes(t *testing.T) {
	for _, c := range []struct {
		status  int
		body    string
		kind    error
		verdict transport.Verdict
	}{
		{503, `{"code":"service_unavailable","message":"No capacity available"}`, nodegroup.ErrNoCapacity, transport.Final},
		{503, `Not enough resources to deploy`, nodegroup.ErrUnavailable, transport.ByStatus},
		{500, `{"code":"server_error","message":"quota service is down"}`, nodegroup.ErrUnavailable, transport.ByStatus},
		{403, `{"code":"insufficient_funds","message":"Top up"}`, nodegroup.ErrQuota, transport.Final},
		{400, `{"error":"Storage limit exceeded"}`, nodegroup.ErrQuota, transport.Final},
		{429, `{"code":"rate_limit_exceeded","message":"Rate limit exceeded"}`, nodegroup.ErrThrottled, transport.Throttled},
		{403, `{"code":"forbidden_action","message":{}}`, nodegroup.ErrDenied, transport.Final},
		{404, ``, nodegroup.ErrUnavailable, transport.Final},
	} {
		verdict, err := decodeError(transport.Reply{Status: c.status, Body: []byte(c.body)})
		require.ErrorIs(t, err, c.kind, c.body)
		assert.Equal(t, c.verdict, verdict, c.body)
	}
}

func FuzzReplies(f *testing.F) {
	const id = "4fd9a2c1-0000-4000-8000-000000000001"
	for _, body := range []string{id, `"` + id + "\"\n", `{"id":"` + id + `"}`} {
		require.Equal(f, id, parseID([]byte(body)))
		f.Add(body)
	}
	f.Add(`{"code":"not_found","message":["a"]}`)
	f.Fuzz(func(t *testing.T, body string) {
		assert.Regexp(t, `^([0-9a-f-]{36})?$`, parseID([]byte(body)))
		verdict, err := decodeError(transport.Reply{Status: http.StatusBadGateway, Body: []byte(body)})
		require.NotErrorIs(t, err, nodegroup.ErrNotFound)
		require.Error(t, err, verdict)
	})
}
