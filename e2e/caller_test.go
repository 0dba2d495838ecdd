package e2e_test

import (
	"testing"
	"time"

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

// groupForNode returns the ID of a node's group. Like the autoscaler it asks in a
// loop, since a read does not wait for a pool that is found through its nodes.
func (c caller) groupForNode(providerID string) string {
	c.t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(250 * time.Millisecond) {
		c.call("Refresh", nil)
		if id := firstField(firstField(c.call("NodeGroupForNode", field(1, field(1, []byte(providerID)))))); len(id) > 0 {
			return string(id)
		}
	}
	c.t.Fatalf("%s has no group", providerID)
	return ""
}

func (c caller) addNode(group string) {
	c.t.Helper()
	delta := protowire.AppendVarint(protowire.AppendTag(nil, 1, protowire.VarintType), 1)
	c.call("NodeGroupIncreaseSize", append(delta, field(2, []byte(group))...))
}

func field(number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), value)
}

// firstField returns field 1 of a message, or nil.
func firstField(message []byte) (value []byte) {
	if number, _, n := protowire.ConsumeTag(message); number == 1 {
		value, _ = protowire.ConsumeBytes(message[n:])
	}
	return value
}
