package scaleway

import (
	"errors"
	"net/http"
	"testing"

	"github.com/scaleway/scaleway-sdk-go/api/k8s/v1"
	"github.com/scaleway/scaleway-sdk-go/scw"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// None of these is from the Kubernetes API, which shares its error format with the others.
var reportedShortages = []struct {
	source, body string
	want         error
	// sdkKnows says that the SDK has a type for it.
	sdkKnows bool
}{
	{
		"scaleway-sdk-go's end-to-end test",
		`{"details":[{"current":10,"quota":10,"resource":"human"}],"message":"quota(s) exceeded for this resource","type":"quotas_exceeded"}`, nodegroup.ErrQuota, true,
	},
	{
		"a user's test of the Instance API, 403",
		`{"type":"quotas_exceeded","message":"Quota exceeded for this resource.","resource":"cp_servers_type_L40S_1_48G","quota":0,"current":0}`, nodegroup.ErrQuota, true,
	},
	{
		"the old form: scaleway-sdk-go's scw/errors_test.go, and scaleway-cli issue 530, 403",
		`{"type":"invalid_request_error","message":"Quota exceeded for this resource.","resource":"compute_snapshots_type_b_ssd_available"}`, nodegroup.ErrQuota, true,
	},
	{"scaleway-sdk-go's OutOfStockError", `{"type":"out_of_stock","resource":"L4-1-24G"}`, nodegroup.ErrNoCapacity, true},
	{"several users' tests of the Instance API, 412", `{"type":"out_of_stock","message":"out of stock","resource":"L40S-1-48G"}`, nodegroup.ErrNoCapacity, true},
	{"a user's test of the Instance API, 412", `{"message":"Not enough resources","type":"out_of_stock"}`, nodegroup.ErrNoCapacity, true},
	{"a user's test of the Instance API, 412", `{"type":"precondition_failed","message":"Out of stock"}`, nodegroup.ErrNoCapacity, false},
	{"the old form: scaleway/api.scaleway.com issue 48, 503", `{"message":"No free IP address","type":"invalid_request_error"}`, nodegroup.ErrNoCapacity, false},
}

func TestReportedShortages(t *testing.T) {
	for _, c := range reportedShortages {
		for _, status := range []int{400, 403, 409, 412, 429, 503} {
			inCluster(t, scalewaysim.Face, 1, func(t *testing.T, cloud cluster) {
				cloud.Inject(sim.Fault{Match: sim.Writes, Times: sim.Always, Effect: sim.Refuse, Status: status, Body: c.body})
				_, err := cloud.Resize(t.Context(), "a", nodegroup.By(1))
				require.ErrorIs(t, err, c.want, "%s, with %d", c.source, status)
				assert.Len(t, cloud.Requests(sim.Writes), 1)
			})
		}

		sdk, _ := bareSDK(t, http.StatusForbidden, c.body)
		_, err := sdk.GetPool(&k8s.GetPoolRequest{PoolID: "a"})
		_, quota := errors.AsType[*scw.QuotasExceededError](err)
		_, stock := errors.AsType[*scw.OutOfStockError](err)
		require.Equal(t, c.sdkKnows, quota || stock, c.source)

		// A failed node may quote the reply, or the SDK's words for it.
		assert.Equal(t, c.want, shortages[failureOf("", c.body).Reason], c.body)
		if c.sdkKnows {
			assert.Equal(t, errors.Is(c.want, nodegroup.ErrQuota), quota, c.source)
			assert.Equal(t, c.want, shortages[failureOf("", err.Error()).Reason], err)
		}
	}
}

func TestTheTypeGoesBeforeTheWords(t *testing.T) {
	for _, c := range []struct {
		status  int
		body    string
		want    error
		verdict transport.Verdict
	}{
		{412, `{"type":"out_of_stock","message":"none left, whatever your quota"}`, nodegroup.ErrNoCapacity, transport.Final},
		{403, `{"type":"permissions_denied","details":[{"action":"read","resource":"quota"}]}`, nodegroup.ErrDenied, transport.Final},
		{400, `{"type":"invalid_arguments","details":[{"argument_name":"size","help_message":"quota exceeded"}]}`, nodegroup.ErrQuota, transport.Final},
		{400, `{"type":"invalid_request_error","message":"server should be running"}`, nodegroup.ErrInvalid, transport.ByStatus},
		{403, `{"message":"Quota exceeded for this resource."}`, nodegroup.ErrQuota, transport.Final},
		{429, `{"message":"Request quota exceeded"}`, nodegroup.ErrThrottled, transport.ByStatus},
		{503, `{"message":"Over capacity"}`, nodegroup.ErrUnavailable, transport.ByStatus},
		{500, `{"type":"internal_error","message":"cannot read the quota"}`, nodegroup.ErrUnavailable, transport.ByStatus},
	} {
		verdict, err := decodeError(transport.Reply{Status: c.status, Body: []byte(c.body)})
		require.ErrorIs(t, err, c.want, c.body)
		assert.Equal(t, c.verdict, verdict, c.body)
	}
}
