package huaweicloud

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	asmodel "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/as/v1/model"
	ccemodel "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/cce/v3/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/huaweicloudsim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

const (
	stock = nodegroup.ReasonNoCapacity
	quota = nodegroup.ReasonQuota
	other = nodegroup.ReasonOther
)

// evidence is what Huawei's services say, by source. The manuals are Open Telekom Cloud's, in
// github.com/opentelekomcloud-docs. The SDK itself maps no code to a meaning.
var evidence = map[string][]struct {
	code, message string
	reason        nodegroup.Reason
}{
	"CCE's manual, api-ref/source/appendix/error_codes.rst": {
		{"CCE.01400008", "Insufficient server quota", quota},
		{"CCE.01400009", "Insufficient CPU quota.", quota},
		{"CCE.01400010", "Insufficient memory quota.", quota},
		{"CCE.01400011", "Insufficient security group quota.", quota},
		{"CCE.01400012", "Insufficient EIP quota.", quota},
		{"CCE.01400013", "Insufficient volume quota.", quota},
		{"CCE.01400014", "Excessive nodes in the cluster.", quota},
		{"CCE.01400019", "Insufficient resource tenant quota.", quota},
		{"CCE.01400020", "Insufficient VPC quota.", quota},
		{"CCE.01400021", "No available flavors for nodes.", stock},
		{"CCE.01400022", "No available node volumes for nodes.", stock},
		{"CCE.01400017", "No available container CIDR block found.", other},
	},
	"CCE's manual, what_should_i_do_if_a_node_pool_is_abnormal.rst": {
		{"", "QuotaInsufficient", quota},
		{"", "SoldOut", stock},
		{"", "The underlying resources are insufficient.", stock},
		{"", "ServerGroupNotExists", other},
	},
	"AS's manual, api-ref/source/appendix/error_codes.rst": {
		{"AS.2038", "The type [s7.xlarge.2] of ECS in the AZ you selected has been sold out.", stock},
		{"AS.2043", "There is not avalid volume in the AZ [eu-de-01] you selected.", stock},
		{"AS.7111", "Insufficient instance quota.", quota},
		{"AS.7112", "Insufficient volume quota.", quota},
		{"AS.7113", "Insufficient elastic ip quota.", quota},
		{"AS.7114", "Insufficient ram quota.", quota},
		{"AS.7115", "Insufficient cpu quota.", quota},
		{"AS.7019", "The number of private IP addresses in the subnet is insufficient.", other},
	},
	"ECS's manual, api-ref/source/appendix/error_codes.rst": {
		{"Ecs.0001", "Insufficient ECS quota. Contact customer service to increase quota.", quota},
		{"Ecs.0013", "The current EIP quota limit has been reached. Apply to increase the quota.", quota},
		{"Ecs.0021", "Insufficient EVS disk quota. Contact customer service to increase quota.", quota},
		{"Ecs.0022", "Insufficient ECS group quota. Contact customer service to increase quota.", quota},
		{"Ecs.0067", "Insufficient account balance.", quota},
		{"Ecs.0070", "Insufficient budget. Contact the enterprise administrator and request for a budget increase.", quota},
		{"Ecs.0044", "The disk of this type has been sold out.", stock},
		{"Ecs.0319", "Insufficient resources for this flavor. Try another flavor.", stock},
		{"Ecs.0302", "Failed to query the ECS quota of the tenant. Try again later or contact customer service.", other},
	},
	"huaweicloud-samples/karpenter-provider-huawei, pkg/providers/instance": {
		{"CCE_CM.0021", "[x1e.12u.96g|ap-southeast-3a] flavor is insufficient in specified az", stock},
		{"", "Insufficient capacity", stock},
		{"", "out of stock", stock},
		{"", "sell out", stock},
	},
	"users' programs that order ECS servers or CCE clusters": {
		{"Ecs.0018", "The selected flavor has been sold out. Try another flavor.", stock},
		{"CCE.01429004", "Insufficient account balance", quota},
	},
	"the SDK's descriptions of a pool's conditions and a flavor's states": {
		{"", "扩容依赖的配额不足", quota},
		{"", "扩容依赖的资源不足", stock},
		{"", "售罄", stock},
		{"", "sellout", stock},
	},
	"OpenStack Nova, on which ECS is built": {{"", "No valid host was found.", stock}},
}

// wordless are the shortages that only their codes tell.
const wordless = "CCE.01400014 Ecs.0070"

func TestShortagesByEvidence(t *testing.T) {
	covered := map[string]bool{}
	for source, replies := range evidence {
		for _, said := range replies {
			covered[said.code] = true
			name := fmt.Sprint(source, ": ", said.message)
			forms := [][2]string{{said.code, said.message}, {"CCE_CM.0004", said.code + ": " + said.message}}
			if said.code != "" {
				forms = append(forms, [2]string{said.code, "In other words."}, [2]string{"", "It failed with " + said.code + "."})
			}
			if said.code == "" || !strings.Contains(wordless, said.code) {
				forms = append(forms, [2]string{"", said.message})
			}
			for _, form := range forms {
				assertRefusal(t, said.reason, form[0], form[1], name)
				failed := &[]asmodel.ScalingInstance{{FailedReason: new("Failed.")}, {FailedReason: &form[1], FailedDetails: &form[0]}}
				assert.Equal(t, said.reason, lastFailure([]asmodel.ScalingActivityLogV2{{Type: new("DIFF"), InstanceFailedList: failed}}).Reason, name)
			}
		}
	}
	for code := range shortageCodes {
		assert.True(t, covered[code], "%s has no source", code)
	}
}

// assertRefusal tries each service's envelope with each status.
func assertRefusal(t *testing.T, reason nodegroup.Reason, code, message, name string) {
	t.Helper()
	for _, envelope := range []string{
		`{"error":{"code":%q,"message":%q}}`, `{"errorCode":%q,"errorMessage":%q}`, `{"error_code":%q,"error_msg":%q}`,
		`{"errorCode":"CCE.01400001","error_msg":"Request is invalid","error_code":%q,"message":%q}`,
	} {
		for _, status := range []int{400, 403, 409, 429, 500} {
			verdict, err := decodeError(transport.Reply{Status: status, Body: fmt.Appendf(nil, envelope, code, message)})
			if reason == other {
				require.ErrorIs(t, err, nodegroup.KindOfStatus(status), name)
				continue
			}
			require.ErrorIs(t, err, map[nodegroup.Reason]error{stock: nodegroup.ErrNoCapacity, quota: nodegroup.ErrQuota}[reason], name)
			assert.Equal(t, transport.Final, verdict, name)
		}
	}
}

func TestACodeWinsOverWords(t *testing.T) {
	for _, test := range []struct {
		status int
		body   string
		kind   error
	}{
		{400, `{"error":{"code":"AS.2038","message":"Insufficient quota."}}`, nodegroup.ErrNoCapacity},
		{400, `{"error":{"code":"AS.4030","message":"AS.7111 Insufficient instance quota."}}`, nodegroup.ErrOutcomeUnknown},
		{429, `{"error_code":"APIGW.0308","error_msg":"API quota exceeded"}`, nodegroup.ErrThrottled},
		{403, `{"error_msg":"Policy doesn't allow ecs:cloudServerQuotas:get to be performed."}`, nodegroup.ErrDenied},
		{400, `{"error_msg":"It failed with AS.4006."}`, nodegroup.ErrInvalid},
	} {
		_, err := decodeError(transport.Reply{Status: test.status, Body: []byte(test.body)})
		require.ErrorIs(t, err, test.kind, test.body)
	}
}

func TestAQuotaIsNotRetriedWhateverItsStatus(t *testing.T) {
	simulate(t, huaweicloudsim.CCE, sized(1), func(w *world) {
		w.cloud.Inject(sim.Fault{
			Match: sim.Writes, Times: sim.Always, Effect: sim.Refuse,
			Status: http.StatusTooManyRequests, Body: `{"errorCode":"CCE.01429004","errorMessage":"Insufficient account balance"}`,
		})
		require.ErrorIs(w, w.resize(1), nodegroup.ErrQuota)
		assert.Len(w, w.writes(), 1)
	})
}

func TestAFailureToMakeUpAShortfallFailsTheSlot(t *testing.T) {
	simulate(t, quirks{FailsAsDiff: true}.AS(), sized(2), func(w *world) {
		w.cloud.SetStock(work, 0, sim.ErrNoStock)
		w.cloud.Destroy(w.nodes()[0].ID)
		require.NoError(w, w.client.Refresh(w.ctx))
		_, err := nodegroup.Wait(w.ctx, w.client, work)
		require.ErrorIs(w, err, nodegroup.ErrNoCapacity)
		require.ErrorContains(w, err, "has been sold out")
	})
}

func TestAPoolsOtherConditionsCanNameAShortage(t *testing.T) {
	for conditions, reason := range map[string]nodegroup.Reason{
		`{"type":"UnexpectedError","status":"True","message":"Ecs.0319"}`:                                                   stock,
		`{"type":"UnexpectedError","status":"True","message":"The image is gone."}`:                                         other,
		`{"type":"Scalable","status":"False","reason":"QuotaInsufficient"}`:                                                 quota,
		`{"type":"ResourceInsufficient","status":"True","message":"Insufficient quota"}`:                                    stock,
		`{"type":"Scalable","status":"False","reason":"MaxNodeCountReached"},{"type":"QuotaInsufficient","status":"False"}`: "",
	} {
		p := poolOf(decoded[ccemodel.NodePoolResp](`{"status":{"conditions":[` + conditions + `]}}`))
		assert.Equal(t, reason, p.failure().Reason, conditions)
	}
}
