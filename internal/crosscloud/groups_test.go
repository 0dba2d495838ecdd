package crosscloud

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/datacrunchsim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/exoscalesim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/huaweicloudsim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// lastKey is a journal that notes the key of its last save.
type lastKey struct {
	nodegroup.MemoryJournal
	key string
}

func (j *lastKey) Save(ctx context.Context, key string, data []byte, version string) (string, error) {
	j.key = key
	return j.MemoryJournal.Save(ctx, key, data, version)
}

// keyOf grows a group, and returns the key of its entry in the journal.
func (w *world) keyOf(entry, group string) string {
	w.Helper()
	var journal lastKey
	_, err := w.connectTo(entry, nodegroup.WithJournal(&journal)).Resize(w.Context(), group, nodegroup.By(1))
	require.NoError(w, err)
	time.Sleep(10 * time.Minute)
	require.NotEmpty(w, journal.key)
	return journal.key
}

func TestEachGroupHasOneKeyOfItsOwn(t *testing.T) {
	onEach(t, faces.All(), 1, func(w *world) {
		w.cloud.AddGroup(sim.GroupSpec{Name: "second", Size: 1, Max: 5})
		key := w.keyOf(w.entry(), work)
		assert.NotEqual(w, key, w.keyOf(w.entry(), "second"))

		w.cloud.Rotate()
		assert.Equal(w, key, w.keyOf(w.face.Config(w.cloud, "http://localhost:2"), work), "with another address and credential")

		namesake := &world{w.T, w.face, w.face.Open(sim.GroupSpec{Name: work, Size: 1, Max: 5})}
		entry := namesake.entry()
		if w.face.Behavior.Groupless {
			entry = strings.Replace(entry, "clusterName: "+datacrunchsim.ClusterName, "clusterName: another", 1)
		}
		assert.NotEqual(w, key, namesake.keyOf(entry, work), "in another cluster")
	})
}

func TestOneGroupThatCannotBeReadStopsNoOther(t *testing.T) {
	// These are the clouds on which a list makes a request for each group.
	each := []sim.Face{huaweicloudsim.AS, exoscalesim.Account{Allowed: exoscalesim.SKSKey}.Face("exoscale-sks/restricted key")}
	for name, c := range map[string]struct {
		fault sim.Fault
		want  error
	}{
		"403":      {sim.Fault{Effect: sim.Refuse, Status: http.StatusForbidden}, nodegroup.ErrDenied},
		"500":      {sim.Fault{Effect: sim.Refuse, Status: http.StatusInternalServerError}, nodegroup.ErrUnavailable},
		"no reply": {sim.Fault{Delay: 5 * time.Minute}, nodegroup.ErrUnavailable},
	} {
		t.Run(name, func(t *testing.T) {
			onEach(t, each, 3, func(w *world) {
				bad := w.cloud.AddGroup(sim.GroupSpec{Name: "bad", Size: 2, Max: 5})
				old := w.connect()
				w.nodes(old)
				c.fault.Times, c.fault.Match = sim.Always, func(r sim.Request) bool { return strings.Contains(r.Path, bad) }
				w.cloud.Inject(c.fault)

				for _, client := range []*nodegroup.Client{old, w.connect()} {
					began := time.Now()
					require.NoError(w, client.Refresh(w.Context()))
					assert.LessOrEqual(w, time.Since(began), 15*time.Second)
					groups, err := client.Groups(w.Context())
					require.NoError(w, err)
					at := slices.IndexFunc(groups, func(g nodegroup.Group) bool { return g.ID == bad })
					require.GreaterOrEqual(w, at, 0)
					assert.Equal(w, "bad", groups[at].Name)
					assert.ErrorIs(w, groups[at].Err, c.want)

					_, err = client.Resize(w.Context(), work, nodegroup.By(1))
					require.NoError(w, err)
					_, err = client.Resize(w.Context(), "bad", nodegroup.To(0))
					require.Error(w, err)
					time.Sleep(5 * time.Minute)
				}
				node, err := old.Locate(w.Context(), w.ref(w.cloud.Truth("bad").Machines[0]))
				require.NoError(w, err)
				assert.Equal(w, bad, node.Group)
				assert.Equal(w, []int{5, 2}, []int{w.cloud.Truth(work).Target, w.cloud.Truth("bad").Target})
				assert.Empty(w, w.cloud.Casualties())

				w.cloud.Heal()
				_, err = old.Resize(w.Context(), "bad", nodegroup.By(1))
				require.NoError(w, err)
				time.Sleep(time.Minute)
				assert.Equal(w, 3, w.cloud.Truth("bad").Target)
			})
		})
	}
}
