package exoscalesim

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

const host = "api-" + Zone + ".exoscale.com"

// ServeStock serves the cloud to the Cluster Autoscaler's own provider, and returns
// the environment to run that with. It writes a certificate into dir.
//
// The provider always calls https://ENVIRONMENT-ZONE.exoscale.com. So it gets a proxy
// on loopback that leads this one host to the simulator, and refuses any other.
func ServeStock(cloud *sim.Cloud, dir string) (env []string, stop func(), err error) {
	certificate, err := selfSigned()
	if err != nil {
		return nil, nil, err
	}
	trusted := filepath.Join(dir, "exoscale.crt")
	if err := os.WriteFile(trusted, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}), 0o600); err != nil {
		return nil, nil, err
	}
	api := httptest.NewUnstartedServer(cloud)
	api.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	api.StartTLS()
	proxy := httptest.NewServer(tunnel(api.Listener.Addr().String()))
	return []string{
		"EXOSCALE_ZONE=" + Zone, "EXOSCALE_API_KEY=" + APIKey, "EXOSCALE_API_SECRET=" + cloud.Secret(), "EXOSCALE_API_ENVIRONMENT=api",
		"HTTPS_PROXY=" + proxy.URL, "NO_PROXY=localhost", "SSL_CERT_FILE=" + trusted,
	}, func() { proxy.Close(); api.Close() }, nil
}

func tunnel(address string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Host != host+":443" {
			http.Error(w, "only the simulator is behind this proxy", http.StatusForbidden)
			return
		}
		server, err := net.Dial("tcp", address)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer server.Close() //nolint:errcheck // The tunnel is over.
		client, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		// Either side's failure ends the tunnel, which is all there is to say.
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			_, _ = io.Copy(client, server)
			_ = client.Close()
		}()
		_, _ = io.Copy(server, client)
	}
}

func selfSigned() (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{DNSNames: []string{host}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}
