package proof

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/nodegroupkit/nodegroupkit/autoscaler/externalgrpc"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

// service calls the gRPC service. Its message types are internal, so they are found by name.
type service struct {
	tb   testing.TB
	conn *grpc.ClientConn
}

func dial(tb testing.TB, address string) service {
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = conn.Close() })
	return service{tb, conn}
}

func (s service) message(name string, fields sim.Object) proto.Message {
	kind, err := protoregistry.GlobalTypes.FindMessageByName(protoreflect.FullName("nodegroupkit.externalgrpc." + name))
	require.NoError(s.tb, err)
	message := kind.New().Interface()
	if fields != nil {
		encoded, err := json.Marshal(fields)
		require.NoError(s.tb, err)
		require.NoError(s.tb, protojson.Unmarshal(encoded, message))
	}
	return message
}

func (s service) invoke(method string, request, reply proto.Message) error {
	return s.conn.Invoke(s.tb.Context(), "/"+externalgrpc.ServiceName+"/"+method, request, reply)
}

// prepare returns a call that does not decode its reply.
func (s service) prepare(method, requestType string, fields sim.Object) func() error {
	request := s.message(requestType, fields)
	return func() error { return s.invoke(method, request, &emptypb.Empty{}) }
}

// groups returns the IDs of the groups, or none if the call fails.
func (s service) groups() (ids []string) {
	reply := s.message("GroupsReply", nil)
	if s.invoke("NodeGroups", &emptypb.Empty{}, reply) != nil {
		return nil
	}
	var decoded struct{ Groups []struct{ ID string } }
	require.NoError(s.tb, json.Unmarshal([]byte(protojson.Format(reply)), &decoded))
	for _, group := range decoded.Groups {
		ids = append(ids, group.ID)
	}
	return ids
}
