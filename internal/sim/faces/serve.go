package faces

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

// Server is a simulated cloud on a loopback port.
type Server struct {
	*sim.Cloud
	// Addr is its host and port, and Entry what [sim.Face.Config] says of it.
	Addr, Entry string

	server *http.Server
}

// Listen serves a new cloud with these groups. Port 0 picks a free one.
func Listen(ctx context.Context, face sim.Face, port int, groups ...sim.GroupSpec) (*Server, error) {
	return Serve(ctx, face, face.Open(groups...), port)
}

// Serve is [Listen] for a cloud that has been opened with that face.
func Serve(ctx context.Context, face sim.Face, cloud *sim.Cloud, port int) (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return nil, err
	}
	addr := listener.Addr().String()
	s := &Server{
		Cloud: cloud, Addr: addr, Entry: face.Config(cloud, "http://"+addr),
		server: &http.Server{Handler: cloud.Wire, ReadHeaderTimeout: time.Minute},
	}
	go s.server.Serve(listener) //nolint:errcheck // It ends with Close.
	return s, nil
}

// Close ends the server and its connections.
func (s *Server) Close() { _ = s.server.Close() }

// Faster returns the face with all that takes time going factor times as fast.
func Faster(face sim.Face, factor float64) sim.Face {
	b := &face.Behavior
	for _, d := range []*time.Duration{&b.ServerTime, &b.BootTime, &b.DeleteTime, &b.ListLag, &b.OperationTime, &b.DecrementDelay, &b.ReplacesFailedAfter} {
		if *d > 0 {
			// Zero would switch the behaviour off.
			*d = max(time.Duration(float64(*d)/factor), time.Millisecond)
		}
	}
	return face
}
