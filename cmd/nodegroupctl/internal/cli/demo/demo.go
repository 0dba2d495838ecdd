// Package demo puts a real driver through mishaps on a simulated cloud, and holds
// what the client reports against what the simulator knows to be true.
package demo

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/nodegroupkit/nodegroupkit/config"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

const (
	workers, gpu = "workers", "gpu"
	// bootTime is what a machine's boot is shortened to, and all else in proportion.
	bootTime  = 150 * time.Millisecond
	pollEvery = 200 * time.Millisecond
	// stepTimeout is only met by a step that has gone wrong.
	stepTimeout = 30 * time.Second
)

// Step is one mishap.
type Step struct {
	// Name is a column's heading, and Story says what is done.
	Name, Story string

	run func(context.Context, *stage) (Observation, error)
}

// Observation is what was seen, in a few words and in a sentence.
type Observation struct {
	Summary string `json:"summary,omitempty"`
	Detail  string `json:"detail,omitempty"`
}

// Result is how one step went on one kind of group.
type Result struct {
	Kind string `json:"kind"`
	Step string `json:"step"`
	Observation
	// Requests counts what the simulator received.
	Requests int `json:"requests"`
	// Error, if not empty, says how the outcome was wrong.
	Error string `json:"error,omitempty"`
}

// stage is a client and the cloud behind it.
type stage struct {
	face   sim.Face
	cloud  *faces.Server
	client *nodegroup.Client
}

// Run plays [Steps] on one face and reports each as it ends. It stops at the first
// wrong outcome, since each step builds on the last. The error is that outcome's,
// or why it could not begin.
func Run(ctx context.Context, face sim.Face, report func(Result)) error {
	s, closeStage, err := open(ctx, face)
	if err != nil {
		return err
	}
	defer closeStage()
	for _, step := range Steps {
		s.cloud.ClearLog()
		limited, cancel := context.WithTimeout(ctx, stepTimeout)
		seen, err := step.run(limited, s)
		if cancel(); ctx.Err() != nil {
			return ctx.Err()
		}
		result := Result{Kind: face.Name, Step: step.Name, Observation: seen, Requests: len(s.cloud.Requests(nil))}
		if err != nil {
			result.Observation, result.Error = Observation{}, err.Error()
		}
		if report(result); err != nil {
			return fmt.Errorf("%s: %w", step.Name, err)
		}
	}
	return nil
}

// open starts a face's simulator, and connects to it.
func open(ctx context.Context, face sim.Face, opts ...nodegroup.Option) (_ *stage, closeStage func(), _ error) {
	cloud, err := faces.Listen(ctx, faces.Faster(face, max(1, float64(face.Behavior.BootTime)/float64(bootTime))), 0,
		sim.GroupSpec{Name: workers, Size: 3, Min: 1, Max: 10}, sim.GroupSpec{Name: gpu, Max: 4})
	if err != nil {
		return nil, nil, err
	}
	s, web := &stage{face: face, cloud: cloud}, confinedTo(cloud.Addr)
	clouds, err := config.Parse([]byte(faces.ConfigFile(cloud.Entry)))
	if err == nil {
		s.client, err = clouds[0].Connect(append(opts, nodegroup.WithHTTPClient(web), nodegroup.WithSnapshotAge(time.Minute, pollEvery))...)
	}
	if err != nil {
		cloud.Close()
		return nil, nil, err
	}
	return s, func() { web.CloseIdleConnections(); cloud.Close() }, nil
}

// confinedTo returns a client that uses no proxy and can reach only one address.
func confinedTo(only string) *http.Client {
	return &http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, network, addr string) (net.Conn, error) {
			if addr != only {
				return nil, fmt.Errorf("%s is not the demo's simulator", addr)
			}
			return new(net.Dialer).DialContext(ctx, network, addr)
		},
	}}
}
