package rancher

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/nodegroupkit/nodegroupkit/e2e/internal/kubetest"
	"github.com/nodegroupkit/nodegroupkit/internal/reference"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/ranchersim"
)

// release is a Rancher, by the folders of its CRDs and the version that it serves.
type release struct{ version, rancher, clusterAPI string }

var releases = []release{
	{ranchersim.V1Beta1, "rancher-v2.12.3", "capi-v1.10.6"},
	{ranchersim.V1Beta2, "rancher-v2.15.0", "capi-v1.13.2"},
}

// server is a kube-apiserver with a release's CRDs.
type server struct {
	*kubetest.Cluster
	release
	namespaces atomic.Int64
}

func start(t *testing.T, release release) *server {
	t.Helper()
	s := &server{Cluster: kubetest.Start(t), release: release}
	s.define(t, "provisioning.cattle.io", "v1", "Cluster", release.rancher)
	s.define(t, "cluster.x-k8s.io", release.version, "Machine", release.clusterAPI)
	s.define(t, "cluster.x-k8s.io", release.version, "MachineDeployment", release.clusterAPI)
	// Rancher generates this one as it runs.
	s.define(t, "rke-machine-config.cattle.io", "v1", "VmwarevsphereConfig", "")
	return s
}

// define installs the CRD in that folder of the reference files. Without those, it
// installs one that has no schema.
func (s *server) define(t *testing.T, group, version, kind, folder string) {
	t.Helper()
	plural := strings.ToLower(kind) + "s"
	var crd any = sim.Object{
		"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": sim.Object{"name": plural + "." + group},
		"spec": sim.Object{
			"group": group, "scope": "Namespaced", "names": sim.Object{"kind": kind, "plural": plural},
			"versions": []sim.Object{{
				"name": version, "served": true, "storage": true, "subresources": sim.Object{"status": sim.Object{}},
				"schema": sim.Object{"openAPIV3Schema": sim.Object{"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
			}},
		},
	}
	if folder != "" && os.Getenv("NODEGROUPKIT_REFERENCE") != "" {
		data, err := yaml.YAMLToJSON(reference.Read(t, "rancher", fmt.Sprintf("crds/%s/%s_%s.yaml", folder, group, plural)))
		require.NoError(t, err)
		crd = json.RawMessage(data)
	} else if folder != "" {
		t.Logf("NODEGROUPKIT_REFERENCE is not set, so %s objects are not checked against their schema", kind)
	}
	require.NoError(t, s.admin(http.MethodPost, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd))
	require.Eventually(t, func() bool {
		return s.admin(http.MethodGet, "/apis/"+group+"/"+version+"/"+plural, nil) == nil && s.admin(http.MethodGet, "/apis/"+group, nil) == nil
	}, time.Minute, 100*time.Millisecond)
}

// admin sends a request with every permission. A field that the schema lacks is an
// error. A PATCH is a JSON patch if its body is a list, and otherwise a merge patch.
func (s *server) admin(method, path string, body any) error {
	request := s.Client.Discovery().RESTClient().Verb(method).AbsPath(path)
	if body != nil {
		data, err := json.Marshal(body)
		if err != nil {
			return err
		}
		media := "application/json"
		if method == http.MethodPatch {
			media = map[byte]string{'[': "application/json-patch+json", '{': "application/merge-patch+json"}[data[0]]
		}
		request = request.Param("fieldValidation", "Strict").SetHeader("Content-Type", media).Body(data)
	}
	// It also runs while a test is being cleaned up.
	if err := request.Do(context.Background()).Error(); err != nil {
		return fmt.Errorf("%s %s: %w", method, path, err)
	}
	return nil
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
