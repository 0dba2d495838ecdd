package datacrunch

import (
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/kubelet"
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
			InstanceType: "1A100.22V", Region: "fin-02", Zone: "fin-02", OS: "linux", Arch: "amd64", GPUType: "A100-80GB", GPUMemory: 80 << 30 / 7, Spot: true, Taints: taints,
			Capacity: nodegroup.Resources{MilliCPU: 22000, Memory: 120 << 30, Disk: 200 << 30, Pods: 110, GPUs: 7},
			Reserved: kubelet.Default().Unavailable(template.Capacity),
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
			verdict, err := decodeDeleteError(transport.Reply{Status: status, Body: reference.Read(t, "datacrunch", "responses/error-delete-"+file+".json")})
			require.ErrorIs(t, err, kind)
			assert.Equal(t, transport.Final, verdict)
		}
	}
}

// A user's notes of a live run give 167 GiB for the type with 170 GB.
func TestARealNodeHonoursTheTemplate(t *testing.T) {
	inWorld(t, datacrunchsim.Face, Group{InstanceType: "1H200.141S.44V"}, func(w *world) {
		w.cloud.Inject(answer(route(http.MethodGet, "/instance-types"), http.StatusOK,
			`[{"instance_type":"1H200.141S.44V","cpu":{"number_of_cores":44},"memory":{"size_in_gigabytes":170}}]`))
		template, err := w.client.Template(w.Context(), gpu)
		require.NoError(w, err)
		const actual = 167<<30 - 100<<20
		assert.Less(w, template.Allocatable().Memory, int64(actual))
		assert.InEpsilon(w, actual, template.Allocatable().Memory, 0.15)
		assert.Less(w, template.Allocatable().Disk, int64(45<<30))
	})
}

func TestRefusalsOfAnOrder(t *testing.T) {
	for _, c := range []struct {
		source string
		status int
		body   string
		kind   error
	}{
		{"users' reports", 503, `{"code":"service_unavailable","message":"Not enough resources to deploy this instance type"}`, nodegroup.ErrNoCapacity},
		{"the vendor's autoscaler", 503, `{"code":"service_unavailable","message":"No capacity available"}`, nodegroup.ErrNoCapacity},
		{"three clients go by the code alone", 503, `{"code":"service_unavailable","message":"Please try another location"}`, nodegroup.ErrNoCapacity},
		{"the API's description", 402, `{"code":"insufficient_funds","message":"Top up"}`, nodegroup.ErrQuota},
		{"one client has this status", 403, `{"code":"insufficient_funds","message":"Top up"}`, nodegroup.ErrQuota},
		{"users' reports", 400, `{"code":"invalid_request","message":"Operating system is not valid for this instance type"}`, nodegroup.ErrInvalid},
		{"a client's notes on a retired image", 404, `{"code":"not_found","message":""}`, nodegroup.ErrInvalid},
		// No quota reply has been seen, so the words must win under any status.
		{"assumed", 400, `{"error":"Storage limit exceeded"}`, nodegroup.ErrQuota},
		{"assumed", 403, `{"code":"forbidden_action","message":["GPU quota exceeded"]}`, nodegroup.ErrQuota},
		{"assumed", 409, `{"code":"conflict","message":"GPU quota exceeded"}`, nodegroup.ErrQuota},
		{"assumed", 429, `{"message":"GPU quota exceeded"}`, nodegroup.ErrQuota},
		{"assumed", 503, `{"code":"service_unavailable","message":"GPU quota exceeded"}`, nodegroup.ErrQuota},
	} {
		inWorld(t, datacrunchsim.Face, Group{Locations: twoLocations}, func(w *world) {
			fault := answer(creates, c.status, c.body)
			fault.Times = sim.Always
			w.cloud.Inject(fault)
			_, err := w.resize(nodegroup.By(1))
			require.ErrorIs(w, err, c.kind, "%s (%s)", c.body, c.source)
			tried := 1
			if errors.Is(err, nodegroup.ErrNoCapacity) {
				tried = len(twoLocations)
			}
			assert.Len(w, w.cloud.Requests(creates), tried, c.body)
		})
	}
}

func TestErrorShapes(t *testing.T) {
	for _, c := range []struct {
		decode  func(transport.Reply) (transport.Verdict, error)
		status  int
		body    string
		kind    error
		verdict transport.Verdict
	}{
		{decodeOrderError, 503, `Not enough resources to deploy`, nodegroup.ErrUnavailable, transport.ByStatus},
		{decodeOrderError, 500, `{"code":"server_error","message":"quota service is down"}`, nodegroup.ErrUnavailable, transport.ByStatus},
		{decodeOrderError, 429, `{"code":"rate_limit_exceeded","message":"Quota exceeded"}`, nodegroup.ErrThrottled, transport.Throttled},
		{decodeOrderError, 429, `{"message":"Rate limit exceeded"}`, nodegroup.ErrThrottled, transport.Throttled},
		{decodeError, 503, `{"code":"service_unavailable","message":"Maintenance"}`, nodegroup.ErrUnavailable, transport.ByStatus},
		{decodeError, 403, `{"code":"forbidden_action","message":{}}`, nodegroup.ErrDenied, transport.Final},
		{decodeDeleteError, 404, `{"code":"not_found","message":"Instance not found"}`, nodegroup.ErrNotFound, transport.Final},
		{decodeDeleteError, 404, `{"code":"not_found","message":"Volume ID doesn't exist"}`, nodegroup.ErrInvalid, transport.Final},
		{decodeDeleteError, 404, ``, nodegroup.ErrUnavailable, transport.Final},
	} {
		verdict, err := c.decode(transport.Reply{Status: c.status, Body: []byte(c.body)})
		require.ErrorIs(t, err, c.kind, c.body)
		assert.Equal(t, c.verdict, verdict, c.body)
	}
}

func TestAnEchoedJoinTokenIsNotRepeated(t *testing.T) {
	group := Group{Script: Script{Inline: "join --token inline-sekrit", Env: map[string]nodegroup.Secret{"JOIN_TOKEN": nodegroup.SecretValue("K10sekrit::server:abc")}}}
	inWorld(t, datacrunchsim.Face, group, func(w *world) {
		var log strings.Builder
		w.client = w.connect(w.config, nodegroup.WithLogger(slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))))
		w.cloud.Inject(answer(route(http.MethodPost, "/scripts"), 400, `{"code":"invalid_request","message":"bad near: K10sekrit::server:abc --token inline-sekrit"}`))
		_, err := w.resize(nodegroup.By(1))
		require.ErrorIs(w, err, nodegroup.ErrInvalid)
		synctest.Wait()
		assert.NotContains(w, err.Error()+log.String(), "sekrit")
	})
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
