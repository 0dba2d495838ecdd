package serve_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/credentials"
)

// identity is a self-signed certificate for 127.0.0.1 and its key, in PEM.
type identity struct{ cert, key string }

func newIdentity(t *testing.T) identity {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	return identity{
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	}
}

// trusting returns a client's settings, with the identities that it presents.
func trusting(t *testing.T, server identity, own ...identity) credentials.TransportCredentials {
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM([]byte(server.cert))
	for _, id := range own {
		pair, err := tls.X509KeyPair([]byte(id.cert), []byte(id.key))
		require.NoError(t, err)
		config.Certificates = append(config.Certificates, pair)
	}
	return credentials.NewTLS(config)
}

type tlsFiles struct{ cert, key, clientCA string }

func writeTLS(t *testing.T, server, client identity) (tlsFiles, []string) {
	dir := t.TempDir()
	f := tlsFiles{filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"), filepath.Join(dir, "ca.crt")}
	write(t, f.cert, server.cert)
	write(t, f.key, server.key)
	write(t, f.clientCA, "\uFEFF"+strings.ReplaceAll(client.cert, "\n", "\r\n"))
	return f, []string{"--tls-cert", f.cert, "--tls-key", f.key, "--tls-client-ca", f.clientCA}
}

func TestMutualTLSAdmitsOnlyItsClientsAndRotates(t *testing.T) {
	server, client, nextServer, nextClient := newIdentity(t), newIdentity(t), newIdentity(t), newIdentity(t)
	files, args := writeTLS(t, server, client)
	p := start(t, args...)
	require.NoError(t, p.call(trusting(t, server, client), "GPULabel", nothing))
	for _, stranger := range []credentials.TransportCredentials{plainText, trusting(t, server), trusting(t, server, nextClient)} {
		require.Error(t, p.call(stranger, "GPULabel", nothing))
	}

	write(t, files.cert, nextServer.cert)
	require.NoError(t, p.call(trusting(t, server, client), "GPULabel", nothing), "halfway, the old pair serves")
	write(t, files.key, nextServer.key)
	write(t, files.clientCA, nextClient.cert)
	require.NoError(t, p.call(trusting(t, nextServer, nextClient), "GPULabel", nothing))
	require.Error(t, p.call(trusting(t, nextServer, client), "GPULabel", nothing))
}

func TestUnusableTLSFilesAreRefusedAtTheStart(t *testing.T) {
	server, other := newIdentity(t), newIdentity(t)
	files, args := writeTLS(t, server, other)
	require.ErrorContains(t, refusal(t, append(args, "--tls-key", files.key+".missing")...), "tls.key.missing")
	write(t, files.clientCA, other.key)
	require.ErrorContains(t, refusal(t, args...), "holds no PEM certificate")
	write(t, files.key, other.key)
	require.ErrorContains(t, refusal(t, args...), "does not match")
}
