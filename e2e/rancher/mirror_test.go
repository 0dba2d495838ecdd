package rancher

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/ranchersim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/rancher"
)

// mirror is a proxy to the API server that lets a fleet play the controllers of one
// namespace. Before a request it writes what the fleet has done to the objects, and
// after a write it tells the fleet what the server has stored. Every reply is the server's.
type mirror struct {
	*server
	t                *testing.T
	cloud            *sim.Cloud
	namespace, token string
	proxy            *httputil.ReverseProxy

	mu sync.Mutex
	// These hold what the objects say now, by name.
	quantities, replicas map[string]int
	machines             map[string]sim.Machine
}

// mirrored makes the objects of the cloud's fleet in a new namespace, and has the cloud serve them.
func (s *server) mirrored(t *testing.T, cloud *sim.Cloud, role *rbacv1.Role) *mirror {
	t.Helper()
	m := &mirror{server: s, t: t, cloud: cloud, quantities: map[string]int{}, replicas: map[string]int{}, machines: map[string]sim.Machine{}}
	m.namespace, m.token = s.newNamespace(t, role)
	target, err := url.Parse(s.URL)
	require.NoError(t, err)
	anonymous, err := rest.TransportFor(s.Config(""))
	require.NoError(t, err)
	m.proxy = &httputil.ReverseProxy{Transport: anonymous, ModifyResponse: m.pull, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		// Rancher too swaps its own token for a Kubernetes identity.
		if r.In.Header.Get("Authorization") == "Bearer "+cloud.Secret() {
			r.Out.Header.Set("Authorization", "Bearer "+m.token)
		}
	}}

	groups := cloud.Groups()
	require.NoError(t, m.create(m.clusters(), ranchersim.Cluster(groups...)))
	require.NoError(t, m.create(m.path("rke-machine-config.cattle.io/v1", "vmwarevsphereconfigs"), ranchersim.MachineConfig()))
	for _, g := range groups {
		require.NoError(t, m.create(m.clusterAPI("machinedeployments"), ranchersim.Deployment(s.version, g)))
		m.quantities[g.Name], m.replicas[g.Name] = g.Target, g.Target
	}
	require.NoError(t, m.push())
	cloud.Serve(m)
	return m
}

func (m *mirror) config(token nodegroup.Secret) rancher.Config {
	return rancher.Config{URL: sim.URL, Token: token, ClusterName: ranchersim.ClusterName, ClusterNamespace: m.namespace}
}

func (m *mirror) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	assert.NoError(m.t, m.push())
	m.proxy.ServeHTTP(w, r)
}

func (m *mirror) path(groupVersion, resource string) string {
	return "/apis/" + groupVersion + "/namespaces/" + m.namespace + "/" + resource
}

func (m *mirror) clusters() string { return m.path("provisioning.cattle.io/v1", "clusters") }

func (m *mirror) clusterAPI(resource string) string {
	return m.path("cluster.x-k8s.io/"+m.version, resource)
}

func (m *mirror) create(path string, object sim.Object) error {
	metadata := object["metadata"].(sim.Object)
	metadata["namespace"] = m.namespace
	delete(metadata, "uid")
	delete(metadata, "deletionTimestamp")
	return m.admin(http.MethodPost, path, object)
}

// push brings the objects up to date with the fleet.
func (m *mirror) push() error {
	var errs []error
	present, pools := map[string]bool{}, 0
	for _, g := range m.cloud.Groups() {
		if !g.Foreign {
			if m.quantities[g.Name] != g.Target {
				change := sim.Object{"op": "add", "path": fmt.Sprintf("/spec/rkeConfig/machinePools/%d/quantity", pools), "value": g.Target}
				errs = append(errs, m.admin(http.MethodPatch, m.clusters()+"/"+ranchersim.ClusterName, []sim.Object{change}))
			}
			if m.replicas[g.Name] != g.Target {
				path := m.clusterAPI("machinedeployments/" + ranchersim.ClusterName + "-" + g.Name)
				errs = append(errs, m.admin(http.MethodPatch, path, sim.Object{"spec": sim.Object{"replicas": g.Target}}))
			}
			m.quantities[g.Name], m.replicas[g.Name] = g.Target, g.Target
			pools++
		}
		for _, machine := range g.Machines {
			present[machine.Name] = true
			errs = append(errs, m.pushMachine(g, machine))
		}
	}
	for name := range m.machines {
		if path := m.clusterAPI("machines/" + name); !present[name] {
			errs = append(errs, m.admin(http.MethodDelete, path, nil), m.admin(http.MethodPatch, path, sim.Object{"metadata": sim.Object{"finalizers": nil}}))
			delete(m.machines, name)
		}
	}
	return errors.Join(errs...)
}

func (m *mirror) pushMachine(g sim.Group, now sim.Machine) error {
	before, exists := m.machines[now.Name]
	if before.Phase == now.Phase {
		return nil
	}
	m.machines[now.Name] = now
	object, path := ranchersim.Machine(m.version, g, now), m.clusterAPI("machines/"+now.Name)
	var errs []error
	if !exists {
		errs = append(errs, m.create(m.clusterAPI("machines"), object))
	} else if now.Ran && !before.Ran {
		errs = append(errs, m.admin(http.MethodPatch, path, sim.Object{"spec": object["spec"]}))
	}
	if now.Phase == sim.Deleting {
		errs = append(errs, m.admin(http.MethodDelete, path, nil))
	}
	return errors.Join(append(errs, m.admin(http.MethodPatch, path+"/status", sim.Object{"status": object["status"]}))...)
}

// pull hands the fleet the object that a write has left.
func (m *mirror) pull(resp *http.Response) error {
	if resp.Request.Method == http.MethodGet || resp.StatusCode != http.StatusOK {
		return nil
	}
	body, err := io.ReadAll(resp.Body)
	if err := errors.Join(err, resp.Body.Close()); err != nil {
		return err
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	var stored struct {
		metav1.PartialObjectMetadata
		Spec struct {
			RKEConfig struct {
				MachinePools []struct {
					Name     string
					Quantity int
				}
			}
		}
	}
	if err := json.Unmarshal(body, &stored); err != nil {
		return err
	}
	for _, pool := range stored.Spec.RKEConfig.MachinePools {
		if m.quantities[pool.Name] != pool.Quantity {
			m.quantities[pool.Name] = pool.Quantity
			_, err := m.cloud.SetTarget(pool.Name, pool.Quantity)
			assert.NoError(m.t, err)
		}
	}
	if stored.Kind == "Machine" {
		id := m.machines[stored.Name].ID
		m.cloud.Mark(id, metav1.HasAnnotation(stored.ObjectMeta, ranchersim.MarkKey))
		if stored.DeletionTimestamp != nil {
			m.cloud.Destroy(id)
		}
	}
	return nil
}

// without returns the role less one verb.
func without(role *rbacv1.Role, rule int, verb string) *rbacv1.Role {
	role = role.DeepCopy()
	if role.Rules[rule].Verbs = slices.DeleteFunc(role.Rules[rule].Verbs, func(v string) bool { return v == verb }); len(role.Rules[rule].Verbs) == 0 {
		role.Rules = slices.Delete(role.Rules, rule, rule+1)
	}
	return role
}
