//go:build unix

package proof

import (
	"net"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/nodegroupkit/nodegroupkit/autoscaler"
	"github.com/nodegroupkit/nodegroupkit/autoscaler/externalgrpc"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
)

// served starts the service on loopback, takes it through an autoscaler's first calls,
// and returns the ID of workers.
func served(b *testing.B, entry string, rt http.RoundTripper) (s service, group string, stop func()) {
	client := listedClient(b, entry, rt)
	found, err := client.Group(b.Context(), workers)
	require.NoError(b, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(b, err)
	adapter, server := autoscaler.New(client, autoscaler.Options{}), grpc.NewServer()
	externalgrpc.Register(server, adapter)
	go func() { _ = server.Serve(listener) }()
	s = dial(b, listener.Addr().String())
	require.NoError(b, s.prepare("Refresh", "Empty", nil)())
	require.NoError(b, s.prepare("NodeGroupNodes", "GroupRequest", sim.Object{"id": found.ID})())
	return s, found.ID, func() {
		server.Stop()
		adapter.Close(b.Context())
	}
}

func wireNodes(face sim.Face, machines []sim.Machine) (nodes []sim.Object) {
	for _, m := range machines {
		nodes = append(nodes, sim.Object{"providerId": faces.ProviderID(face, m), "name": m.Name})
	}
	return nodes
}

// The figures include the caller's side of gRPC.
func BenchmarkGRPC(b *testing.B) {
	onEveryFleet(b, everyShape, func(b *testing.B, f fleet) {
		cloud := f.open(b)
		s, group, stop := served(b, f.face.Config(cloud, sim.URL), atOnce(cloud.Face()))
		ofGroup, nodes := sim.Object{"id": group}, wireNodes(f.face, cloud.Truth(workers).Machines)
		read := func(method, requestType string, fields sim.Object) {
			b.Run(method, func(b *testing.B) { repeat(b, s.prepare(method, requestType, fields)) })
		}
		read("Refresh", "Empty", nil)
		read("NodeGroups", "Empty", nil)
		read("NodeGroupForNode", "NodeRequest", sim.Object{"node": nodes[0]})
		read("NodeGroupTargetSize", "GroupRequest", ofGroup)
		read("NodeGroupNodes", "GroupRequest", ofGroup)
		if f.shape == oneGroup || f.shape == tinyGroups {
			read("NodeGroupTemplateNodeInfo", "GroupRequest", ofGroup)
			read("GetAvailableGPUTypes", "Empty", nil)
		}
		stop()
		if f.shape != oneGroup {
			return
		}

		write := func(name, method, requestType string, fields func(*sim.Cloud) sim.Object) {
			b.Run(name, func(b *testing.B) {
				cloud := f.open(b)
				entry, tape, request, stop := f.face.Config(cloud, sim.URL), newTape(cloud.Face()), fields(cloud), func() {}
				start := func(rt http.RoundTripper) func() error {
					stop()
					var s service
					s, request["id"], stop = served(b, entry, rt)
					return s.prepare(method, requestType, request)
				}
				require.NoError(b, start(tape)())
				afresh(b, func() func() error { return start(tape.replay()) })
				stop()
			})
		}
		write("Grow", "NodeGroupIncreaseSize", "ResizeRequest", func(*sim.Cloud) sim.Object { return sim.Object{"delta": 1} })
		write("DeleteAFifth", "NodeGroupDeleteNodes", "DeleteRequest", func(cloud *sim.Cloud) sim.Object {
			return sim.Object{"nodes": wireNodes(f.face, cloud.Truth(workers).Machines[:f.nodes/5])}
		})
	})
}
