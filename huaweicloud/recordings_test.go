package huaweicloud

import (
	"encoding/json"
	"net/netip"
	"testing"
	"time"

	asmodel "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/as/v1/model"
	ccemodel "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/cce/v3/model"
	ecsmodel "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/ecs/v2/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/kubelet"
	"github.com/nodegroupkit/nodegroupkit/internal/reference"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/huaweicloudsim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

func recorded[Reply any](t *testing.T, name string) (reply Reply) {
	t.Helper()
	require.NoError(t, json.Unmarshal(reference.Read(t, cloudName, name), &reply))
	return reply
}

func TestRecordedCCE(t *testing.T) {
	listed := poolOf((*recorded[ccemodel.ListNodePoolsResponse](t, "cce_list_nodepools.json").Items)[0])
	assert.Equal(t, nodegroup.Reading{Offers: []nodegroup.Offer{{InstanceType: "s6.large.2", Zone: "eu-de-02"}}, Group: nodegroup.Group{
		ID: "feec6013-cd7e-11ea-8c7a-0255ac100be7", Name: "nodepool-name-change", MinSize: 2, MaxSize: 4, Autoscaled: true,
	}}, listed.reading(nil, false))

	shown := poolOf(recorded[ccemodel.NodePoolResp](t, "cce_show_nodepool.json"))
	flavor := flavorOf((*recorded[ecsmodel.ListFlavorsResponse](t, "ecs_list_flavors.json").Flavors)[0])
	template := shown.template("eu-de", flavor, network{})
	allocatable := template.Allocatable()
	assert.Equal(t, []int64{7910, kubelet.MemoryCapacity(16*gib) - (800+1700+100)*mib, 100}, []int64{allocatable.MilliCPU, allocatable.Memory, allocatable.Pods})
	assert.EqualValues(t, 10*gib, template.Capacity.Disk)
	assert.Subset(t, template.Labels, map[string]string{
		"cce.cloud.com/cce-nodepool": "test-nodepool", "test-k8stag": "test", "os.name": "EulerOS_2.0_SP5",
		"node.kubernetes.io/container-engine": "docker", "node.kubernetes.io/subnetid": "3d6f5dc2-caf7-4a06-b4ac-11a3a5a49cdd",
	})
	assert.Equal(t, []nodegroup.Taint{{Key: "test-taints", Value: "test", Effect: "NoSchedule"}}, template.Taints)

	machine := machineOfNode((*recorded[ccemodel.ListNodesResponse](t, "cce_list_nodes.json").Items)[0])
	assert.Equal(t, "4d1ecb2c-229a-11e8-9c75-0255ac100ceb", machine.ProviderID)
	assert.Equal(t, nodegroup.StateRunning, machine.State)
	assert.Equal(t, "2020-02-02T07:37:24Z", machine.Created.Format(time.RFC3339))
	assert.Equal(t, []netip.Addr{netip.MustParseAddr("192.168.1.23"), netip.MustParseAddr("192.0.2.1")}, machine.Addresses)

	stillActive := string(reference.Read(t, cloudName, "cce_delete_node.json"))
	simulate(t, huaweicloudsim.CCE, sized(2), func(w *world) {
		w.cloud.Inject(sim.Fault{Match: sim.Writes, Effect: sim.FailAfter, Status: 200, Body: stillActive})
		require.NoError(w, w.delete(w.nodes()[0]))
		assert.Equal(w, nodegroup.StateDeleting, w.nodes()[0].State)
	})
}

func TestRecordedAS(t *testing.T) {
	listed := group((*recorded[asmodel.ListScalingGroupsResponse](t, "as_list_groups.json").ScalingGroups)[0])
	assert.Equal(t, nodegroup.Reading{Ceiling: 500, Group: nodegroup.Group{
		ID: "77a7a397-7d2f-4e79-9da9-6a35e2709150", Name: "as-group-test", MaxSize: 500, TargetSize: 1, Autoscaled: true,
	}}, listed.reading())

	shown := group(*recorded[asmodel.ShowScalingGroupResponse](t, "as_show_group.json").ScalingGroup)
	assert.Equal(t, 8, shown.reading().TargetSize)
	assert.NotEmpty(t, shown.reading().Pending)

	member := instance{ScalingGroupInstance: (*recorded[asmodel.ListScalingInstancesResponse](t, "as_list_instances.json").ScalingGroupInstances)[0]}
	assert.Equal(t, nodegroup.Machine{Node: nodegroup.Node{
		ID: "b25c1589-c96c-465b-9fef-d06540d1945c", ProviderID: "b25c1589-c96c-465b-9fef-d06540d1945c", Name: "discuz_3D210808",
		State: nodegroup.StateRunning, Created: time.Date(2015, 7, 23, 6, 47, 33, 0, time.UTC),
	}}, member.machine())

	log := *recorded[asmodel.ListScalingActivityV2LogsResponse](t, "as_activity_logs_v2.json").ScalingActivityLog
	assert.Len(t, log, 2)
	assert.Zero(t, lastFailure(log))

	launch, tags := reference.Read(t, cloudName, "as_show_configuration.json"), reference.Read(t, cloudName, "as_group_tags.json")
	simulate(t, huaweicloudsim.AS, sized(0), func(w *world) {
		w.answer("/scaling_configuration/", string(launch))
		w.answer("/tags", string(tags))
		w.answer("/flavors", `{"flavors":[{"id":"103","vcpus":"2","ram":4096}]}`)
		assert.Equal(w, nodegroup.Resources{MilliCPU: 2000, Memory: 4 * gib, Disk: 40 * gib, Pods: 110}, w.template().Capacity)
		assert.Equal(w, "ENV151", w.template().Labels["ENV151"])
	})
}

func TestRecordedErrors(t *testing.T) {
	for _, test := range []struct {
		file   string
		status int
		want   string
	}{
		{"error_as_documented.json", 500, "unavailable: AS.0001: System error."},
		{"error_as_group_not_found.json", 400, "not found: AS.2007: The AS group does not exist."},
		{"error_cce_both_codes.json", 400, "invalid: CCE.01400001: Request is invalid (example detail)"},
		{"error_cce_documented.json", 401, "denied: CCE.01401001: Authorization failed."},
		{"error_gateway_throttled.json", 429, "throttled: APIGW.0308: The throttling threshold"},
	} {
		_, err := decodeError(transport.Reply{Status: test.status, Body: reference.Read(t, cloudName, test.file)})
		require.ErrorContains(t, err, test.want)
	}
}
