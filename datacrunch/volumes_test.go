package datacrunch

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/datacrunchsim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

var withData = Group{Volumes: []Volume{{SizeGB: 60}}}

func (w *world) volumeIDs() (ids []string) {
	for _, v := range w.account.Volumes() {
		ids = append(ids, v.ID)
	}
	return ids
}

func TestVolumesThatAUserHasKeptStay(t *testing.T) {
	// Each returns what it keeps of the instance's data volume and OS volume.
	for name, keep := range map[string]func(w *world, instance string, volumes []string) []string{
		"hibernated": func(w *world, instance string, volumes []string) []string {
			w.account.Hibernate(instance)
			return volumes
		},
		"deleted in the console": func(w *world, instance string, volumes []string) []string {
			w.cloud.Evict(instance)
			return volumes
		},
		"detached": func(w *world, _ string, volumes []string) []string {
			w.account.Detach(volumes[0])
			return volumes[:1]
		},
		"put in the trash": func(w *world, _ string, volumes []string) []string {
			w.account.Trash(volumes[0])
			return volumes[:1]
		},
	} {
		for _, face := range datacrunchsim.Variants() {
			for _, when := range []string{"before our delete", "while our delete is on its way"} {
				t.Run(name+"/"+when+"/"+face.Name, func(t *testing.T) {
					inWorld(t, face, withData, func(w *world) {
						node := w.boot(1)[0]
						volumes := w.volumeIDs()
						// The other machine's delete gives the clean-up work to do.
						nodes := w.boot(1)
						var kept []string
						act := func() { kept = keep(w, node.ID, volumes) }
						if when == "before our delete" {
							act()
							w.run()
						} else {
							w.cloud.Inject(sim.Fault{Match: deletes, Before: act})
						}
						w.delete(node)
						w.delete(nodes...)
						w.run()
						assert.Empty(w, w.machines())
						assert.Equal(w, kept, w.volumeIDs())
						assert.Empty(w, w.account.Leaks())
						assert.Len(w, leftoversOf(w.cloud).Volumes, len(kept))
					})
				})
			}
		}
	}
}

func TestVolumesOfAMachineThatRanUnseenStay(t *testing.T) {
	inWorld(t, datacrunchsim.Face, withData, func(w *world) {
		w.grow(1)
		w.settle()
		volumes := w.volumeIDs()
		w.account.Hibernate(w.machines()[0].ID)
		w.run()
		assert.Equal(w, volumes, w.volumeIDs())
	})
}

func TestVolumesOfAMachineThatCameAfterALostReplyStay(t *testing.T) {
	inWorld(t, datacrunchsim.Face, withData, func(w *world) {
		w.cloud.Inject(sim.Fault{Match: creates, Effect: sim.LoseReply})
		w.grow(1)
		w.settle()
		volumes := w.volumeIDs()
		w.account.Hibernate(w.machines()[0].ID)
		w.run()
		assert.Equal(w, volumes, w.volumeIDs())
	})
}

func TestVolumesThatTheCloudKeepsAgainstOurOrdersGo(t *testing.T) {
	t.Run("after a delete", func(t *testing.T) {
		inWorld(t, variant("volumes left behind"), withData, func(w *world) {
			w.delete(w.boot(2)...)
			w.settle()
			require.Len(w, w.account.Volumes(), 4)
			w.run()
			assert.Empty(w, w.account.Volumes())
		})
	})
	t.Run("after a delete that could not name them", func(t *testing.T) {
		inWorld(t, variant("stock fails late"), withData, func(w *world) {
			nodes := w.boot(1)
			w.cloud.Inject(answer(deletes, http.StatusNotFound, `{"code":"not_found","message":"Volume ID doesn't exist"}`))
			w.delete(nodes...)
			w.settle()
			require.Len(w, w.account.Volumes(), 2)
			w.run()
			assert.Empty(w, w.account.Volumes())
		})
	})
	t.Run("before a refused create returns", func(t *testing.T) {
		inWorld(t, variant("volumes left behind"), withData, func(w *world) {
			w.cloud.SetStock(gpu, 1, sim.ErrNoStock)
			_, err := w.resize(nodegroup.By(3))
			require.ErrorIs(w, err, nodegroup.ErrNoCapacity)
			assert.Len(w, w.account.Volumes(), 2)
		})
	})
}

func TestVolumesOfACreateThatGotNoReplyGoOnceItHasFailed(t *testing.T) {
	inWorld(t, variant("volumes left behind"), withData, func(w *world) {
		w.cloud.SetStock(gpu, 0, sim.ErrNoStock)
		w.cloud.Inject(sim.Fault{Match: creates, Effect: sim.LoseReply})
		_, err := w.client.Resize(w.within(3*time.Second), gpu, nodegroup.By(1))
		require.ErrorIs(w, err, nodegroup.ErrOutcomeUnknown)
		w.client.Run(w.within(time.Minute))
		require.Len(w, w.account.Volumes(), 2, "its machine may yet be listed")
		w.run()
		assert.Empty(w, w.account.Volumes())
	})
}
