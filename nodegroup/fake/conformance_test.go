package fake

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/drivertest"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// errands holds the calls on their way, by the ID in their body. The suite's faults
// are those of a network, so here each call of the fake crosses one.
var errands sync.Map

func serveErrands(cloud *sim.Cloud) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != cloud.Secret() {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		id, _ := io.ReadAll(r.Body)
		errand, _ := errands.Load(string(id))
		errand.(func())()
		_, _ = io.WriteString(w, "done")
	})
}

func carrier(client *transport.Client, groupless bool) func(context.Context, Call, func() error) error {
	return func(ctx context.Context, call Call, apply func() error) error {
		method, replay := http.MethodPut, transport.Overwrite
		switch {
		case call.Op == OpList, call.Op == OpRead:
			method, replay = http.MethodGet, transport.Read
		case call.Op == OpRemove, groupless:
			replay = transport.Once
		}
		id, results := sim.NewID(), make(chan error, 16)
		// A read fills its caller's variables, so one that arrives after the call must not run.
		var mu sync.Mutex
		returned := false
		defer func() { mu.Lock(); returned = true; mu.Unlock() }()
		errands.Store(id, func() {
			mu.Lock()
			defer mu.Unlock()
			if !returned || replay != transport.Read {
				results <- apply()
			}
		})
		time.AfterFunc(time.Hour, func() { errands.Delete(id) })
		url := sim.URL + "/" + string(call.Op) + "/" + call.Group + "?" + strings.Join(call.Nodes, ",")
		req, err := http.NewRequestWithContext(transport.WithOp(ctx, string(call.Op), replay), method, url, strings.NewReader(id))
		if err != nil {
			return err
		}
		reply, err := client.Do(req)
		if sent, failed := errors.AsType[*transport.Error](err); failed && sent.MaybeApplied {
			return &nodegroup.Error{Kind: nodegroup.ErrOutcomeUnknown, Err: err}
		}
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		if body, _ := io.ReadAll(reply.Body); string(body) != "done" {
			if replay == transport.Read {
				return errors.New("not the cloud's reply")
			}
			return nodegroup.Errorf(nodegroup.ErrOutcomeUnknown, "not the cloud's reply")
		}
		return <-results
	}
}

func harness(face sim.Face, lag time.Duration) drivertest.Harness {
	return drivertest.Harness{Face: face, Lag: lag, Connect: func(cloud *sim.Cloud, secret nodegroup.Secret, opts ...nodegroup.Option) (*nodegroup.Client, error) {
		return nodegroup.New(func(config transport.Config) (nodegroup.Driver, error) {
			config.Sign = func(req *http.Request, _ []byte) error {
				value, err := secret.Reveal(req.Context())
				req.Header.Set("Authorization", value)
				return err
			}
			client, err := transport.New(config)
			return driver{&Cloud{fleet: cloud.Fleet, lag: lag, carry: carrier(client, face.Behavior.Groupless)}}, err
		}, opts...)
	}}
}

func TestConformance(t *testing.T) {
	face := sim.Face{Name: "fake", Handler: serveErrands, Behavior: sim.Behavior{
		ServerTime: 4 * time.Second, BootTime: time.Minute, DeleteTime: 20 * time.Second, Shortage: sim.ShortageFailsMachine,
	}}
	for _, face := range []sim.Face{
		face,
		face.Vary("instant", func(b *sim.Behavior) { *b = sim.Behavior{} }),
		face.Vary("lagging lists", func(b *sim.Behavior) { b.ListLag = 8 * time.Second }),
		face.Vary("slots", func(b *sim.Behavior) { b.ListLag, b.Shortage = 3*time.Second, sim.ShortageLeavesSlots }),
		face.Vary("late decrement", func(b *sim.Behavior) { b.DecrementDelay, b.RepeatedDelete = 6*time.Second, sim.RepeatDecrements }),
		face.Vary("replaces failed", func(b *sim.Behavior) { b.ReplacesFailedAfter, b.CountsDeleting = 20*time.Second, true }),
	} {
		conform(t, harness(face, 10*time.Second))
	}
}

// Here the fleet and the lag are just what a user gets.
func TestEachKindConforms(t *testing.T) {
	for _, kind := range Kinds() {
		for name, config := range map[string]Config{
			"default": {Kind: kind},
			"slots":   {Kind: kind, BootTime: time.Minute, DeleteTime: 20 * time.Second, Shortage: FailedSlots},
			"refused": {Kind: kind, BootTime: time.Minute, Shortage: RefusedResize},
		} {
			cloud := New(config)
			conform(t, harness(sim.Face{Name: string(kind) + "/" + name, Handler: serveErrands, Behavior: cloud.fleet.Behavior}, cloud.lag))
		}
	}
}

func conform(t *testing.T, h drivertest.Harness) {
	t.Helper()
	t.Run(h.Face.Name, func(t *testing.T) {
		t.Parallel()
		drivertest.Run(t, h)
		t.Run("model", func(t *testing.T) { drivertest.RunModel(t, h) })
	})
}
