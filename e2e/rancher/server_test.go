package rancher

import (
	"flag"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"

	"github.com/nodegroupkit/nodegroupkit/e2e/internal/kubetest"
	"github.com/nodegroupkit/nodegroupkit/internal/reference"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/ranchersim"
)

const (
	// patience is generous, since many scenarios share few cores.
	patience = 4 * time.Minute
	tick     = 200 * time.Millisecond
)

var (
	clusterKind       = schema.GroupVersionKind{Group: "provisioning.cattle.io", Version: "v1", Kind: "Cluster"}
	machineConfigKind = schema.GroupVersionKind{Group: "rke-machine-config.cattle.io", Version: "v1", Kind: "VmwarevsphereConfig"}
	rkeClusterKind    = schema.GroupVersionKind{Group: "rke.cattle.io", Version: "v1", Kind: "RKECluster"}
	vmKind            = schema.GroupVersionKind{Group: "rke-machine.cattle.io", Version: "v1", Kind: "VmwarevsphereMachine"}
	vmTemplateKind    = vmKind.GroupVersion().WithKind(vmKind.Kind + "Template")
)

func clusterAPIKind(kind string) schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: "cluster.x-k8s.io", Version: versions[0], Kind: kind}
}

func TestMain(m *testing.M) {
	// Scenarios mostly wait, so several for each core can run at once.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// server is Rancher's own cluster, with a namespace for each scenario. It holds the Nodes
// and pods of the clusters that are provisioned too.
type server struct {
	*kubetest.Cluster
	// objects may do anything, and reads from the controllers' cache.
	objects    client.Client
	namespaces atomic.Int64
	// stalled holds the namespaces in which the MachineDeployment controller stands still.
	stalled sync.Map
}

func start(t *testing.T) *server {
	t.Helper()
	s := &server{Cluster: kubetest.Start(t)}
	// Rancher generates most of these as it runs.
	crds := []*apiextensionsv1.CustomResourceDefinition{
		clusterCRD(t), schemaless(machineConfigKind), schemaless(rkeClusterKind), schemaless(vmKind), schemaless(vmTemplateKind),
	}
	_, err := envtest.InstallCRDs(s.Config(s.AdminToken), envtest.CRDInstallOptions{CRDs: crds, MaxTime: patience})
	require.NoError(t, err)
	s.startClusterAPI(t)
	return s
}

// proxy passes requests on to the API server, each with its own token.
func (s *server) proxy(t *testing.T, rewrite func(*url.URL)) http.Handler {
	t.Helper()
	target, err := url.Parse(s.URL)
	require.NoError(t, err)
	transport, err := rest.TransportFor(s.Config(""))
	require.NoError(t, err)
	return &httputil.ReverseProxy{Transport: transport, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		rewrite(r.Out.URL)
	}}
}

func clusterCRD(t *testing.T) (crd *apiextensionsv1.CustomResourceDefinition) {
	t.Helper()
	if os.Getenv("NODEGROUPKIT_REFERENCE") == "" {
		t.Log("NODEGROUPKIT_REFERENCE is not set, so Rancher's Clusters are not checked against their schema")
		return schemaless(clusterKind)
	}
	require.NoError(t, yaml.Unmarshal(reference.Read(t, "rancher", "crds/rancher-v2.15.0/provisioning.cattle.io_clusters.yaml"), &crd))
	return crd
}

func schemaless(kind schema.GroupVersionKind) *apiextensionsv1.CustomResourceDefinition {
	plural := strings.ToLower(kind.Kind) + "s"
	return &apiextensionsv1.CustomResourceDefinition{
		// The label tells Cluster API which version follows its contract.
		ObjectMeta: metav1.ObjectMeta{Name: plural + "." + kind.Group, Labels: map[string]string{"cluster.x-k8s.io/v1beta1": kind.Version}},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: kind.Group, Scope: apiextensionsv1.NamespaceScoped, Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind.Kind, Plural: plural},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: kind.Version, Served: true, Storage: true,
				Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}},
			}},
		},
	}
}

// documentedRole returns the Role exactly as users are told to make it.
func documentedRole(t *testing.T) *rbacv1.Role {
	t.Helper()
	page, err := os.ReadFile("../../docs/rancher.md")
	require.NoError(t, err)
	blocks := regexp.MustCompile("(?s)```yaml\n(apiVersion: rbac.*?)```").FindAllSubmatch(page, -1)
	require.Len(t, blocks, 1)
	var role rbacv1.Role
	require.NoError(t, yaml.UnmarshalStrict(blocks[0][1], &role))
	return &role
}

// roleWithout returns the documented Role less permissions, each a verb and a resource.
func roleWithout(t *testing.T, permissions ...string) *rbacv1.Role {
	t.Helper()
	role := documentedRole(t)
	for i := range role.Rules {
		rule := &role.Rules[i]
		rule.Verbs = slices.DeleteFunc(rule.Verbs, func(verb string) bool { return slices.Contains(permissions, verb+" "+rule.Resources[0]) })
	}
	role.Rules = slices.DeleteFunc(role.Rules, func(rule rbacv1.PolicyRule) bool { return len(rule.Verbs) == 0 })
	return role
}

// olderRole is the one that the first releases documented.
func olderRole(t *testing.T) *rbacv1.Role {
	t.Helper()
	return roleWithout(t, "get machinesets", "list machinedeployments")
}

// newNamespace returns a namespace, and a token that has the role there and nothing else.
func (s *server) newNamespace(t *testing.T, role *rbacv1.Role) (namespace, token string) {
	t.Helper()
	ctx, options := t.Context(), metav1.CreateOptions{}
	namespace = fmt.Sprint("fleet-", s.namespaces.Add(1))
	named := metav1.ObjectMeta{Name: role.Name, Namespace: namespace}
	_, err := s.Client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, options)
	require.NoError(t, err)
	_, err = s.Client.CoreV1().ServiceAccounts(namespace).Create(ctx, &corev1.ServiceAccount{ObjectMeta: named}, options)
	require.NoError(t, err)
	_, err = s.Client.RbacV1().Roles(namespace).Create(ctx, &rbacv1.Role{ObjectMeta: named, Rules: role.Rules}, options)
	require.NoError(t, err)
	_, err = s.Client.RbacV1().RoleBindings(namespace).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: named,
		RoleRef:    rbacv1.RoleRef{Kind: "Role", Name: role.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: role.Name, Namespace: namespace}},
	}, options)
	require.NoError(t, err)

	// The authorizer learns of a binding a moment later.
	rule := role.Rules[0]
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: "system:serviceaccount:" + namespace + ":" + role.Name,
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Namespace: namespace, Verb: rule.Verbs[0], Group: rule.APIGroups[0], Resource: rule.Resources[0], Name: ranchersim.ClusterName,
		},
	}}
	require.Eventually(t, func() bool {
		answer, err := s.Client.AuthorizationV1().SubjectAccessReviews().Create(ctx, review, options)
		return err == nil && answer.Status.Allowed
	}, time.Minute, 10*time.Millisecond)
	return namespace, s.Token(t, namespace, role.Name)
}
