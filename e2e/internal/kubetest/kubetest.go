// Package kubetest starts a real etcd and kube-apiserver, from PATH, on loopback.
//
// RBAC is on and ServiceAccount tokens work. No controller runs, so nothing
// collects garbage, finishes deleting a namespace or makes pods.
package kubetest

import (
	"crypto/rand"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/nodegroupkit/nodegroupkit/e2e/internal/process"
)

// Cluster is a running API server.
type Cluster struct {
	// URL is https://127.0.0.1:port, and CA the PEM that signs its certificate.
	URL string
	CA  []byte
	// AdminToken is a bearer token that may do anything, and Client uses it.
	AdminToken string
	Client     kubernetes.Interface
}

// Start returns a cluster that is ready, and that ends with the test. Flags are
// added to those of kube-apiserver.
func Start(t testing.TB, flags ...string) *Cluster {
	t.Helper()
	process.Find(t, "kube-apiserver")
	etcd := startEtcd(t)

	address := process.FreeAddress(t)
	host, port, err := net.SplitHostPort(address)
	require.NoError(t, err)
	chain, key, err := cert.GenerateSelfSignedCertKey(host, nil, nil)
	require.NoError(t, err)
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	require.NoError(t, err)
	signingKeyFile := WriteFile(t, "signing.key", signingKey)

	c := &Cluster{URL: "https://" + address, CA: chain, AdminToken: rand.Text()}
	c.Client, err = kubernetes.NewForConfig(c.Config(c.AdminToken))
	require.NoError(t, err)

	process.Start(t, nil, "kube-apiserver", append([]string{
		"--etcd-servers=" + etcd,
		"--bind-address=" + host,
		"--secure-port=" + port,
		"--advertise-address=" + host,
		"--endpoint-reconciler-type=none", // It refuses a loopback address.
		"--service-cluster-ip-range=10.96.0.0/24",
		"--tls-cert-file=" + WriteFile(t, "tls.crt", chain),
		"--tls-private-key-file=" + WriteFile(t, "tls.key", key),
		"--token-auth-file=" + WriteFile(t, "tokens.csv", []byte(c.AdminToken+",admin,admin,system:masters\n")),
		"--authorization-mode=RBAC",
		"--service-account-issuer=" + c.URL,
		"--service-account-key-file=" + signingKeyFile,
		"--service-account-signing-key-file=" + signingKeyFile,
		// These wait for controllers: for a default account, and to lift a taint.
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
		"--enable-priority-and-fairness=false",
	}, flags...)...).Await(func() error {
		return c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(t.Context()).Error()
	})
	return c
}

func startEtcd(t testing.TB) (url string) {
	t.Helper()
	url, peer := "http://"+process.FreeAddress(t), "http://"+process.FreeAddress(t)
	process.Start(t, nil, "etcd",
		"--data-dir="+filepath.Join(t.TempDir(), "etcd"),
		"--listen-client-urls="+url,
		"--advertise-client-urls="+url,
		"--listen-peer-urls="+peer,
		"--initial-advertise-peer-urls="+peer,
		"--initial-cluster=default="+peer,
		"--unsafe-no-fsync",
	).Await(process.Answers(t, url+"/health"))
	return url
}

// Config returns the settings of a client that has this token and no rate limit.
func (c *Cluster) Config(token string) *rest.Config {
	return &rest.Config{Host: c.URL, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: c.CA}, QPS: -1}
}

// WriteFile writes a file that lasts as long as the test, and returns its path.
func WriteFile(t testing.TB, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}
