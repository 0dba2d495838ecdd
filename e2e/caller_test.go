package e2e_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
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
	reply, err := c.try(method, request)
	require.NoError(c.t, err, method)
	return reply
}

func (c caller) try(method string, request []byte) ([]byte, error) {
	var in, out emptypb.Empty
	in.ProtoReflect().SetUnknown(request)
	err := c.conn.Invoke(c.t.Context(), "/clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider/"+method, &in, &out)
	return out.ProtoReflect().GetUnknown(), err
}

// groupForNode returns the ID of a node's group. Like the autoscaler it asks in a
// loop, since a pool that is found through its nodes aborts the loop that finds it.
func (c caller) groupForNode(providerID string) string {
	c.t.Helper()
	// A new GPU node without the label would count as still to come, and stand in for the next one.
	label := append(field(1, firstField(c.call("GPULabel", nil))), field(2, []byte("true"))...)
	node := append(field(1, []byte(providerID)), field(3, label)...)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(250 * time.Millisecond) {
		c.call("Refresh", nil)
		reply, err := c.try("NodeGroupForNode", field(1, node))
		if status.Code(err) == codes.Aborted {
			continue
		}
		require.NoError(c.t, err)
		if id := firstField(firstField(reply)); len(id) > 0 {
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
