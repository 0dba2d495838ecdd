package serve_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

var (
	plainText = insecure.NewCredentials()
	nothing   = &emptypb.Empty{}
)

func increase(group string, delta uint64) *emptypb.Empty {
	fields := protowire.AppendVarint(protowire.AppendTag(nil, 1, protowire.VarintType), delta)
	request := &emptypb.Empty{}
	request.ProtoReflect().SetUnknown(protowire.AppendString(protowire.AppendTag(fields, 2, protowire.BytesType), group))
	return request
}

func TestItIsReadyAndSilentUntilAnAutoscalerCalls(t *testing.T) {
	p := start(t)
	for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
		status, _ := p.get(path)
		assert.Equal(t, http.StatusOK, status, path)
	}
	assert.Empty(t, p.cloud.Requests(nil))

	require.NoError(t, p.call(plainText, "Refresh", nothing))
	assert.Equal(t, p.cloud.Truth("pool").ID, p.logged("a group is offered").Group)
	_, metrics := p.get("/metrics")
	assert.Contains(t, metrics, `nodegroupkit_group_target_size{cloud="scaleway",group="`+p.cloud.Truth("pool").ID+`",group_name="pool"} 1`)
	assert.Contains(t, metrics, `nodegroupkit_requests_total{cloud="scaleway",code="200",operation="list pools"} 1`)
	assert.Contains(t, metrics, `nodegroupkit_grpc_call_duration_seconds_count{code="OK",method="Refresh"} 1`)
}

func TestACloudThatRefusesIsLoggedAndLeavesItReady(t *testing.T) {
	p := start(t, "--log-level=info")
	secret := p.cloud.Secret()
	p.cloud.Rotate()
	require.Error(t, p.call(plainText, "NodeGroupIncreaseSize", increase("pool", 1)))
	line := p.logged("call answered")
	assert.Equal(t, []string{"WARN", "NodeGroupIncreaseSize", "PermissionDenied", "pool"}, []string{line.Level, line.Method, line.Code, line.Group})
	assert.NotContains(t, line.Error, secret)
	status, _ := p.get("/readyz")
	assert.Equal(t, http.StatusOK, status)
}

func TestShutdownLetsAWriteFinish(t *testing.T) {
	p := start(t)
	arrived, release, answered := make(chan struct{}), make(chan struct{}), make(chan error)
	p.cloud.Inject(sim.Fault{Match: sim.Writes, Before: func() { close(arrived); <-release }})
	go func() { answered <- p.call(plainText, "NodeGroupIncreaseSize", increase(p.cloud.Truth("pool").ID, 2)) }()
	<-arrived
	p.stop()
	p.logged("stopping")
	ready, _ := p.get("/readyz")
	alive, _ := p.get("/healthz")
	assert.Equal(t, []int{http.StatusServiceUnavailable, http.StatusOK}, []int{ready, alive})

	close(release)
	require.NoError(t, <-answered)
	line := p.logged("write")
	assert.Equal(t, []string{"write accepted", "pool", "the autoscaler's NodeGroupIncreaseSize"}, []string{line.Msg, line.GroupName, line.By})
	<-p.ended
	require.NoError(t, p.err)
	assert.Equal(t, 3, p.cloud.Truth("pool").Target)
}

func TestGPULabel(t *testing.T) {
	assert.Equal(t, "k8s.scw.cloud/gpu", start(t).serving.GPULabel)
	assert.Equal(t, "example.com/gpu", start(t, "--gpu-label=example.com/gpu").serving.GPULabel)
}

func TestWrongFlagsAreReportedTogether(t *testing.T) {
	err := refusal(t, "--listen=8086", "--http-listen=8087", "--log-level=loud", "--gpu-label=gpu=true", "--tls-cert=tls.crt")
	require.ErrorIs(t, err, nodegroup.ErrInvalid)
	for _, want := range []string{"--listen", "--http-listen", "--log-level", "--gpu-label", "needs --tls-key and --tls-client-ca"} {
		require.ErrorContains(t, err, want)
	}
}

func TestAnAddressInUseIsReported(t *testing.T) {
	first := start(t)
	require.ErrorContains(t, refusal(t, "--listen="+first.serving.GRPC), "--listen")
	require.ErrorContains(t, refusal(t, "--http-listen="+first.serving.HTTP), "--http-listen")
}
