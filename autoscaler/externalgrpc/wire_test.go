package externalgrpc_test

import (
	"context"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"
)

// These tests write and read field numbers by hand, so that they check the .proto
// file rather than share its mistakes.

// message is an encoded protobuf message.
type message string

func (m message) bytes(number protowire.Number, value message) message {
	return message(protowire.AppendString(protowire.AppendTag([]byte(m), number, protowire.BytesType), string(value)))
}

func (m message) int(number protowire.Number, value int64) message {
	return message(protowire.AppendVarint(protowire.AppendTag([]byte(m), number, protowire.VarintType), uint64(value)))
}

func (m message) double(number protowire.Number, value float64) message {
	return message(protowire.AppendFixed64(protowire.AppendTag([]byte(m), number, protowire.Fixed64Type), math.Float64bits(value)))
}

// all returns the values of a field that holds strings or messages.
func (m message) all(number protowire.Number) (values []message) {
	for rest := []byte(m); len(rest) > 0; {
		found, kind, tag := protowire.ConsumeTag(rest)
		if found == number {
			value, _ := protowire.ConsumeString(rest[tag:])
			values = append(values, message(value))
		}
		rest = rest[tag+protowire.ConsumeFieldValue(found, kind, rest[tag:]):]
	}
	return values
}

const empty message = ""

func (c caller) raw(method string, request message) (message, codes.Code) {
	var in, out emptypb.Empty
	in.ProtoReflect().SetUnknown([]byte(request))
	err := c.try(method, &in, &out)
	return message(out.ProtoReflect().GetUnknown()), status.Code(err)
}

func (c caller) ok(method string, request message) message {
	c.tb.Helper()
	reply, code := c.raw(method, request)
	require.Equal(c.tb, codes.OK, code, method)
	return reply
}

func marshal(t *testing.T, object interface{ Marshal() ([]byte, error) }) message {
	encoded, err := object.Marshal()
	require.NoError(t, err)
	return message(encoded)
}

var pool = empty.bytes(1, "pool")

func gpuPool(t *testing.T) (*fake.Cloud, *nodegroup.Client) {
	cloud := fake.New(fake.Config{Groups: []fake.Group{{
		Name: "pool", Size: 2, MinSize: 1, MaxSize: 5,
		Template: nodegroup.Template{Capacity: nodegroup.Resources{GPUs: 1}}, Price: nodegroup.Price{PerHour: 3, Currency: "EUR"},
	}}})
	client, err := cloud.Client(nodegroup.WithSnapshotAge(time.Second, time.Second))
	require.NoError(t, err)
	return cloud, client
}

func TestGroupsAndInstancesOnTheWire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud, client := gpuPool(t)
		c := serve(t, client)
		c.ok("Refresh", empty)
		group := empty.bytes(1, pool.int(2, 1).int(3, 5).bytes(4, "fake group pool (1 to 5)"))
		assert.Equal(t, group, c.ok("NodeGroups", empty))
		assert.Equal(t, empty.bytes(1, "nvidia.com/gpu.present"), c.ok("GPULabel", empty))
		assert.Equal(t, empty.bytes(1, empty.bytes(1, "true").bytes(2, empty)), c.ok("GetAvailableGPUTypes", empty))

		cloud.SetStock("pool", 0)
		c.ok("NodeGroupIncreaseSize", empty.int(1, 2).bytes(2, "pool"))
		assert.Equal(t, empty.int(1, 4), c.ok("NodeGroupTargetSize", pool))
		time.Sleep(2 * time.Second)
		instances := c.ok("NodeGroupNodes", pool).all(1)
		require.Len(t, instances, 4)
		running, failed := instances[0].all(1)[0], instances[3].all(1)[0]
		assert.Equal(t, []message{empty.int(1, 1)}, instances[0].all(2))
		problem := empty.bytes(1, "NO_CAPACITY").bytes(2, message("out_of_stock: "+sim.ErrNoStock.Error())).int(3, 1)
		assert.Equal(t, []message{empty.int(1, 2).bytes(2, problem)}, instances[3].all(2))

		node := empty.bytes(1, running).bytes(2, "node").bytes(3, empty.bytes(1, "key").bytes(2, "value"))
		raised := empty.bytes(1, empty.bytes(1, "pool").int(2, 3).int(3, 5).bytes(4, "fake group pool (1 to 5)"))
		assert.Equal(t, raised, c.ok("NodeGroupForNode", empty.bytes(1, node)), "the minimum is raised by the two failed nodes")
		assert.Equal(t, empty.bytes(1, empty), c.ok("NodeGroupForNode", empty.bytes(1, empty.bytes(1, "k3s://pi"))))
		assert.Equal(t, empty.bytes(1, empty), c.ok("NodeGroupForNode", empty))

		madeUp := func(id message) message {
			annotation := empty.bytes(1, "k8s.io/cluster-autoscaler/fake-node-reason").bytes(2, "create-error")
			return empty.bytes(1, empty.bytes(1, id).bytes(2, id).bytes(4, annotation)).bytes(2, "pool")
		}
		_, code := c.raw("NodeGroupDeleteNodes", madeUp(running))
		assert.Equal(t, codes.FailedPrecondition, code)
		c.ok("NodeGroupDeleteNodes", madeUp(failed))
		c.ok("NodeGroupDecreaseTargetSize", empty.int(1, -1).bytes(2, "pool"))
		assert.Empty(t, cloud.Deleted())
		c.ok("NodeGroupDeleteNodes", empty.bytes(1, node).bytes(2, "pool"))
		assert.Len(t, cloud.Deleted(), 1)

		c.ok("Cleanup", empty)
		assert.Equal(t, empty.int(1, 1), c.ok("NodeGroupTargetSize", pool))
	})
}

func TestOldAndNewFieldsOnTheWire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, client := gpuPool(t)
		c := serve(t, client)
		template := c.ok("NodeGroupTemplateNodeInfo", pool)
		assert.Equal(t, template.all(1), template.all(2))
		var decoded corev1.Node
		require.NoError(t, decoded.Unmarshal([]byte(template.all(1)[0])))
		assert.Equal(t, "8Gi", decoded.Status.Capacity.Memory().String())

		start, end := marshal(t, new(metav1.Unix(1000, 0))), marshal(t, new(metav1.Unix(1000+7200, 0)))
		node := empty.bytes(1, empty.bytes(2, "template-node-for-pool-123"))
		for _, request := range []message{node.bytes(2, start).bytes(3, end), node.bytes(4, start).bytes(5, end)} {
			assert.Equal(t, empty.double(1, 6), c.ok("PricingNodePrice", request))
		}
		requests := corev1.ResourceList{"cpu": resource.MustParse("1")}
		pod := marshal(t, &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}}}})
		old, current := empty.bytes(1, pod).bytes(2, start).bytes(3, end), empty.bytes(4, pod).bytes(5, start).bytes(6, end)
		for _, request := range []message{old, current, old + current} {
			assert.Equal(t, empty.double(1, 3), c.ok("PricingPodPrice", request))
		}
	})
}

func TestRefusals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud, client := gpuPool(t)
		c := serve(t, client)
		instant := empty.int(1, 1000)
		for _, test := range []struct {
			method  string
			request message
			want    codes.Code
		}{
			{"NodeGroupGetOptions", empty.bytes(1, "other"), codes.NotFound},
			{"NodeGroupTargetSize", empty.bytes(1, "other"), codes.NotFound},
			{"NodeGroupNodes", empty, codes.NotFound},
			{"NodeGroupIncreaseSize", empty.int(1, math.MaxInt32).bytes(2, "pool"), codes.OutOfRange},
			{"NodeGroupIncreaseSize", empty.int(1, -1).bytes(2, "pool"), codes.InvalidArgument},
			{"NodeGroupDecreaseTargetSize", empty.int(1, math.MinInt32).bytes(2, "pool"), codes.FailedPrecondition},
			{"NodeGroupDeleteNodes", empty.bytes(1, empty).bytes(2, "pool"), codes.InvalidArgument},
			{"PricingNodePrice", empty, codes.InvalidArgument},
			{"PricingPodPrice", empty.bytes(4, "\xff").bytes(5, instant).bytes(6, instant), codes.InvalidArgument},
		} {
			_, code := c.raw(test.method, test.request)
			assert.Equal(t, test.want, code, test.method)
		}
		assert.Empty(t, cloud.Calls(fake.OpGrow, fake.OpShrink, fake.OpRemove))
	})
}

func TestOptionsInOldAndNewFields(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := fake.New(fake.Config{Groups: []fake.Group{{Name: "own", MaxSize: 1}, {Name: "plain", MaxSize: 1}}})
		client, err := cloud.Client(nodegroup.WithAutoscaling("own", nodegroup.Autoscaling{ScaleDownUnneededTime: new(time.Minute)}))
		require.NoError(t, err)
		c := serve(t, client)
		thresholds := empty.double(1, 0.5).double(2, 0.25)
		nanoseconds := func(d time.Duration) message { return empty.int(1, int64(d)) }
		old := thresholds.bytes(3, nanoseconds(10*time.Minute)).bytes(4, nanoseconds(20*time.Minute)).bytes(5, nanoseconds(15*time.Minute)).int(7, 1)
		current := thresholds.int(7, 1).bytes(8, empty.int(1, 600)).bytes(9, empty.int(1, 1200)).bytes(10, empty.int(1, 900))
		want := thresholds.bytes(3, nanoseconds(time.Minute)).bytes(4, nanoseconds(20*time.Minute)).bytes(5, nanoseconds(15*time.Minute)).
			int(7, 1).bytes(8, empty.int(1, 60)).bytes(9, empty.int(1, 1200)).bytes(10, empty.int(1, 900))
		for _, defaults := range []message{old, current} {
			assert.Equal(t, empty.bytes(1, want), c.ok("NodeGroupGetOptions", empty.bytes(1, "own").bytes(2, defaults)))
			assert.Equal(t, empty, c.ok("NodeGroupGetOptions", empty.bytes(1, "plain").bytes(2, defaults)))
		}
	})
}

// garbled is a client whose cloud has no maximum, and answers in another encoding.
type garbled struct{ *nodegroup.Client }

func (c garbled) Groups(ctx context.Context) ([]nodegroup.Group, error) {
	groups, err := c.Client.Groups(ctx)
	for i := range groups {
		groups[i].MaxSize, groups[i].CannotShrink = math.MaxInt, "r\xe9essayez"
	}
	return groups, err
}

func TestOddValuesDoNotFailAReply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, client := gpuPool(t)
		group := serve(t, garbled{client}).ok("NodeGroups", empty).all(1)[0]
		assert.Contains(t, group, empty.int(3, math.MaxInt32))
		assert.Contains(t, group.all(4)[0], "r\uFFFDessayez")
	})
}

func TestSlowCloudWithinTheDefaultTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := scalewaysim.Face.Open(sim.GroupSpec{Name: "pool", Size: 1, Max: 9})
		id := message(cloud.Truth("pool").ID)
		c := serve(t, scalewayClient(t, cloud))
		c.ok("Refresh", empty)
		cloud.Inject(sim.Fault{Match: sim.Writes, Delay: 8 * time.Second})
		increase := empty.int(1, 2).bytes(2, id)

		hurried := c
		hurried.timeout = 200 * time.Millisecond
		_, code := hurried.raw("NodeGroupIncreaseSize", increase)
		assert.Equal(t, codes.Unavailable, code)
		assert.Empty(t, cloud.Requests(sim.Writes))

		c.ok("NodeGroupIncreaseSize", increase)
		cloud.SetLatency(4 * time.Second)
		var waited time.Duration
		for range 20 {
			began := time.Now()
			c.ok("Refresh", empty)
			assert.Equal(t, empty.int(1, 3), c.ok("NodeGroupTargetSize", empty.bytes(1, id)))
			waited += time.Since(began)
			time.Sleep(10 * time.Second)
		}
		assert.LessOrEqual(t, waited, 500*time.Millisecond, "more than the first loop after the order waited for the cloud")
		assert.Len(t, cloud.Requests(sim.Writes), 1)
	})
}

func TestNothingIsRegisteredUnderTheAutoscalersNames(t *testing.T) {
	_, err := protoregistry.GlobalFiles.FindFileByPath("nodegroupkit/externalgrpc/wire.proto")
	require.NoError(t, err)
	protoregistry.GlobalFiles.RangeFiles(func(file protoreflect.FileDescriptor) bool {
		assert.NotContains(t, file.Package(), "clusterautoscaler")
		return true
	})
}
