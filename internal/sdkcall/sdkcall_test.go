package sdkcall

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/paging"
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
	Tags    *[]string         `json:"tags"`
	Extra   any               `json:"extra"`
}

func anything(*item) bool { return true }

// generated returns a call like an SDK's, to a cloud with one answer.
func generated(t *testing.T, status int, body string) (func(context.Context) (*item, error), *sim.Cloud) {
	cloud := sim.New(sim.Behavior{})
	cloud.Inject(sim.Fault{Times: sim.Always, Effect: sim.Refuse, Status: status, Body: body})
	client, err := transport.New(transport.Config{HTTPClient: cloud.HTTPClient(), Decode: func(reply transport.Reply) (transport.Verdict, error) {
		if string(reply.Body) == "quota" {
			return transport.Final, nodegroup.ErrQuota
		}
		return transport.ByStatus, nil
	}})
	require.NoError(t, err)
	return func(ctx context.Context) (*item, error) {
		req, err := http.NewRequestWithContext(ctx, http.MethodPut, sim.URL+"/items", nil)
		require.NoError(t, err)
		resp, err := (&http.Client{Transport: &Transport{Client: client}}).Do(req)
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

func answered(t *testing.T, replay transport.Replay, body string) (item, error) {
	call, _ := generated(t, http.StatusOK, body)
	return Do(t.Context(), "test", replay, call, func(i *item) bool { return i.ID != "" || i.Items != nil })
}

func TestAnOddFieldCostsOnlyItself(t *testing.T) {
	for odd, want := range map[string]item{
		`"created":"yesterday"`:    {},
		`"address":"nowhere"`:      {},
		`"size":-1`:                {},
		`"limit":"2"`:              {Limit: new(int64(-1))},
		`"tags":{}`:                {},
		`"tags":null`:              {Tags: new([]string)},
		`"items":null`:             {},
		`"manager":null`:           {},
		`"items":{}`:               {},
		`"manager":"someone"`:      {Manager: &item{}},
		`"labels":{"a":1,"b":"2"}`: {Labels: map[string]string{"a": "", "b": "2"}},
	} {
		list, err := answered(t, transport.Read, `{"items":[{`+odd+`,"id":"a"},7,null,{"id":"b","size":3}],"size":4}`)
		require.NoError(t, err)
		want.ID = "a"
		assert.Equal(t, item{Size: 4, Items: []*item{&want, {}, nil, {ID: "b", Size: 3}}}, list, odd)
	}
}

func FuzzWhatEncodingJSONReadsIsReadTheSame(f *testing.F) {
	f.Add(`a"\`+"\u2028\x00😀", uint32(3), int64(math.MinInt64))
	f.Fuzz(func(t *testing.T, text string, size uint32, limit int64) {
		inner := item{ID: text, Size: size, Limit: &limit, Address: new(net.IPv4(10, 0, 0, 1)), Labels: map[string]string{text: text}, Tags: &[]string{text}}
		body, err := json.MarshalIndent(item{Manager: &inner, Items: []*item{&inner}, Tags: &[]string{}, Extra: []any{text, size}, Created: time.Unix(int64(size), 0).UTC()}, "", " ")
		require.NoError(t, err)
		var want item
		require.NoError(t, json.Unmarshal(body, &want))
		assert.Equal(t, want, Decode[item](Format{}, " "+string(body)))
	})
}

func TestAReplyThatIsNotTheResultIsAnError(t *testing.T) {
	for _, body := range []string{"", "null", "{}", "<html>", "[1]", `{"id":"a","items":[{"id":"b"}`, `{"id":"a"}<html>`} {
		for replay, want := range map[transport.Replay]error{
			transport.Read: nodegroup.ErrUnavailable, transport.Once: nodegroup.ErrOutcomeUnknown, transport.Overwrite: nodegroup.ErrOutcomeUnknown,
		} {
			result, err := answered(t, replay, body)
			require.ErrorIs(t, err, want, body)
			assert.Zero(t, result, body)
		}
	}
}

func TestOnlyTheNumberZeroIsZero(t *testing.T) {
	for number, want := range map[string]int{`0`: 0, `2`: 2, `"0"`: -1, `null`: -1, `-2`: -1, `[0]`: -1, `0.5`: -1, `4294967296`: -1} {
		got := Decode[item](Format{Required: []string{"size", "limit"}}, `{"size":`+number+`,"limit":`+number+`,"manager":{}}`)
		assert.Equal(t, []int{want, want}, []int{Count(got.Size), Count(*got.Limit)}, number)
		assert.Equal(t, []int{-1, -1}, []int{Count(got.Manager.Size), Count(*got.Manager.Limit)}, "missing")
	}
}

func TestLooseQuotes(t *testing.T) {
	got := Decode[item](Format{LooseQuotes: true}, `{"id":7,"size":"2","limit":"null"}`)
	assert.Equal(t, item{ID: "7", Size: 2, Limit: new(int64(-1))}, got)
}

func TestALargeReplyIsReadLikeASmallOne(t *testing.T) {
	machine := `{"created":"","padding":"` + strings.Repeat("x", 1000) + `"},`
	list, err := answered(t, transport.Read, `{"items":[`+strings.Repeat(machine, 5000)+`{"id":"b"}]}`)
	require.NoError(t, err)
	assert.Len(t, list.Items, 5001)
}

func TestTooMuchWorkGivesUpTheWholeReply(t *testing.T) {
	for name, part := range map[string]string{
		"deep":    `"manager":` + strings.Repeat(`{"manager":`, 9000) + "7" + strings.Repeat("}", 9000),
		"untyped": `"extra":"` + strings.Repeat("x", maxWork/perByteParsed) + `"`,
	} {
		result, err := answered(t, transport.Read, `{"id":"a",`+part+`}`)
		require.ErrorContains(t, err, errTooMuch.Error(), name)
		assert.Zero(t, result, name)
	}
	assert.Zero(t, Decode[item](Format{LongestList: 2}, `{"id":"a","items":[{},{},{}]}`))
	assert.Len(t, Decode[item](Format{LongestList: 2}, `{"id":"a","items":[{},{}]}`).Items, 2)
}

func TestThePagesOfAListShareTheLimit(t *testing.T) {
	call, cloud := generated(t, http.StatusOK, `{"manager":`+strings.Repeat(`{"manager":`, 3000)+"7"+strings.Repeat("}", 3001))
	_, err := paging.Linked(t.Context(), func(i item) string { return i.ID }, func(ctx context.Context, cursor string) ([]item, string, error) {
		page, err := Do(ctx, "test", transport.Read, call, anything)
		return []item{page}, cursor + "x", err
	})
	require.ErrorContains(t, err, errTooMuch.Error())
	assert.InDelta(t, 6, len(cloud.Requests(nil)), 4)
}

func TestAShortageInAServerErrorMayFollowAWrite(t *testing.T) {
	for _, c := range []struct {
		status int
		replay transport.Replay
		doubt  bool
	}{
		{403, transport.Once, false},
		{500, transport.Once, true},
		{503, transport.Overwrite, false},
		{502, transport.Overwrite, true},
		{504, transport.Overwrite, true},
		{504, transport.Read, false},
	} {
		call, _ := generated(t, c.status, "quota")
		_, err := Do(t.Context(), "test", c.replay, call, anything)
		sent, _ := errors.AsType[*transport.Error](err)
		assert.Equal(t, c.doubt, sent.MaybeApplied, "%v", c)
	}
}

func TestAFailureIsTheTransportsOwn(t *testing.T) {
	call, cloud := generated(t, http.StatusBadGateway, `{"id":"a"}`)
	result, err := Do(t.Context(), "test", transport.Once, call, anything)
	sent, _ := errors.AsType[*transport.Error](err)
	require.Same(t, sent, err)
	assert.True(t, sent.MaybeApplied)
	assert.NotContains(t, err.Error(), "/items")
	assert.Zero(t, result)
	assert.Len(t, cloud.Requests(nil), 1)
}

func TestWhatTheSDKRefusesToSendIsNotInDoubt(t *testing.T) {
	_, err := Do(t.Context(), "test", transport.Once, func(context.Context) (*item, error) { return nil, errors.New("the ID is empty") }, anything)
	require.ErrorIs(t, err, nodegroup.ErrInvalid)
}

func TestTheSDKsOwnRequestsAreNotSent(t *testing.T) {
	call, cloud := generated(t, http.StatusOK, "{}")
	_, err := call(t.Context())
	require.ErrorIs(t, err, errUnasked)
	assert.Empty(t, cloud.Requests(nil))
}
