package externalgrpc_test

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/proto"

	"github.com/nodegroupkit/nodegroupkit/autoscaler"
	"github.com/nodegroupkit/nodegroupkit/autoscaler/externalgrpc"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/scaleway"
)

// defaultTimeout is the autoscaler's grpc_timeout unless it is set.
const defaultTimeout = 5 * time.Second

type caller struct {
	tb      testing.TB
	conn    *grpc.ClientConn
	timeout time.Duration
}

func dial(tb testing.TB, target string, opts ...grpc.DialOption) caller {
	conn, err := grpc.NewClient("passthrough:///"+target, append(opts, grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = conn.Close() })
	return caller{tb, conn, defaultTimeout}
}

// serve serves the client in memory.
func serve(t *testing.T, client nodegroup.NodeGroupClient) caller {
	adapter := autoscaler.New(client, autoscaler.Options{})
	server, listener := grpc.NewServer(), bufconn.Listen(1<<20)
	externalgrpc.Register(server, adapter)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		server.Stop()
		adapter.Close(t.Context())
	})
	return dial(t, "memory", grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
}

func (c caller) try(method string, request, reply proto.Message) error {
	ctx, cancel := context.WithTimeout(c.tb.Context(), c.timeout)
	defer cancel()
	return c.conn.Invoke(ctx, "/clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider/"+method, request, reply)
}

func (c caller) call(method string, request, reply proto.Message) {
	if err := c.try(method, request, reply); err != nil {
		c.tb.Fatalf("%s: %v", method, err)
	}
}

func scalewayClient(t *testing.T, cloud *sim.Cloud) *nodegroup.Client {
	t.Cleanup(cloud.Drain)
	var pools []string
	for _, g := range cloud.Groups() {
		pools = append(pools, g.Name)
	}
	client, err := scaleway.New(scaleway.Config{
		ClusterID: scalewaysim.ClusterID, Region: scalewaysim.Region, SecretKey: nodegroup.SecretValue(cloud.Secret()), APIURL: sim.URL,
		AllowPools: pools,
	}, nodegroup.WithHTTPClient(cloud.HTTPClient()))
	require.NoError(t, err)
	return client
}
