package sdkcall

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// item has the kinds of field that generated types have.
type item struct {
	ID      string            `json:"id,omitempty"`
	Size    uint32            `json:"size"`
	Limit   *int64            `json:"limit"`
	Created time.Time         `json:"created"`
	Address *net.IP           `json:"address"`
	Labels  map[string]string `json:"labels"`
	Manager *item             `json:"manager"`
	Items   []*item           `json:"items"`
}

// generated returns a call like an SDK's, to a cloud with one answer.
func generated(t *testing.T, status int, body string) (func(context.Context) (*item, error), *sim.Cloud) {
	cloud := sim.New(sim.Behavior{})
	cloud.Inject(sim.Fault{Times: sim.Always, Effect: sim.Refuse, Status: status, Body: body})
	client, err := transport.New(transport.Config{HTTPClient: cloud.HTTPClient()})
	require.NoError(t, err)
	return func(ctx context.Context) (*item, error) {
		req, err := http.NewRequestWithContext(ctx, http.MethodPut, sim.URL+"/items", nil)
		require.NoError(t, err)
		resp, err := HTTPClient(client).Do(req)
		if err != nil {
			return nil, err
		}
		defer resp.Body.Close()
		var result item
		if err := json.NewDecoder(resp.Body).Decode(&result); err != nil {
			return nil, err
		}
		return &result, nil
	}, cloud
}

func answered(t *testing.T, body string) (item, *Reply) {
	call, _ := generated(t, http.StatusOK, body)
	result, reply, err := Do(t.Context(), "test", transport.Once, call)
	require.NoError(t, err)
	return result, reply
}

func TestAnOddFieldCostsOnlyItself(t *testing.T) {
	for odd, want := range map[string]item{
		`"created":"yesterday"`:    {},
		`"address":"nowhere"`:      {},
		`"size":-1`:                {},
		`"limit":"2"`:              {},
		`"items":{}`:               {},
		`"manager":"someone"`:      {Manager: &item{}},
		`"labels":{"a":1,"b":"2"}`: {Labels: map[string]string{"a": "", "b": "2"}},
	} {
		list, _ := answered(t, `{"items":[{`+odd+`,"id":"a"},7,null,{"id":"b","size":3}],"size":4}`)
		want.ID = "a"
		assert.Equal(t, item{Size: 4, Items: []*item{&want, {}, nil, {ID: "b", Size: 3}}}, list, odd)
	}
}

func TestAReplyThatIsNotTheResultIsZero(t *testing.T) {
	for _, body := range []string{"", "<html>", "[1]", `{"id":"a","items":[{"id":"b"}`} {
		result, reply := answered(t, body)
		assert.Zero(t, result, body)
		assert.False(t, reply.SaysZero("", "size"))
	}
}

func TestSalvageStopsAtItsDepth(t *testing.T) {
	result, _ := answered(t, strings.Repeat(`{"manager":`, 5000)+"7"+strings.Repeat("}", 5000))
	depth := 0
	for manager := &result; manager != nil; manager = manager.Manager {
		depth++
	}
	assert.Equal(t, salvageDepth, depth)
}

func TestAReplyThatIsOddThroughoutIsGivenUpWhole(t *testing.T) {
	result, _ := answered(t, `{"id":"a","items":[`+strings.Repeat(`{"id":7},`, salvageSteps/2)+`{"id":"b"}]}`)
	assert.Zero(t, result)
}

func TestAHugeReplyIsLeftToTheSDK(t *testing.T) {
	padding := `"padding":"` + strings.Repeat("x", maxReread) + `"`
	result, reply := answered(t, `{"id":"a","size":0,`+padding+`}`)
	assert.Equal(t, "a", result.ID)
	assert.False(t, reply.SaysZero("a", "size"))
	result, _ = answered(t, `{"id":"a","created":7,`+padding+`}`)
	assert.Zero(t, result)
}

func TestOnlyTheNumberZeroIsZero(t *testing.T) {
	_, reply := answered(t, `{"limit":0,"items":[{"id":"zero","size":0},{"id":"missing","manager":{"id":"nested","size":0}},
		{"id":"text","size":"0"},{"id":"null","size":null},{"id":"negative","size":-1},{"id":"list","size":[0]}]}`)
	for id, want := range map[string]bool{"zero": true, "nested": true, "missing": false, "text": false, "null": false, "negative": false, "list": false, "": false} {
		assert.Equal(t, want, reply.SaysZero(id, "size"), id)
	}
	assert.True(t, reply.SaysZero("", "limit"))
}

func TestAFailureIsTheTransportsOwn(t *testing.T) {
	call, cloud := generated(t, http.StatusBadGateway, `{"id":"a"}`)
	result, _, err := Do(t.Context(), "test", transport.Once, call)
	sent, _ := errors.AsType[*transport.Error](err)
	require.Same(t, sent, err)
	assert.True(t, sent.MaybeApplied)
	assert.NotContains(t, err.Error(), "/items")
	assert.Zero(t, result)
	assert.Len(t, cloud.Requests(nil), 1)
}

func TestWhatTheSDKRefusesToSendIsNotInDoubt(t *testing.T) {
	_, _, err := Do(t.Context(), "test", transport.Once, func(context.Context) (*item, error) { return nil, errors.New("the ID is empty") })
	require.ErrorIs(t, err, nodegroup.ErrInvalid)
}

func TestTheSDKsOwnRequestsAreNotSent(t *testing.T) {
	call, cloud := generated(t, http.StatusOK, "{}")
	_, err := call(t.Context())
	require.ErrorIs(t, err, errUnasked)
	assert.Empty(t, cloud.Requests(nil))
}
