package huaweicloud

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/huaweicloud/huaweicloud-sdk-go-v3/core/auth/basic"
	"github.com/huaweicloud/huaweicloud-sdk-go-v3/core/config"
	cce "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/cce/v3"
	"github.com/huaweicloud/huaweicloud-sdk-go-v3/services/cce/v3/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/huaweicloudsim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// These tests show why sdk.go and internal/sdkcall stand around the generated calls. Where the SDK
// alone stops failing one, that part of them can go.

// plainSDK is the SDK's client as its manual builds it. Each request waits before it leaves.
func (w *world) plainSDK(wait time.Duration) *cce.CceClient {
	w.Helper()
	credential, err := basic.NewCredentialsBuilder().WithAk(huaweicloudsim.AccessKey).WithSk(w.cloud.Secret()).WithProjectId(huaweicloudsim.ProjectID).SafeBuild()
	require.NoError(w, err)
	send := roundTripper(func(req *http.Request) (*http.Response, error) {
		time.Sleep(wait)
		return w.cloud.HTTPClient().Transport.RoundTrip(req)
	})
	client, err := cce.CceClientBuilder().WithEndpoints([]string{sim.URL}).WithCredential(credential).
		WithHttpConfig(config.DefaultHttpConfig().WithHttpRoundTripper(send).WithTimeout(0).WithUserAgent("test")).SafeBuild()
	require.NoError(w, err)
	return cce.NewCceClient(client)
}

var listPools = &model.ListNodePoolsRequest{ClusterId: huaweicloudsim.ClusterID}

func TestTheSDKAloneFailsAListOverOneField(t *testing.T) {
	// The field is that of opentelekomcloud/terraform-provider-opentelekomcloud issue 2654.
	simulate(t, groupWith("spec/nodeTemplate/extendParam/isAutoPay", false).CCE(), sized(2), func(w *world) {
		_, err := w.plainSDK(0).ListNodePools(listPools)
		require.ErrorContains(w, err, "isAutoPay")
		assert.Equal(w, 2, w.group().TargetSize)
		assert.Len(w, w.cloud.Requests(nil), 1+2, "no request is repeated")
	})
}

func TestTheSDKAlonePanicsOnNull(t *testing.T) {
	simulate(t, huaweicloudsim.CCE, sized(2), func(w *world) {
		w.cloud.Inject(sim.Fault{Match: sim.Writes, Effect: sim.FailAfter, Status: http.StatusOK, Body: "null"})
		require.NoError(w, w.resize(1))
		w.endsWith(3, 0)

		w.answer("/nodepools", "null")
		assert.Panics(w, func() { _, _ = w.plainSDK(0).ListNodePools(listPools) })
		require.ErrorContains(w, w.client.Refresh(w.ctx), incomplete)
	})
}

// TestEachAttemptIsSignedAfresh has the other half.
func TestTheSDKAloneSignsBeforeAWait(t *testing.T) {
	simulate(t, huaweicloudsim.CCE, sized(1), func(w *world) {
		_, err := w.plainSDK(0).ListNodePools(listPools)
		require.NoError(w, err)
		_, err = w.plainSDK(1000 * time.Second).ListNodePools(listPools)
		require.ErrorContains(w, err, "signature expired")
	})
}

func TestTheSDKAloneLetsAnIDChangeThePath(t *testing.T) {
	for _, id := range []string{"..", "a/../../nodepools/b", "{project_id}"} {
		simulate(t, firstNodeWith("metadata/uid", id).CCE(), sized(2), func(w *world) {
			require.ErrorIs(w, w.delete(nodegroup.Node{ID: id}), nodegroup.ErrInvalid, id)
			assert.Empty(w, w.writes())
		})
	}
	simulate(t, huaweicloudsim.CCE, sized(1), func(w *world) {
		_, _ = w.plainSDK(0).DeleteNode(&model.DeleteNodeRequest{ClusterId: huaweicloudsim.ClusterID, NodeId: "a/b"})
		assert.True(w, strings.HasSuffix(w.writes()[0].Path, "/nodes/a/b"))
	})
}

func TestAnEndpointKeepsItsPath(t *testing.T) {
	simulateBoth(t, quirks{}, sized(1), func(w *world) {
		w.connect(func(c *Config) { c.CCEEndpoint, c.ASEndpoint = sim.URL+"/gateway", sim.URL+"/gateway" })
		require.Error(w, w.client.Refresh(w.ctx), "the simulator serves nothing there")
		first := w.cloud.Requests(nil)[0]
		assert.Regexp(w, "^/gateway/(api|autoscaling-api)/", first.Path)
		assert.NotEqual(w, http.StatusUnauthorized, first.Status)
	})
}

func TestErrorsAreNotWrappedInTheURL(t *testing.T) {
	simulateBoth(t, quirks{}, sized(1), func(w *world) {
		w.cloud.SetLatency(time.Minute)
		ctx, cancel := context.WithTimeout(w.ctx, time.Second)
		defer cancel()
		require.NotErrorAs(w, w.client.Refresh(ctx), new(*url.Error))
	})
}

func TestWhatAnOddFieldBecomes(t *testing.T) {
	p := poolOf(decoded[model.NodePoolResp](`{"metadata":{"uid":"u","annotations":[1]},"spec":{
		"initialNodeCount":"7","autoscaling":{"enable":"true","minNodeCount":1.5,"maxNodeCount":4294967296},
		"nodeTemplate":{"billingMode":{},"k8sTags":{"a":"b","n":2,"o":{}},"taints":[5,{"key":"k"}],"DataVolumes":"none"}}}`))
	assert.Equal(t, "u", p.id)
	assert.Equal(t, new(int32(7)), p.spec.InitialNodeCount)
	assert.Equal(t, &model.NodePoolNodeAutoscaling{Enable: new(true), MinNodeCount: new(int32(-1)), MaxNodeCount: new(int32(-1))}, p.spec.Autoscaling)
	assert.EqualValues(t, -1, p.node.BillingMode.Value(), "it must not pass for pay-per-use")
	assert.Equal(t, map[string]string{"a": "b", "n": "2", "o": ""}, p.node.K8sTags)
	assert.Equal(t, "k", (*p.node.Taints)[1].Key)
	assert.Nil(t, p.node.DataVolumes)
}

func TestAnOddInstanceFailsNoListing(t *testing.T) {
	simulate(t, firstNodeWith("create_time", "yesterday").AS(), sized(3), func(w *world) {
		assert.Len(w, w.nodes(), 3)
	})
}
