package huaweicloud

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	asmodel "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/as/v1/model"
	ccemodel "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/cce/v3/model"
	ecsmodel "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/ecs/v2/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/huaweicloudsim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

func asRefusal(code string) string { return fmt.Sprintf(`{"error":{"code":%q,"message":"No."}}`, code) }

func TestKindsOfErrors(t *testing.T) {
	for _, test := range []struct {
		status  int
		body    string
		kind    error
		verdict transport.Verdict
	}{
		{400, asRefusal("AS.2033"), nodegroup.ErrBusy, transport.Final},
		{400, asRefusal("AS.0003"), nodegroup.ErrBusy, transport.Final},
		{400, asRefusal("AS.0031"), nodegroup.ErrDenied, transport.Final},
		{400, asRefusal("AS.2036"), nodegroup.ErrOutOfBounds, transport.Final},
		{400, asRefusal("AS.2038"), nodegroup.ErrNoCapacity, transport.Final},
		{400, `{"error":{"code":"AS.7115","message":"Insufficient cpu quota."}}`, nodegroup.ErrQuota, transport.Final},
		{404, asRefusal("AS.0007"), nodegroup.ErrUnavailable, transport.ByStatus},
		{404, `<html>nginx</html>`, nodegroup.ErrUnavailable, transport.ByStatus},
		{404, `{"error_code":"APIGW.0101"}`, errors.ErrUnsupported, transport.Final},
		{404, `{"error_code":"CCE_CM.0003"}`, nodegroup.ErrNotFound, transport.Final},
		{403, `{"errorCode":"CCE.01403003"}`, nodegroup.ErrBusy, transport.Final},
		{403, `{"errorCode":"CCE.01403001"}`, nodegroup.ErrDenied, transport.ByStatus},
		{429, `{"errorCode":"CCE.01429002"}`, nodegroup.ErrBusy, transport.Final},
		{429, `{"errorCode":"CCE.02429001","errorMessage":"API quota"}`, nodegroup.ErrThrottled, transport.ByStatus},
		{400, `{"errorCode":"CCE.01400001","error_code":"CCE_CM.0021"}`, nodegroup.ErrNoCapacity, transport.Final},
		{502, `<html>bad gateway</html>`, nodegroup.ErrUnavailable, transport.ByStatus},
	} {
		verdict, err := decodeError(transport.Reply{Status: test.status, Body: []byte(test.body)})
		require.ErrorIs(t, err, test.kind, test.body)
		assert.Equal(t, test.verdict, verdict, test.body)
	}
}

func TestNothingToChangeIsSuccess(t *testing.T) {
	simulateBoth(t, quirks{}, sized(2), func(w *world) {
		w.cloud.Inject(sim.Fault{Match: sim.Writes, Before: func() {
			_, err := w.cloud.SetTarget(work, 3)
			assert.NoError(w, err)
		}})
		require.NoError(w, w.resize(1))
		require.Len(w, w.writes(), 1)
		assert.Equal(w, http.StatusBadRequest, w.writes()[0].Status)
		w.endsWith(3, 0)
	})
}

func TestBusyIsWaitedFor(t *testing.T) {
	simulate(t, huaweicloudsim.AS, sized(3), func(w *world) {
		busy := sim.Fault{Match: sim.Writes, Times: 12, Effect: sim.Refuse, Status: http.StatusBadRequest, Body: asRefusal("AS.2033")}
		w.cloud.Inject(busy)
		require.NoError(w, w.delete(w.nodes()[0]))
		w.cloud.Inject(busy)
		require.NoError(w, w.resize(2))
		w.endsWith(4, 1)
	})
}

func TestAFailedBatchIsReadBack(t *testing.T) {
	simulate(t, huaweicloudsim.AS, sized(4), func(w *world) {
		nodes := w.nodes()
		w.cloud.Inject(sim.Fault{Match: sim.Writes, Effect: sim.Refuse, Status: http.StatusBadRequest, Body: asRefusal("AS.4030"), Before: func() {
			_, err := w.cloud.Remove(work, nodes[0].ID)
			assert.NoError(w, err)
		}})
		require.NoError(w, w.delete(nodes[:2]...))
		require.Len(w, w.writes(), 2)
		assert.NotContains(w, w.writes()[1].Body, nodes[0].ID)
		w.endsWith(2, 2)
	})
}

func TestARemovalIsReadBackAfterAServerErrorThatNamesAQuota(t *testing.T) {
	simulateBoth(t, quirks{}, sized(3), func(w *world) {
		w.cloud.Inject(sim.Fault{Match: sim.Writes, Effect: sim.FailAfter, Status: http.StatusInternalServerError, Body: `{"error_msg":"Insufficient quota."}`})
		require.NoError(w, w.delete(w.nodes()[0]))
		assert.Len(w, w.writes(), 1)
		w.endsWith(2, 1)
	})
}

func TestACountThatCannotBeReadAllowsNoLowerSize(t *testing.T) {
	for _, face := range []sim.Face{groupWith("status/currentNode", "three").CCE(), groupWith("current_instance_number", "three").AS()} {
		simulate(t, face, sized(3), func(w *world) {
			w.answer("/nodes", `{"kind":"List","items":null}`)
			w.answer("/list", `{"total_number":0,"scaling_group_instances":[]}`)
			err := w.resize(-1)
			w.endsWith(3, 0)
			require.ErrorIs(w, err, nodegroup.ErrUnavailable)
		})
	}
}

func TestASmallBatchThatIsRefusedIsNotSentAgain(t *testing.T) {
	simulate(t, huaweicloudsim.AS, sized(4), func(w *world) {
		w.cloud.Inject(sim.Fault{Match: sim.Writes, Effect: sim.Refuse, Status: http.StatusBadRequest, Body: asRefusal("AS.4026")})
		require.ErrorIs(w, w.delete(w.nodes()[:2]...), nodegroup.ErrInvalid)
		assert.Len(w, w.writes(), 1)
	})
}

func TestAWebPageIsNotAnAcceptedWrite(t *testing.T) {
	simulateBoth(t, quirks{}, sized(2), func(w *world) {
		w.cloud.Inject(sim.Fault{Match: sim.Writes, Effect: sim.Refuse, Status: http.StatusOK, Body: "<html>Sign in</html>"})
		require.NoError(w, w.delete(w.nodes()[0]))
		w.endsWith(1, 1)
	})
}

func TestTemporaryKeys(t *testing.T) {
	const token = "gQpjbi1ub3J0aC00+token/=="
	simulateBoth(t, quirks{SecurityToken: token}, sized(1), func(w *world) {
		require.ErrorIs(w, w.resize(1), nodegroup.ErrDenied)

		w.connect(func(c *Config) { c.SecurityToken = nodegroup.SecretValue(token + "\n") })
		require.NoError(w, w.resize(1))

		w.cloud.Rotate()
		err := w.client.Refresh(w.ctx)
		require.ErrorContains(w, err, "x-security-token:")
		assert.NotContains(w, err.Error(), token)
	})
}

func TestEachAttemptIsSignedAfresh(t *testing.T) {
	simulateBoth(t, quirks{}, sized(1), func(w *world) {
		w.connect(func(*Config) {}, nodegroup.WithRetry(transport.Policy{MaxWait: time.Hour, CallTimeout: time.Hour}))
		w.cloud.Inject(sim.Fault{Effect: sim.Refuse, Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"1000.5"}}})
		require.NoError(w, w.client.Refresh(w.ctx))
		assert.Empty(w, w.cloud.Requests(func(r sim.Request) bool { return r.Status == http.StatusUnauthorized }))
	})
}

func TestACallEndsWithItsContext(t *testing.T) {
	simulateBoth(t, quirks{}, sized(1), func(w *world) {
		w.cloud.SetLatency(time.Minute)
		ctx, cancel := context.WithTimeout(w.ctx, time.Second)
		defer cancel()
		began := time.Now()
		require.ErrorIs(w, w.client.Refresh(ctx), context.DeadlineExceeded)
		assert.Equal(w, time.Second, time.Since(began))
	})
}

func TestProviderIDs(t *testing.T) {
	simulateBoth(t, quirks{}, sized(2), func(w *world) {
		machine := w.cloud.Truth(work).Machines[1]
		spellings := []string{huaweicloudsim.ProviderID(machine), "huaweicloud://" + machine.ID, "huaweicloud:///" + machine.ID}
		if w.face.Name == huaweicloudsim.CCE.Name {
			spellings = append(spellings, "huaweicloud://"+machine.ServerID)
		}
		for _, spelling := range spellings {
			node, err := w.client.Locate(w.ctx, nodegroup.NodeRef{ProviderID: spelling})
			require.NoError(w, err, spelling)
			assert.Equal(w, machine.ID, node.ProviderID)
		}
		for _, foreign := range []string{"", "huaweicloud://", "exoscale://" + machine.ID, "aws:///zone/" + machine.ID} {
			assert.Empty(w, keys(nodegroup.NodeRef{ProviderID: foreign}), foreign)
		}
	})
}

func TestAListThatIsNoArrayIsAnError(t *testing.T) {
	refused := func(face sim.Face, path string, bodies ...string) {
		for _, body := range append(bodies, ``, `null`, `[]`, `{}`, `{"items":[`) {
			simulate(t, face, sized(1), func(w *world) {
				w.answer(path, body)
				require.ErrorContains(w, w.client.Refresh(w.ctx), incomplete, "%.50s", body)
			})
		}
	}
	refused(huaweicloudsim.CCE, "/nodes", `{"kind":"List"}`, `{"kind":"List","items":{}}`, `{"kind":"List","items":"none"}`, `{"items":[]}`)
	refused(huaweicloudsim.AS, "/list", `{"scaling_group_instances":[]}`, `{"total_number":"many","scaling_group_instances":[]}`, `{"total_number":0}`)
}

func TestAListFarLongerThanAPageIsAnError(t *testing.T) {
	simulate(t, huaweicloudsim.CCE, sized(1), func(w *world) {
		w.answer("/nodes", `{"kind":"List","items":[`+strings.Repeat(`5,`, format.LongestList)+`5]}`)
		require.ErrorIs(w, w.client.Refresh(w.ctx), nodegroup.ErrUnavailable)
	})
}

func TestFlavorsArePaged(t *testing.T) {
	simulate(t, huaweicloudsim.CCE, sized(0), func(w *world) {
		w.group()
		full := `{"flavors":[` + strings.Repeat(`{"id":"filler"},`, flavorPageSize-1) + `{"id":"c7.large.8"}]}`
		w.cloud.Inject(sim.Fault{Effect: sim.Refuse, Status: http.StatusOK, Body: full})
		assert.EqualValues(w, 4000, w.template().Capacity.MilliCPU)
		assert.Len(w, w.cloud.Requests(func(r sim.Request) bool { return strings.Contains(r.Query, "marker=c7.large.8") }), 1)
	})
}

// FuzzReplies checks that no reply makes the drivers panic or report a negative resource.
func FuzzReplies(f *testing.F) {
	f.Add(`{"metadata":{"uid":"u"},"spec":{"initialNodeCount":"2","nodeTemplate":{"flavor":"f","dataVolumes":[{"size":2147483647}],"extendParam":{"maxPods":-3}}}}`)
	f.Add(`{"id":"f","vcpus":"4","ram":8192,"os_extra_specs":{"pci_passthrough:alias":"nvidia-t4:x","info:gpus":"[{\"count\":1}]"}}`)
	f.Add(`{"error":{"code":"AS.2028"},"instance_id":null,"life_cycle_state":"PENDING"}`)
	f.Fuzz(func(t *testing.T, body string) {
		_, err := decodeError(transport.Reply{Status: http.StatusBadRequest, Body: []byte(body)})
		require.Error(t, err)
		listed := instance{ScalingGroupInstance: decoded[asmodel.ScalingGroupInstance](body)}
		require.NotEmpty(t, machinesOf("g", []instance{listed})[0].ID)
		machineOfNode(decoded[ccemodel.Node](body))
		p := poolOf(decoded[ccemodel.NodePoolResp](body))
		require.GreaterOrEqual(t, p.reading(nil, false).MinSize, 0)
		for _, f := range []ecsmodel.Flavor{decoded[ecsmodel.Flavor](body), {}} {
			got := p.template("region", flavorOf(f), network{})
			require.GreaterOrEqual(t, min(got.Capacity.MilliCPU, got.Capacity.Memory, got.Capacity.Disk, got.Capacity.Pods, got.Capacity.GPUs, got.Reserved.Memory), int64(0))
		}
	})
}

func TestMachinesThatAreCountedButNotListedAreNotGivenUp(t *testing.T) {
	simulateBoth(t, quirks{}, sized(3), func(w *world) {
		w.answer("/nodes", `{"kind":"List","items":null}`)
		w.answer("/list", `{"total_number":0,"scaling_group_instances":[]}`)
		err := w.resize(-1)
		w.endsWith(3, 0)
		require.ErrorContains(w, err, "more than it lists")
	})
}
