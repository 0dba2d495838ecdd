package crosscloud

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// stalling holds up the replies to reads after the cloud has served them, so that they arrive old.
type stalling struct {
	http.RoundTripper
	stall func()
}

func (s stalling) RoundTrip(r *http.Request) (*http.Response, error) {
	reply, err := s.RoundTripper.RoundTrip(r)
	if r.Method == http.MethodGet {
		s.stall()
	}
	return reply, err
}

func TestAnOldSizeIsNeverWritten(t *testing.T) {
	var each []sim.Face
	for _, face := range slices.DeleteFunc(faces.All(), func(f sim.Face) bool { return f.Behavior.Groupless }) {
		each = append(each, face.Vary("quick boots", func(b *sim.Behavior) { b.ServerTime, b.BootTime, b.OperationTime = time.Second, 2*time.Second, 0 }))
	}
	const stall = 11 * time.Second
	for _, size := range []int{3, 101} {
		for _, stalls := range []int{1, 2, 3, 4} {
			t.Run(fmt.Sprintf("%d nodes, %d stalls in a row", size, stalls), func(t *testing.T) {
				onEach(t, each, size, func(w *world) {
					var until time.Time
					client := w.connect(nodegroup.WithHTTPClient(&http.Client{Transport: stalling{w.cloud.HTTPClient().Transport, func() {
						if time.Now().Before(until) {
							time.Sleep(stall)
						}
					}}}))
					w.nodes(client)
					until = time.Now().Add(time.Duration(stalls) * stall)
					var other sync.WaitGroup
					other.Go(func() {
						time.Sleep(time.Until(until) - stall + time.Second)
						_, err := w.cloud.SetTarget(work, w.cloud.Truth(work).Target+5)
						assert.NoError(w, err)
					})
					_, err := client.Resize(w.Context(), work, nodegroup.By(1))
					require.NoError(w, err)
					other.Wait()
					time.Sleep(5 * time.Minute)
					assert.Empty(w, w.cloud.Casualties())
					assert.Equal(w, size+6, w.cloud.Truth(work).Target)
				})
			})
		}
	}
}

func TestACloudThatIsAlwaysSlowCanBeResized(t *testing.T) {
	onEach(t, faces.All(), 3, func(w *world) {
		w.cloud.SetLatency(3 * time.Second)
		_, err := w.connect().Resize(w.Context(), work, nodegroup.By(1))
		require.NoError(w, err)
		time.Sleep(5 * time.Minute)
		assert.Len(w, w.cloud.Truth(work).Live(), 4)
	})
}
