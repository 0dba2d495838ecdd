package rancher

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1" //nolint:staticcheck // Rancher up to 2.13 has no other.
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/api/core/v1beta2/index"
	"sigs.k8s.io/cluster-api/controllers"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	"sigs.k8s.io/cluster-api/webhooks"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

// This file has all that depends on the release of Cluster API.

// versions are those that the release serves.
var versions = []string{clusterv1.GroupVersion.Version, clusterv1beta1.GroupVersion.Version}

// startClusterAPI installs Cluster API's CRDs and webhooks, and runs its controllers.
func (s *server) startClusterAPI(t *testing.T) {
	t.Helper()
	log, err := os.Create(filepath.Join(t.ArtifactDir(), "cluster-api.log"))
	require.NoError(t, err)
	logger := textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(log)))
	ctrl.SetLogger(logger)
	klog.SetLogger(logger)

	scheme := runtime.NewScheme()
	types := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, clusterv1.AddToScheme, clusterv1beta1.AddToScheme)
	require.NoError(t, types.AddToScheme(scheme))
	clusterv1beta1.SetAPIVersionGetter(func(kind schema.GroupKind) (string, error) { return kind.Group + "/v1", nil })
	hooks := s.installManifests(t, scheme)

	manager, err := ctrl.NewManager(s.Config(s.AdminToken), ctrl.Options{
		Scheme: scheme, Metrics: metrics.Options{BindAddress: "0"},
		Client:        client.Options{Cache: &client.CacheOptions{Unstructured: true}},
		WebhookServer: webhook.NewServer(webhook.Options{Host: hooks.LocalServingHost, Port: hooks.LocalServingPort, CertDir: hooks.LocalServingCertDir}),
	})
	require.NoError(t, err)
	ctx, stop := context.WithCancel(context.WithoutCancel(t.Context()))
	s.objects = manager.GetClient()
	s.addControllers(ctx, t, manager)

	stopped := make(chan error, 1)
	go func() { stopped <- manager.Start(ctx) }()
	t.Cleanup(func() {
		stop()
		assert.NoError(t, <-stopped)
		assert.NoError(t, log.Close())
	})
	require.Eventually(t, func() bool { return manager.GetWebhookServer().StartedChecker()(nil) == nil }, patience, tick)
	require.True(t, manager.GetCache().WaitForCacheSync(ctx))
}

// installManifests takes them from the Go module, and returns where the webhooks must listen.
func (s *server) installManifests(t *testing.T, scheme *runtime.Scheme) *envtest.WebhookInstallOptions {
	t.Helper()
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/cluster-api").Output()
	require.NoError(t, err)
	manifests := filepath.Join(strings.TrimSpace(string(module)), "config")

	hooks := &envtest.WebhookInstallOptions{Paths: []string{filepath.Join(manifests, "webhook", "manifests.yaml")}, LocalServingHost: "127.0.0.1"}
	require.NoError(t, hooks.Install(s.Config(s.AdminToken)))
	t.Cleanup(func() { assert.NoError(t, hooks.Cleanup()) })

	crds := envtest.CRDInstallOptions{Scheme: scheme, WebhookOptions: *hooks, MaxTime: patience, ErrorIfPathMissing: true}
	for _, resource := range []string{"clusters", "machines", "machinesets", "machinedeployments", "machinedrainrules", "machinehealthchecks", "machinepools"} {
		crds.Paths = append(crds.Paths, filepath.Join(manifests, "crd", "bases", "cluster.x-k8s.io_"+resource+".yaml"))
	}
	_, err = envtest.InstallCRDs(s.Config(s.AdminToken), crds)
	require.NoError(t, err)
	return hooks
}

func (s *server) addControllers(ctx context.Context, t *testing.T, manager ctrl.Manager) {
	t.Helper()
	// A stalled scenario keeps a worker for each of its MachineDeployments.
	options := controller.Options{MaxConcurrentReconciles: 50}
	require.NoError(t, index.AddDefaultIndexes(ctx, manager))
	// The controllers list these in pages, which a cache cannot serve.
	paged := []client.Object{&corev1.Pod{}, &corev1.PersistentVolume{}, &storagev1.VolumeAttachment{}}
	clusters, err := clustercache.SetupWithManager(ctx, manager, clustercache.Options{
		SecretClient: s.objects,
		Cache:        clustercache.CacheOptions{Indexes: []clustercache.CacheOptionsIndex{clustercache.NodeProviderIDIndex}},
		Client:       clustercache.ClientOptions{UserAgent: "cluster-api", Cache: clustercache.ClientCacheOptions{DisableFor: paged}},
	}, options)
	require.NoError(t, err)

	const grace = 5 * time.Minute
	live := manager.GetAPIReader()
	for _, reconciler := range []interface {
		SetupWithManager(context.Context, ctrl.Manager, controller.Options) error
	}{
		&controllers.ClusterReconciler{Client: s.objects, APIReader: live, ClusterCache: clusters, RemoteConnectionGracePeriod: grace},
		&controllers.MachineReconciler{Client: s.objects, APIReader: live, ClusterCache: clusters, RemoteConditionsGracePeriod: grace},
		&controllers.MachineSetReconciler{Client: s.objects, APIReader: live, ClusterCache: clusters},
		&controllers.MachineDeploymentReconciler{Client: stallable{s.objects, s}, APIReader: live},
	} {
		require.NoError(t, reconciler.SetupWithManager(ctx, manager, options))
	}
	for _, hook := range []interface{ SetupWebhookWithManager(ctrl.Manager) error }{
		&webhooks.Cluster{Client: s.objects, ClusterCacheReader: clusters}, &webhooks.Machine{}, &webhooks.MachineSet{}, &webhooks.MachineDeployment{},
	} {
		require.NoError(t, hook.SetupWebhookWithManager(manager))
	}
}

// stallable holds up a controller at its first read, in the namespaces where it is stalled.
type stallable struct {
	client.Client
	server *server
}

func (c stallable) Get(ctx context.Context, key client.ObjectKey, into client.Object, opts ...client.GetOption) error {
	for ctx.Err() == nil {
		if _, stalled := c.server.stalled.Load(key.Namespace); !stalled {
			break
		}
		time.Sleep(tick)
	}
	return c.Client.Get(ctx, key, into, opts...)
}

func objectReference(kind schema.GroupVersionKind, name string) sim.Object {
	return sim.Object{"apiGroup": kind.Group, "kind": kind.Kind, "name": name}
}

// oldestFirst gives a MachineDeployment's spec Rancher's order of deletion.
func oldestFirst(spec sim.Object) { spec["deletion"] = sim.Object{"order": "Oldest"} }
