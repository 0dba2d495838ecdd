package rancher

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"

	"github.com/nodegroupkit/nodegroupkit/e2e/internal/kubetest"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/ranchersim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/drivertest"
	"github.com/nodegroupkit/nodegroupkit/rancher"
)

func TestMain(m *testing.M) {
	// Scenarios mostly wait, so far more than one for each core can run at once.
	if err := flag.Set("test.parallel", "20"); err != nil {
		panic(err)
	}
	// The server warns of the name of Cluster API's own finalizer.
	rest.SetDefaultWarningHandler(rest.NoWarnings{})
	os.Exit(m.Run())
}

func TestAPIServer(t *testing.T) {
	for _, release := range releases {
		t.Run(release.version, func(t *testing.T) {
			s := start(t, release)
			t.Run("conformance", s.conformance)
			t.Run("every documented verb is used", s.everyVerbIsUsed)
			t.Run("update in place of patch", s.updateInPlaceOfPatch)
			t.Run("a second writer", s.secondWriter)
			t.Run("private CA, token file and pages", s.direct)
		})
	}
}

func (s *server) conformance(t *testing.T) {
	face := ranchersim.Face.Vary(s.version, func(b *sim.Behavior) {
		b.ServerTime, b.BootTime, b.DeleteTime, b.ReplacesFailedAfter = 3*time.Second, 4*time.Second, time.Second, 0
		if s.version == ranchersim.V1Beta2 {
			b.ReplacesFailedAfter = 6 * time.Second
		}
	})
	var mirrors sync.Map
	drivertest.Run(t, drivertest.Harness{
		Face: face, Lag: 3 * time.Second, RealTime: true,
		Setup: func(t *testing.T, cloud *sim.Cloud) {
			t.Parallel()
			mirrors.Store(cloud, s.mirrored(t, cloud, documentedRole(t)))
		},
		Connect: func(cloud *sim.Cloud, secret nodegroup.Secret, opts ...nodegroup.Option) (*nodegroup.Client, error) {
			m, _ := mirrors.Load(cloud)
			return rancher.New(m.(*mirror).config(secret), opts...)
		},
	})
}

const work = "work"

// open returns a client of a pool of three, whose machines take long to go.
func (s *server) open(t *testing.T, role *rbacv1.Role) (*mirror, *nodegroup.Client) {
	t.Helper()
	face := ranchersim.Face.Vary("slow", func(b *sim.Behavior) { b.ServerTime, b.BootTime, b.DeleteTime = time.Hour, time.Hour, time.Hour })
	cloud := face.Open(sim.GroupSpec{Name: work, Size: 3, Max: 9}, sim.GroupSpec{Name: "other", Max: 9})
	m := s.mirrored(t, cloud, role)
	client, err := rancher.New(m.config(nodegroup.SecretValue(cloud.Secret())), nodegroup.WithHTTPClient(cloud.HTTPClient()))
	require.NoError(t, err)
	return m, client
}

func (m *mirror) delete(client *nodegroup.Client, name string) error {
	ctx, cancel := context.WithTimeout(m.t.Context(), time.Minute)
	defer cancel()
	_, err := client.DeleteNodes(ctx, work, []nodegroup.NodeRef{{Name: name}})
	return err
}

func (m *mirror) lost() (names []string) {
	for _, machine := range m.cloud.Casualties() {
		names = append(names, machine.Name)
	}
	return names
}

// everyVerbIsUsed does what needs the whole Role, and then does it less each verb.
func (s *server) everyVerbIsUsed(t *testing.T) {
	refusals := func(role *rbacv1.Role) (*mirror, []sim.Request) {
		m, client := s.open(t, role)
		// The machine that is being replaced absorbs the lower quantity.
		m.cloud.Evict(m.cloud.Truth(work).Machines[0].ID)
		_ = m.delete(client, "work-3")            // The requests tell.
		_, _ = client.Template(t.Context(), work) // Likewise.
		return m, m.cloud.Requests(func(r sim.Request) bool { return r.Status == http.StatusForbidden })
	}
	role := documentedRole(t)
	m, refused := refusals(role)
	assert.Empty(t, refused)
	assert.Equal(t, []string{"work-3"}, m.lost())
	assert.Equal(t, 2, m.cloud.Truth(work).Target)

	for i, rule := range role.Rules {
		for _, verb := range rule.Verbs {
			m, refused := refusals(without(role, i, verb))
			assert.NotEmpty(t, refused, "%s on %s is not needed", verb, rule.Resources)
			assert.Subset(t, []string{"work-3"}, m.lost())
		}
	}
}

func updateOnlyRole(t *testing.T) *rbacv1.Role {
	role := documentedRole(t)
	role.Rules = []rbacv1.PolicyRule{
		{APIGroups: []string{"provisioning.cattle.io"}, Resources: []string{"clusters"}, Verbs: []string{"get", "update"}},
		{APIGroups: []string{"cluster.x-k8s.io"}, Resources: []string{"machines"}, Verbs: []string{"get", "list", "update"}},
	}
	return role
}

func (m *mirror) spec() string {
	raw, err := m.Client.Discovery().RESTClient().Get().AbsPath(m.clusters(), ranchersim.ClusterName).DoRaw(m.t.Context())
	require.NoError(m.t, err)
	var cluster struct{ Spec json.RawMessage }
	require.NoError(m.t, json.Unmarshal(raw, &cluster))
	return string(cluster.Spec)
}

func (s *server) updateInPlaceOfPatch(t *testing.T) {
	m, client := s.open(t, updateOnlyRole(t))
	before := m.spec()
	require.NoError(t, m.delete(client, "work-2"))
	_, err := client.Resize(t.Context(), work, nodegroup.By(3))
	require.NoError(t, err)
	assert.Equal(t, []string{"work-2"}, m.lost())
	assert.JSONEq(t, strings.Replace(before, `"quantity":3`, `"quantity":5`, 1), m.spec())
}

func (s *server) secondWriter(t *testing.T) {
	for method, role := range map[string]*rbacv1.Role{http.MethodPatch: documentedRole(t), http.MethodPut: updateOnlyRole(t)} {
		m, client := s.open(t, role)
		quantityWrite := func(r sim.Request) bool { return r.Method == method && strings.Contains(r.Path, "/clusters/") }
		m.cloud.Inject(sim.Fault{Match: quantityWrite, Before: func() {
			_, err := m.cloud.SetTarget("other", 4)
			assert.NoError(t, err)
		}})
		require.NoError(t, m.delete(client, "work-2"))
		writes := m.cloud.Requests(quantityWrite)
		require.Len(t, writes, 2)
		assert.Contains(t, []int{http.StatusConflict, http.StatusUnprocessableEntity}, writes[0].Status)
		assert.Equal(t, []int{2, 4}, []int{m.cloud.Truth(work).Target, m.cloud.Truth("other").Target})
		assert.Equal(t, []string{"work-2"}, m.lost())
	}
}

// direct has nothing between the driver and the server.
func (s *server) direct(t *testing.T) {
	const pending = 500
	m, _ := s.open(t, documentedRole(t))
	for i := range pending {
		machine := sim.Machine{Name: fmt.Sprint("pending-", i), Phase: sim.Ordered}
		require.NoError(t, m.create(m.clusterAPI("machines"), ranchersim.Machine(s.version, m.cloud.Truth(work), machine)))
	}
	config := m.config(nodegroup.SecretFile(kubetest.WriteFile(t, "token", []byte(m.token+"\n"))))
	config.URL = s.URL
	client, err := rancher.New(config)
	require.NoError(t, err)
	require.ErrorContains(t, client.Refresh(t.Context()), "caFile")

	config.CAFile = kubetest.WriteFile(t, "ca.pem", s.CA)
	client, err = rancher.New(config)
	require.NoError(t, err)
	nodes, err := client.Nodes(t.Context(), work)
	require.NoError(t, err)
	assert.Len(t, nodes, pending+3)
}
