//go:build unix

package proof

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"
)

var everyShape = []shape{oneGroup, tinyGroups, unfilled, failed}

func errorOf[T any](_ T, err error) error { return err }

func listedClient(b *testing.B, entry string, rt http.RoundTripper) *nodegroup.Client {
	client := connect(b, entry, through(rt), unlimited(b))
	require.NoError(b, client.Refresh(b.Context()))
	return client
}

func BenchmarkReads(b *testing.B) {
	onEveryFleet(b, everyShape, func(b *testing.B, f fleet) {
		ctx, cloud := b.Context(), f.open(b)
		entry, tape := f.face.Config(cloud, sim.URL), newTape(cloud.Face())
		client := listedClient(b, entry, tape)
		require.NoError(b, client.Refresh(ctx))

		b.Run("FirstList", func(b *testing.B) {
			afresh(b, func() func() error {
				client := connect(b, entry, through(tape.replay()), unlimited(b))
				return func() error { return client.Refresh(ctx) }
			})
			held := retained(func() *nodegroup.Client { return listedClient(b, entry, tape.replay()) })
			b.ReportMetric(float64(held)/float64(f.nodes), "held-B/node")
		})
		b.Run("Refresh", func(b *testing.B) {
			client := listedClient(b, entry, tape.replay())
			afresh(b, func() func() error { return func() error { return client.Refresh(ctx) } })
		})
		require.NoError(b, client.Refresh(ctx))
		b.Run("Locate", func(b *testing.B) {
			// Lookups go round all the machines, so that no cache line stays warm.
			var refs []nodegroup.NodeRef
			for _, group := range cloud.Groups() {
				refs = append(refs, refsTo(f.face, slices.DeleteFunc(group.Machines, func(m sim.Machine) bool { return !m.Ran })...)...)
			}
			i := 0
			repeat(b, func() error {
				i++
				return errorOf(client.Locate(ctx, refs[i%len(refs)]))
			})
		})
		b.Run("Groups", func(b *testing.B) { repeat(b, func() error { return errorOf(client.Groups(ctx)) }) })
		b.Run("Group", func(b *testing.B) { repeat(b, func() error { return errorOf(client.Group(ctx, workers)) }) })
		b.Run("Nodes", func(b *testing.B) { repeat(b, func() error { return errorOf(client.Nodes(ctx, workers)) }) })
		b.Run("Template", func(b *testing.B) { repeat(b, func() error { return errorOf(client.Template(ctx, workers)) }) })
		if !errors.Is(errorOf(client.Price(ctx, workers)), errors.ErrUnsupported) {
			b.Run("Price", func(b *testing.B) { repeat(b, func() error { return errorOf(client.Price(ctx, workers)) }) })
		}
	})
}

// replayed records a write once, and measures it against the tape.
func replayed(b *testing.B, f fleet, prepare func(*nodegroup.Client) func() error) {
	cloud := f.open(b)
	entry, tape := f.face.Config(cloud, sim.URL), newTape(cloud.Face())
	start := func(rt http.RoundTripper) func() error { return prepare(listedClient(b, entry, rt)) }
	require.NoError(b, start(tape)())
	afresh(b, func() func() error { return start(tape.replay()) })
}

// deleting names the oldest nodes of workers.
func deleting(b *testing.B, count int) func(*nodegroup.Client) func() error {
	return func(client *nodegroup.Client) func() error {
		nodes, err := client.Nodes(b.Context(), workers)
		require.NoError(b, err)
		refs := make([]nodegroup.NodeRef, count)
		for i := range refs {
			refs[i] = nodes[i].Ref()
		}
		return func() error { return remove(b, client, refs) }
	}
}

func BenchmarkWrites(b *testing.B) {
	onEveryFleet(b, everyShape, func(b *testing.B, f fleet) {
		b.Run("Grow", func(b *testing.B) {
			replayed(b, f, func(client *nodegroup.Client) func() error {
				return func() error { return grow(b, client, 1) }
			})
		})
		b.Run("DeleteOne", func(b *testing.B) { replayed(b, f, deleting(b, 1)) })
		if f.shape == oneGroup {
			b.Run("DeleteAFifth", func(b *testing.B) { replayed(b, f, deleting(b, f.nodes/5)) })
		}
	})
}

// Giving up slots waits for a real cloud's lag, and costs its driver one small request.
// So the client's own part is measured on the in-memory cloud.
func BenchmarkSlots(b *testing.B) {
	for _, slots := range []int{10, 500, 5000} {
		measure := func(name string, call func(*fake.Cloud, *nodegroup.Client) func() error) {
			b.Run(fmt.Sprint(slots, "/", name), func(b *testing.B) {
				afresh(b, func() func() error {
					cloud := fake.New(fake.Config{Groups: []fake.Group{{Name: workers, MaxSize: slots}}, Shortage: fake.FailedSlots})
					cloud.SetStock(workers, 0)
					client, err := cloud.Client()
					require.NoError(b, err)
					require.NoError(b, grow(b, client, slots))
					return call(cloud, client)
				})
			})
		}
		measure("GiveUp", func(_ *fake.Cloud, client *nodegroup.Client) func() error {
			return func() error { return grow(b, client, -slots) }
		})
		measure("DeleteNewerHalf", func(_ *fake.Cloud, client *nodegroup.Client) func() error {
			nodes, err := client.Nodes(b.Context(), workers)
			require.NoError(b, err)
			var refs []nodegroup.NodeRef
			for _, node := range nodes[slots/2:] {
				refs = append(refs, node.Ref())
			}
			return func() error { return remove(b, client, refs) }
		})
		measure("Fill", func(cloud *fake.Cloud, client *nodegroup.Client) func() error {
			require.NoError(b, client.Refresh(b.Context()))
			cloud.SetStock(workers, -1)
			return func() error { return client.Refresh(b.Context()) }
		})
	}
}
