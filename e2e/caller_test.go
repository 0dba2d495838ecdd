package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/emptypb"
)

// caller makes the autoscaler's calls by field number, so that the chart can be
// tested without that binary.
type caller struct {
	t    *testing.T
	conn *grpc.ClientConn
}

func dial(t *testing.T, address string) caller {
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return caller{t, conn}
}

func (c caller) call(method string, request []byte) []byte {
	c.t.Helper()
	var in, out emptypb.Empty
	in.ProtoReflect().SetUnknown(request)
	require.NoError(c.t, c.conn.Invoke(c.t.Context(), "/clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider/"+method, &in, &out), method)
	return out.ProtoReflect().GetUnknown()
}

// groupForNode returns the ID of a node's group.
func (c caller) groupForNode(providerID string) string {
	c.t.Helper()
	c.call("Refresh", nil)
	group := c.firstField(c.call("NodeGroupForNode", field(1, field(1, []byte(providerID)))))
	return string(c.firstField(group))
}

func (c caller) addNode(group string) {
	c.t.Helper()
	delta := protowire.AppendVarint(protowire.AppendTag(nil, 1, protowire.VarintType), 1)
	c.call("NodeGroupIncreaseSize", append(delta, field(2, []byte(group))...))
}

func field(number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), value)
}

func (c caller) firstField(message []byte) []byte {
	c.t.Helper()
	number, _, n := protowire.ConsumeTag(message)
	require.EqualValues(c.t, 1, number, "the reply is empty")
	value, _ := protowire.ConsumeBytes(message[n:])
	return value
}
