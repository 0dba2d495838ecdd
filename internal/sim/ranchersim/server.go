package ranchersim

import (
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

// Server is the handler of a cloud with [Face]. Its methods are for tests that need
// more than a fleet can say.
type Server struct {
	cloud *sim.Cloud
	mux   *http.ServeMux

	// mu is held for the whole of a request, which makes each one atomic.
	mu        sync.Mutex
	version   string
	forbidden map[string]bool
	configs   map[string]sim.Object
	clusterState
	machineState
}

// Of returns the server of a cloud that was opened with [Face] or a variant.
func Of(cloud *sim.Cloud) *Server { return cloud.Face().(*Server) }

func newServer(cloud *sim.Cloud) *Server {
	s := &Server{
		cloud: cloud, mux: http.NewServeMux(), version: V1Beta2,
		configs:      map[string]sim.Object{"vmwarevsphereconfigs/" + machineConfigName: MachineConfig(), "harvesterconfigs/" + gpuConfigName: gpuConfig()},
		clusterState: clusterState{cluster: clusterWithUID(cloud.NewID()), passing: map[string]string{}, deployments: map[string]*deployment{}},
		machineState: machineState{records: map[string]*record{}, ids: map[string]string{}, pages: map[string][]listed{}},
	}
	const (
		inNamespace = "/namespaces/" + Namespace + "/"
		clusters    = "/apis/provisioning.cattle.io/v1" + inNamespace + "clusters/{name}"
		clusterAPI  = "/apis/cluster.x-k8s.io/{version}" + inNamespace
	)
	s.route("get", clusters, s.getCluster)
	s.route("patch", clusters, s.writeCluster)
	s.route("update", clusters, s.writeCluster)
	s.route("list", clusterAPI+"machines", s.listMachines)
	s.route("get", clusterAPI+"machines/{name}", s.getMachine)
	s.route("patch", clusterAPI+"machines/{name}", s.writeMachine)
	s.route("update", clusterAPI+"machines/{name}", s.writeMachine)
	s.route("delete", clusterAPI+"machines/{name}", s.deleteMachine)
	s.route("get", clusterAPI+"machinedeployments/{name}", s.getDeployment)
	s.route("list", clusterAPI+"machinedeployments", s.listDeployments)
	s.route("get", clusterAPI+"machinesets/{name}", s.getSet)
	s.route("get", "/apis/rke-machine-config.cattle.io/v1"+inNamespace+"{resource}/{name}", s.getMachineConfig)

	discovery := func(path string, body func() sim.Object) {
		s.mux.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) { sim.WriteJSON(w, http.StatusOK, body()) })
	}
	discovery("/apis/cluster.x-k8s.io", s.apiGroup)
	// The Cluster Autoscaler's own provider lists every group.
	discovery("/api", func() sim.Object { return sim.Object{"kind": "APIVersions", "versions": []string{"v1"}} })
	discovery("/apis", func() sim.Object {
		return sim.Object{"kind": "APIGroupList", "apiVersion": "v1", "groups": []sim.Object{s.apiGroup()}}
	})
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != "Bearer "+s.cloud.Secret() {
		sim.WriteJSON(w, http.StatusUnauthorized, sim.Object{"type": "error", "status": "401", "message": "Unauthorized 401: must authenticate"})
		return
	}
	defer s.lock()()
	if strings.HasPrefix(r.URL.Path, localCluster+"/") {
		http.StripPrefix(localCluster, s.mux).ServeHTTP(w, r)
		return
	}
	s.mux.ServeHTTP(w, r)
}

// localCluster is a second way to the same API.
const localCluster = "/k8s/clusters/local"

func (s *Server) lock() func() {
	s.mu.Lock()
	return s.mu.Unlock
}

var methods = map[string]string{"get": "GET", "list": "GET", "patch": "PATCH", "update": "PUT", "delete": "DELETE"}

// route serves one verb of one resource.
func (s *Server) route(verb, path string, serve func(*http.Request) (sim.Object, *refusal)) {
	s.mux.HandleFunc(methods[verb]+" "+path, func(w http.ResponseWriter, r *http.Request) {
		if version := r.PathValue("version"); version != "" && version != s.version {
			http.NotFound(w, r)
			return
		}
		parts := strings.Split(r.URL.Path, "/")
		group, resource := parts[2], parts[6]
		if s.forbidden[verb+" "+resource] {
			message := fmt.Sprintf(`%s.%s is forbidden: User "scaler" cannot %s resource %q in API group %q in the namespace %q`, resource, group, verb, resource, group, Namespace)
			(&refusal{http.StatusForbidden, "Forbidden", message, sim.Object{"group": group, "kind": resource}}).write(w)
		} else if body, refused := serve(r); refused != nil {
			refused.write(w)
		} else {
			sim.WriteJSON(w, http.StatusOK, body)
		}
	})
}

func (s *Server) apiGroup() sim.Object {
	version := sim.Object{"groupVersion": "cluster.x-k8s.io/" + s.version, "version": s.version}
	return sim.Object{"kind": "APIGroup", "apiVersion": "v1", "name": "cluster.x-k8s.io", "versions": []sim.Object{version}, "preferredVersion": version}
}

func (s *Server) getMachineConfig(r *http.Request) (sim.Object, *refusal) {
	if config := s.configs[r.PathValue("resource")+"/"+r.PathValue("name")]; config != nil {
		return config, nil
	}
	return nil, notFound(r)
}

// SetVersion sets the one version of Cluster API that is served.
func (s *Server) SetVersion(version string) {
	defer s.lock()()
	s.version = version
}

// Forbid sets what the role lacks, each as a verb and a resource: "patch machines".
func (s *Server) Forbid(permissions ...string) {
	defer s.lock()()
	s.forbidden = map[string]bool{}
	for _, permission := range permissions {
		s.forbidden[permission] = true
	}
}

// SetMachineConfig serves a machine config, and makes it the pool's.
func (s *Server) SetMachineConfig(pool string, config sim.Object) {
	kind, name := config["kind"].(string), child(config, "metadata")["name"].(string)
	s.EditPool(pool, func(pool sim.Object) {
		s.configs[strings.ToLower(kind)+"s/"+name] = config
		pool["machineConfigRef"] = sim.Object{"kind": kind, "name": name}
	})
}
