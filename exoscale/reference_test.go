package exoscale

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/reference"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/exoscalesim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

func loadSpec(t *testing.T) *openapi3.T {
	spec, err := openapi3.NewLoader().LoadFromData(reference.Read(t, cloudName, "openapi-subset.json"))
	require.NoError(t, err)
	// A misspelt field would otherwise pass as an extra one.
	for _, schema := range spec.Components.Schemas {
		if len(schema.Value.Properties) > 0 {
			schema.Value.WithoutAdditionalProperties()
		}
	}
	// The specification is older than the SDK, and forbids the size of 0 that it lets one ask for.
	pool := spec.Components.Schemas["instance-pool"].Value
	pool.WithProperty("error-reason", openapi3.NewObjectSchema()).WithProperty("size", openapi3.NewInt64Schema().WithMin(0))
	pool.Properties["state"].Value.Enum = append(pool.Properties["state"].Value.Enum, "error")
	return spec
}

var pathParameter = regexp.MustCompile(`\{([^}]+)\}`)

// routeOf stands in for the library's routers, which cannot match "{id}:scale".
func routeOf(spec *openapi3.T, r *http.Request) *openapi3filter.RequestValidationInput {
	for template, item := range spec.Paths.Map() {
		values := regexp.MustCompile("^/v2" + pathParameter.ReplaceAllString(template, "([^/:]+)") + "$").FindStringSubmatch(r.URL.Path)
		if operation := item.GetOperation(r.Method); values != nil && operation != nil {
			parameters := map[string]string{}
			for i, name := range pathParameter.FindAllStringSubmatch(template, -1) {
				parameters[name[1]] = values[i+1]
			}
			route := &routers.Route{Spec: spec, Path: template, PathItem: item, Method: r.Method, Operation: operation}
			return &openapi3filter.RequestValidationInput{Request: r, PathParams: parameters, Route: route}
		}
	}
	return nil
}

func TestTrafficFitsTheSpecification(t *testing.T) {
	spec := loadSpec(t)
	var served, named sync.Map
	for _, face := range exoscalesim.Variants() {
		on(t, face, []sim.GroupSpec{{Name: "workers", Size: 2}, {Name: "empty"}}, func(t *testing.T, b bench) {
			face := b.Face()
			b.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				input := routeOf(spec, r)
				if !assert.NotNil(t, input, "%s %s", r.Method, r.URL) {
					return
				}
				served.Store(input.Route.Operation.OperationID, true)
				assert.NoError(t, openapi3filter.ValidateRequest(r.Context(), input))
				for name := range r.URL.Query() {
					assert.NotNil(t, input.Route.Operation.Parameters.GetByInAndName("query", name), name)
				}
				reply := httptest.NewRecorder()
				face.ServeHTTP(reply, r)
				assert.NoError(t, openapi3filter.ValidateResponse(r.Context(), &openapi3filter.ResponseValidationInput{
					RequestValidationInput: input, Status: reply.Code, Header: reply.Header(), Body: io.NopCloser(bytes.NewReader(reply.Body.Bytes())),
				}))
				sim.WriteJSON(w, reply.Code, json.RawMessage(reply.Body.Bytes()))
			}))
			client := b.connect(naming(b.Truth("workers").ID, b.Truth("empty").ID),
				nodegroup.WithObserver(nodegroup.Observer{Attempt: func(a transport.Attempt) { named.Store(a.Op, true) }}))
			_, err := client.Template(t.Context(), "empty")
			require.NoError(t, err)
			_, err = client.Resize(t.Context(), "workers", nodegroup.By(1))
			require.NoError(t, err)
			_, err = client.DeleteNodes(t.Context(), "workers", b.refs("workers")[:1])
			require.NoError(t, err)
			b.SetStock("workers", 0, sim.ErrQuota)
			if _, err = client.Resize(t.Context(), "workers", nodegroup.By(1)); err == nil {
				_, err = nodegroup.Wait(t.Context(), client, "workers")
			}
			require.ErrorIs(t, err, nodegroup.ErrQuota)
		})
	}
	operations := func(set *sync.Map) (names []any) {
		for name := range set.Range {
			names = append(names, name)
		}
		return names
	}
	assert.Len(t, operations(&served), 12, "every route of the simulator")
	assert.ElementsMatch(t, operations(&served), operations(&named), "errors name permissions as IAM does")
}

func recorded(t *testing.T, name string) []byte {
	return reference.Read(t, cloudName, "recorded/"+name+".json")
}

func TestRecordedEmptyLists(t *testing.T) {
	pools, err := replaying(t, recorded(t, "list-instance-pools-empty")).pools(t.Context())
	require.NoError(t, err)
	assert.Empty(t, pools)
	instances, err := replaying(t, recorded(t, "list-instances-empty")).instances(t.Context(), "")
	require.NoError(t, err)
	assert.Empty(t, instances)
}

func TestRecordedOperations(t *testing.T) {
	for _, name := range []string{"operation-immediate-success", "operation-success-no-reference"} {
		receipt, err := scaling(t, replaying(t, recorded(t, name)))
		require.NoError(t, err)
		assert.Nil(t, receipt.Operation)
	}
	for poll, want := range map[string]bool{"operation-pending": false, "operation-success": true} {
		a := replaying(t, recorded(t, "operation-pending"))
		receipt, err := scaling(t, a)
		require.NoError(t, err)
		*a = *replaying(t, recorded(t, poll))
		done, failure, err := receipt.Operation(t.Context())
		require.NoError(t, err)
		assert.Equal(t, want, done)
		assert.Zero(t, failure)
	}
}

func TestRecordedErrors(t *testing.T) {
	for _, c := range []struct {
		name   string
		status int
		kind   error
	}{{"error-400", 400, nodegroup.ErrInvalid}, {"error-404", 404, nodegroup.ErrNotFound}, {"error-409", 409, nodegroup.ErrBusy}} {
		_, err := decodeError(transport.Reply{Status: c.status, Body: recorded(t, c.name)})
		require.ErrorIs(t, err, c.kind)
		assert.ErrorContains(t, err, "redacted-")
	}
}

func recordedItems(t *testing.T, collection string) []json.RawMessage {
	var list map[string][]json.RawMessage
	require.NoError(t, json.Unmarshal(recorded(t, "list-"+collection), &list))
	require.NotEmpty(t, list[collection])
	return list[collection]
}

func TestRecordedInstanceTypes(t *testing.T) {
	for _, item := range recordedItems(t, "instance-types") {
		h := &handle{driver: &driver{api: replaying(t, item)}}
		require.NoError(t, json.Unmarshal(item, &h.pool.InstanceType))
		template, err := h.Template(t.Context())
		require.NoError(t, err)
		assert.Regexp(t, `^[a-z0-9]+\.[a-z0-9-]+$`, template.InstanceType)
		assert.Positive(t, template.Allocatable().MilliCPU)
		assert.GreaterOrEqual(t, template.Capacity.Memory, int64(512<<20))
		assert.Equal(t, strings.HasPrefix(template.InstanceType, "gpu"), template.Capacity.GPUs > 0 && template.GPUType != "" && template.GPUMemory > 0, template.InstanceType)
	}
}

func TestRecordedQuotas(t *testing.T) {
	var all [][2]int64
	for _, item := range recordedItems(t, "quotas") {
		one, err := replaying(t, item).quota(t.Context())
		require.NoError(t, err)
		all = append(all, [2]int64{one.Limit, one.Usage})
	}
	assert.Subset(t, all, [][2]int64{{-1, 0}, {0, 0}, {100, 1}})
}

func TestRecordedZones(t *testing.T) {
	for _, item := range recordedItems(t, "zones") {
		var zone struct{ Name string }
		require.NoError(t, json.Unmarshal(item, &zone))
		assert.Regexp(t, zonePattern, zone.Name)
	}
}
