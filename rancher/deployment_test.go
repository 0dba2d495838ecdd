package rancher

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/ranchersim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// roles holds what each lacks. The first releases documented one that reads no MachineSet.
var roles = map[string][]string{
	"the documented role": nil,
	"an older role":       {"get machinesets", "list machinedeployments"},
	"the provider's role": {"get machinesets", "list machinedeployments", "get machinedeployments", "delete machines", "patch clusters", "patch machines"},
}

// The lower quantity seems to have gone to the deleting Machine's place. But it has not reached
// the MachineSet, which fills that place, and later takes a marked Machine or else the oldest.
func TestOnlyTheNamedMachineGoesWhileTheMachineSetLagsBehind(t *testing.T) {
	holds := map[string]func(r *rig, held bool){
		"a stalled Rancher":    func(r *rig, held bool) { r.server.Stall(held) },
		"a stalled controller": func(r *rig, held bool) { r.server.StallDeployments(held) },
		"a pause":              func(r *rig, held bool) { r.server.PauseDeployment(work, held) },
	}
	for role, lacks := range roles {
		for name, hold := range holds {
			// The longer deletion outlasts the time in which a marked Machine may be deleted directly.
			for _, deletion := range []time.Duration{15 * time.Second, 2 * finishWithin} {
				t.Run(fmt.Sprint(role, ", ", name, ", ", deletion), func(t *testing.T) {
					face := ranchersim.Face.Vary("slow deletions", func(b *sim.Behavior) { b.DeleteTime = deletion })
					withRig(t, face, []sim.GroupSpec{{Name: work, Size: 5, Max: 9}}, func(r *rig) {
						r.server.Forbid(lacks...)
						r.cloud.Evict(r.machine("work-5").ID)
						r.cloud.Inject(sim.Fault{Match: machineWrites, Before: func() { hold(r, true) }})
						r.mustDelete("work-3")
						r.run(deletion + 5*time.Minute)
						assert.Empty(r, r.cloud.Requests(deletes))
						hold(r, false)
						time.Sleep(deletion)
						r.endsWith(4, "work-3")
					})
				})
			}
		}
	}
}

// https://github.com/kubernetes/autoscaler/issues/9345
func TestPausedPoolCannotChangeAndSaysWhy(t *testing.T) {
	for why, pause := range map[string]func(r *rig, paused bool){
		"paused: true": func(r *rig, paused bool) {
			r.server.EditPool(work, func(pool sim.Object) { pool["paused"] = paused })
		},
		"machineDeploymentAnnotations have cluster.x-k8s.io/paused": func(r *rig, paused bool) {
			r.server.EditPool(work, func(pool sim.Object) {
				annotations := pool["machineDeploymentAnnotations"].(sim.Object)
				if annotations[ranchersim.PausedKey] = ""; !paused {
					delete(annotations, ranchersim.PausedKey)
				}
			})
		},
		"demo-work has the annotation cluster.x-k8s.io/paused": func(r *rig, paused bool) { r.server.PauseDeployment(work, paused) },
	} {
		for _, role := range []string{"the documented role", "an older role"} {
			t.Run(why+", "+role, func(t *testing.T) {
				withPool(t, 3, func(r *rig) {
					saysWhy := func() {
						group := r.group(work)
						assert.Contains(r, group.CannotGrow, why)
						assert.Contains(r, group.CannotShrink, why)
						assert.Empty(r, r.group("other").CannotGrow)
					}
					r.server.Forbid(roles[role]...)
					r.nodes()
					pause(r, true)
					_, err := r.client.DeleteNodes(r.Context(), work, named("work-2"))
					require.ErrorIs(r, err, nodegroup.ErrBusy)
					require.ErrorContains(r, err, why)
					_, err = r.client.Resize(r.Context(), work, nodegroup.By(1))
					require.ErrorIs(r, err, nodegroup.ErrBusy)
					require.ErrorContains(r, err, why)
					assert.Empty(r, r.cloud.Requests(sim.Writes))
					saysWhy()
					if roles[role] == nil {
						r.restart()
						saysWhy()
					}

					pause(r, false)
					assert.Empty(r, r.group(work).CannotShrink)
					r.mustDelete("work-2")
					r.endsWith(2, "work-2")
				})
			})
		}
	}
}

func TestPoolThatRancherHasMadeNoMachineDeploymentForCanGrow(t *testing.T) {
	withPool(t, 0, func(r *rig) {
		r.answer(func(q sim.Request) bool { return strings.Contains(q.Path, "/machinedeployments/") }, http.StatusNotFound,
			`{"kind":"Status","reason":"NotFound","details":{"name":"demo-work"}}`)
		r.mustResize(nodegroup.By(1))
		r.endsWith(1)
	})
}

// The hashes are those of sha256sum.
func TestDeploymentName(t *testing.T) {
	a := &api{config: Config{ClusterName: strings.Repeat("c", 50)}}
	for pool, want := range map[string]string{
		"twelve-bytes":  "-twelve-bytes",
		"thirteenbytes": "-thirte-5df76",
		"gpu-a-large-x": "-gpu-a-9162b3",
	} {
		assert.Equal(t, a.config.ClusterName+want, a.deploymentName(pool))
	}
}
