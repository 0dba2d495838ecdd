package proof

import (
	"errors"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

const failingShare = 0.2

func chaos(cloud *sim.Cloud) http.RoundTripper {
	cloud.Chaos(1, failingShare)
	return cloud.HTTPClient().Transport
}

// outages are 500, 503, a dropped connection and a refused one, in equal parts.
func outages(cloud *sim.Cloud) http.RoundTripper {
	var mu sync.Mutex
	dice, left := rand.New(rand.NewPCG(1, 0)), 1.0
	// Each fault sees only the requests that those before it have spared.
	next := func() func(sim.Request) bool {
		chance := failingShare / 4 / left
		left -= failingShare / 4
		return func(sim.Request) bool {
			mu.Lock()
			defer mu.Unlock()
			return dice.Float64() < chance
		}
	}
	refused := next()
	cloud.Inject(sim.Reply(http.StatusInternalServerError, next(), sim.Always))
	cloud.Inject(sim.Reply(http.StatusServiceUnavailable, next(), sim.Always))
	cloud.Inject(sim.Fault{Match: next(), Times: sim.Always, Effect: sim.Drop})
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		if refused(sim.Request{}) {
			return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
		}
		return cloud.HTTPClient().Transport.RoundTrip(r)
	})
}

// ambiguous matches a write that failed in a way that does not prove it unapplied.
func ambiguous(r sim.Request) bool {
	return r.Write && r.Effect != "" && r.Status != http.StatusTooManyRequests
}

type tally struct{ calls, failed int }

func (c *tally) add(t *testing.T, what string, err error) {
	if c.calls++; err != nil {
		if c.failed++; c.failed <= 3 {
			t.Logf("%s: %v", what, err)
		}
	}
}

// assertFew allows 0.1%, and what chance adds to that in a short run.
func (c tally) assertFew(t *testing.T, what string) {
	assert.LessOrEqual(t, c.failed, max(2, c.calls/1000), "failures among %d %s", c.calls, what)
}

func TestAFifthOfRequestsFail(t *testing.T) {
	for _, mode := range []struct {
		name   string
		faults func(*sim.Cloud) http.RoundTripper
	}{{"chaos", chaos}, {"outages", outages}} {
		t.Run(mode.name, func(t *testing.T) {
			onEveryKind(t, func(t *testing.T, face sim.Face) {
				synctest.Test(t, func(t *testing.T) { testFailing(t, face, mode.faults) })
			})
		})
	}
}

func testFailing(t *testing.T, face sim.Face, faults func(*sim.Cloud) http.RoundTripper) {
	const size = 3
	cloud := face.Open(groupsOf(1, size)...)
	defer cloud.Drain()
	cloud.SetLatency(roundTrip)
	client := connect(t, face.Config(cloud, sim.URL), through(faults(cloud)))

	var reads, plain, doubtful tally
	var lost, miscounted int
	for range quickOr(60, 4000) {
		reads.add(t, "read", client.Refresh(t.Context()))

		cloud.ClearLog()
		before, change, named := cloud.Truth(workers).Live(), 1, ""
		var err error
		if len(before) > size {
			change, named = -1, before[0].ID
			_, err = client.DeleteNodes(t.Context(), workers, refsTo(face, before[0]))
		} else {
			err = grow(t, client, 1)
		}
		if len(cloud.Requests(ambiguous)) == 0 {
			plain.add(t, "provably unapplied write", err)
		} else {
			doubtful.add(t, "write with a lost reply", err)
		}

		time.Sleep(rest)
		allowed := []int{change}
		if errors.Is(err, nodegroup.ErrOutcomeUnknown) {
			allowed = []int{0, change}
		} else if err != nil {
			allowed = []int{0}
		}
		if moved := len(cloud.Truth(workers).Live()) - len(before); !slices.Contains(allowed, moved) {
			miscounted++
			t.Errorf("a change of %d that ended with %v moved the size by %d", change, err, moved)
		}
		lost += len(slices.DeleteFunc(cloud.Casualties(), func(m sim.Machine) bool { return m.ID == named }))
	}
	t.Logf("failed: %d of %d reads, %d of %d provably unapplied writes, %d of %d writes with a lost reply; %d nodes lost, %d miscounted",
		reads.failed, reads.calls, plain.failed, plain.calls, doubtful.failed, doubtful.calls, lost, miscounted)
	reads.assertFew(t, "reads")
	plain.assertFew(t, "provably unapplied writes")
	assert.Zero(t, lost, "nodes lost")
}
