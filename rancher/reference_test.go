package rancher

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/reference"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

func example(t *testing.T, name string) []byte {
	return reference.Read(t, cloudName, "examples/"+name+".json")
}

func TestReferenceClusterAndMachines(t *testing.T) {
	for _, version := range knownVersions {
		cluster, machines := example(t, "cluster-digitalocean"), example(t, "constructed-machines-"+version)
		withPool(t, 0, func(r *rig) {
			r.answer(func(q sim.Request) bool { return strings.Contains(q.Path, "/clusters/") }, http.StatusOK, string(cluster))
			r.answer(machineLists, http.StatusOK, string(machines))
			group := r.group("pool1")
			assert.Equal(r, 1, group.TargetSize)
			assert.Contains(r, group.ReadOnly, "etcd")

			nodes, err := r.client.Nodes(r.Context(), "pool1")
			require.NoError(r, err)
			require.Len(r, nodes, 2)
			assert.Equal(r, []any{nodegroup.StateRunning, "rke2://" + nodes[0].Name}, []any{nodes[0].State, nodes[0].ProviderID})
			assert.Equal(r, []any{nodegroup.StateFailed, createError}, []any{nodes[1].State, nodes[1].Failure.Code})
			assert.Contains(r, nodes[1].Failure.Message, "<driver output>")

			_, err = r.client.Template(r.Context(), "pool1")
			require.ErrorIs(r, err, errors.ErrUnsupported)
		})
	}
}

func TestReferenceCustomMachine(t *testing.T) {
	var m machine
	require.NoError(t, json.Unmarshal(example(t, "machine-custom-v1alpha4"), &m))
	node := m.describe()
	assert.Equal(t, []any{nodegroup.StateRunning, "node1", "rke2://node1", 2022}, []any{node.State, node.Name, node.ProviderID, node.Created.Year()})
	assert.Equal(t, []netip.Addr{netip.MustParseAddr("192.0.2.10")}, node.Addresses)
	assert.Empty(t, m.Metadata.Labels.Pool)
}

func TestReferenceMachineConfig(t *testing.T) {
	config, err := decode[machineConfig](example(t, "machineconfig-digitalocean"), "DigitaloceanConfig")
	require.NoError(t, err)
	assert.Equal(t, nodegroup.Template{InstanceType: "s-4vcpu-16gb-amd", Region: "sfo3"}, nodeDrivers[config.Kind](config).Template)
}

func TestReferenceErrors(t *testing.T) {
	var recorded map[string]struct {
		Status int
		Body   json.RawMessage
	}
	require.NoError(t, json.Unmarshal(example(t, "apiserver-errors"), &recorded))
	kinds := map[string]error{
		"400-field-selector": nodegroup.ErrInvalid, "400-label-value-too-long": nodegroup.ErrInvalid,
		"401-kube-apiserver": nodegroup.ErrDenied, "403-list-machines": nodegroup.ErrDenied,
		"404-object": nodegroup.ErrNotFound, "404-version-not-served": nodegroup.ErrUnavailable,
		"409-stale-resourceversion": nodegroup.ErrBusy, "410-expired-continue": nodegroup.ErrUnavailable,
		"415-strategic-merge": nodegroup.ErrInvalid, "422-json-patch-test-failed": nodegroup.ErrBusy,
		"422-merge-patch-wrong-uid": nodegroup.ErrInvalid, "422-negative-quantity": nodegroup.ErrInvalid,
	}
	require.Len(t, recorded, len(kinds))
	for name, reply := range recorded {
		_, err := decodeError(transport.Reply{Status: reply.Status, Body: reply.Body})
		require.ErrorIs(t, err, kinds[name], name)
		assert.Equal(t, errors.Is(err, nodegroup.ErrBusy), conflicted(err), name)
	}
}
