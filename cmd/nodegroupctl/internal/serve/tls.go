package serve

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"

	"github.com/nodegroupkit/nodegroupkit/internal/textfile"
)

// tlsFiles are the paths of what mutual TLS needs.
type tlsFiles struct{ cert, key, clientCA string }

func (f tlsFiles) given() bool { return f != tlsFiles{} }

func (f tlsFiles) check() error {
	var missing []string
	for _, flag := range [][2]string{{"--tls-cert", f.cert}, {"--tls-key", f.key}, {"--tls-client-ca", f.clientCA}} {
		if flag[1] == "" {
			missing = append(missing, flag[0])
		}
	}
	if f.given() && len(missing) > 0 {
		return fmt.Errorf("mutual TLS also needs %s", strings.Join(missing, " and "))
	}
	return nil
}

func (f tlsFiles) load() (*tls.Config, error) {
	var pems [3][]byte
	for i, path := range []string{f.cert, f.key, f.clientCA} {
		var err error
		if pems[i], err = textfile.Read(path); err != nil {
			return nil, fmt.Errorf("mutual TLS: %w", err)
		}
	}
	pair, err := tls.X509KeyPair(pems[0], pems[1])
	if err != nil {
		return nil, fmt.Errorf("--tls-cert %q and --tls-key %q: %w", f.cert, f.key, err)
	}
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM(pems[2]) {
		return nil, fmt.Errorf("--tls-client-ca %q holds no PEM certificate", f.clientCA)
	}
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{pair},
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ClientCAs:    authorities,
		// A resumed session would not be shown the new certificate.
		SessionTicketsDisabled: true,
	}, nil
}

// reloading returns a configuration that reads the files for each new connection.
// While they are unusable, as halfway through a rotation, the last good ones serve.
func (f tlsFiles) reloading(log *slog.Logger) (*tls.Config, error) {
	first, err := f.load()
	if err != nil {
		return nil, err
	}
	var good atomic.Pointer[tls.Config]
	good.Store(first)
	return &tls.Config{
		MinVersion: tls.VersionTLS13,
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
			if latest, err := f.load(); err != nil {
				log.Warn("the TLS files cannot be used, so the last good ones are", "error", err)
			} else {
				good.Store(latest)
			}
			return good.Load(), nil
		},
	}, nil
}
