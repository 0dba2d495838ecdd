package proof

import (
	"flag"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/config"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

var thorough = flag.Bool("thorough", false, "run long enough, and on enough variants, for the published figures")

const (
	workers   = "workers"
	roundTrip = 100 * time.Millisecond
	// rest outlasts every boot, deletion and lag.
	rest = 10 * time.Minute
)

func TestMain(m *testing.M) {
	// There are about a thousand benchmarks. The command line overrides this.
	if err := flag.Set("test.benchtime", "20ms"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func quickOr[T any](quick, long T) T {
	if *thorough {
		return long
	}
	return quick
}

func onEveryKind(t *testing.T, test func(*testing.T, sim.Face)) {
	for _, face := range faces.All() {
		t.Run(face.Name, func(t *testing.T) { test(t, face) })
	}
}

// connect returns a client for an entry from [sim.Face.Config].
func connect(tb testing.TB, entry string, opts ...nodegroup.Option) *nodegroup.Client {
	tb.Helper()
	clouds, err := config.Parse([]byte(faces.ConfigFile(entry)))
	require.NoError(tb, err)
	client, err := clouds[0].Connect(opts...)
	require.NoError(tb, err)
	return client
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func through(rt http.RoundTripper) nodegroup.Option {
	return nodegroup.WithHTTPClient(&http.Client{Transport: rt})
}

// overWire reaches the cloud with its latency and faults.
func overWire(cloud *sim.Cloud) nodegroup.Option { return nodegroup.WithHTTPClient(cloud.HTTPClient()) }

// atOnce reaches a handler with no latency, fault or log.
func atOnce(handler http.Handler) roundTripper {
	return func(r *http.Request) (*http.Response, error) {
		served, reply := r.Clone(r.Context()), httptest.NewRecorder()
		if served.Body == nil {
			served.Body = http.NoBody
		}
		handler.ServeHTTP(reply, served)
		return reply.Result(), nil
	}
}

func limitedTo(tb testing.TB, perSecond float64) nodegroup.Option {
	limiter, err := transport.NewLimiter(transport.Limits{Rate: perSecond})
	require.NoError(tb, err)
	return nodegroup.WithLimiter(limiter)
}

func unlimited(tb testing.TB) nodegroup.Option { return limitedTo(tb, math.Inf(1)) }

// groupsOf returns count groups of one size. The first is workers.
func groupsOf(count, size int) []sim.GroupSpec {
	groups := make([]sim.GroupSpec, count)
	for i := range groups {
		groups[i] = sim.GroupSpec{Name: fmt.Sprint("pool", i), Size: size, Max: 9000}
	}
	groups[0].Name = workers
	return groups
}

// refsTo names machines as their Kubernetes Nodes would.
func refsTo(face sim.Face, machines ...sim.Machine) []nodegroup.NodeRef {
	refs := make([]nodegroup.NodeRef, len(machines))
	for i, m := range machines {
		refs[i] = nodegroup.NodeRef{ProviderID: faces.ProviderID(face, m)}
	}
	return refs
}

func grow(tb testing.TB, client nodegroup.NodeGroupClient, by int) error {
	_, err := client.Resize(tb.Context(), workers, nodegroup.By(by))
	return err
}

func remove(tb testing.TB, client nodegroup.NodeGroupClient, refs []nodegroup.NodeRef) error {
	deletions, err := client.DeleteNodes(tb.Context(), workers, refs)
	if err == nil && deletions[0].Outcome == nodegroup.OutcomeGone && deletions[0].Node.ID == "" {
		return fmt.Errorf("%s was never found", refs[0])
	}
	return err
}
