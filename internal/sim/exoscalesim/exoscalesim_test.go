package exoscalesim

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	v3 "github.com/exoscale/egoscale/v3"
	"github.com/exoscale/egoscale/v3/credentials"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

func TestTheSignatureCoversTheWholeRequest(t *testing.T) {
	cloud := Pools.Open()
	later := time.Now().Add(time.Minute)
	status := func(key, secret string, expires time.Time, change func(*http.Request)) int {
		req, err := http.NewRequest(http.MethodGet, sim.URL+"/v2/instance?manager-type=instance-pool", strings.NewReader(""))
		require.NoError(t, err)
		require.NoError(t, v3.SignHTTPRequest(req, key, secret, expires))
		change(req)
		reply, err := cloud.HTTPClient().Do(req)
		require.NoError(t, err)
		defer reply.Body.Close()
		return reply.StatusCode
	}
	keep := func(*http.Request) {}
	assert.Equal(t, http.StatusOK, status(APIKey, cloud.Secret(), later, keep))
	assert.Equal(t, http.StatusForbidden, status("EXOother", cloud.Secret(), later, keep))
	assert.Equal(t, http.StatusForbidden, status(APIKey, "other", later, keep))
	assert.Equal(t, http.StatusForbidden, status(APIKey, cloud.Secret(), time.Now().Add(-time.Minute), keep))
	for name, change := range map[string]func(*http.Request){
		"path":          func(r *http.Request) { r.URL.Path = "/v2/instance-pool" },
		"query value":   func(r *http.Request) { r.URL.RawQuery += "s" },
		"further query": func(r *http.Request) { r.URL.RawQuery += "&labels=x" },
		"body":          func(r *http.Request) { r.Body = io.NopCloser(strings.NewReader("{}")) },
	} {
		assert.Equal(t, http.StatusForbidden, status(APIKey, cloud.Secret(), later, change), name)
	}
}

func TestTheSDKReachesTheSimulatorAsTheStockProviderDoes(t *testing.T) {
	cloud := SKS.Open(sim.GroupSpec{Name: "work", Size: 2})
	list, stop, err := ServeStock(cloud, t.TempDir())
	require.NoError(t, err)
	defer stop()
	env := map[string]string{}
	for _, entry := range list {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	certificate, err := os.ReadFile(env["SSL_CERT_FILE"])
	require.NoError(t, err)
	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM(certificate))
	proxy, err := url.Parse(env["HTTPS_PROXY"])
	require.NoError(t, err)
	sdk, err := v3.NewClient(credentials.NewStaticCredentials(env["EXOSCALE_API_KEY"], env["EXOSCALE_API_SECRET"]),
		v3.ClientOptWithEndpoint(v3.DEFra1),
		v3.ClientOptWithHTTPClient(&http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(proxy), TLSClientConfig: &tls.Config{RootCAs: roots}}}))
	require.NoError(t, err)

	clusters, err := sdk.ListSKSClusters(t.Context())
	require.NoError(t, err)
	cluster, err := clusters.FindSKSCluster(ClusterID)
	require.NoError(t, err)
	nodepool := cluster.Nodepools[0]
	_, err = sdk.ScaleInstancePool(t.Context(), nodepool.InstancePool.ID, v3.ScaleInstancePoolRequest{Size: 3})
	require.ErrorIs(t, err, v3.ErrForbidden, "SKS owns the pool")
	op, err := sdk.ScaleSKSNodepool(t.Context(), cluster.ID, nodepool.ID, v3.ScaleSKSNodepoolRequest{Size: 3})
	require.NoError(t, err)
	assert.Equal(t, v3.OperationStatePending, op.State)
	assert.Equal(t, 3, cloud.Truth("work").Target)
}
