package rancher

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"

	"github.com/nodegroupkit/nodegroupkit/internal/textfile"
)

// trusting returns a copy of the client, which may be nil, that also trusts the
// certificates in caFile.
func trusting(client *http.Client, caFile string) (*http.Client, error) {
	certificates, err := textfile.Read(caFile)
	if err != nil {
		return nil, fmt.Errorf("caFile: %w", err)
	}
	base, standard := cmp.Or(cmp.Or(client, &http.Client{}).Transport, http.DefaultTransport).(*http.Transport)
	if !standard {
		return nil, errors.New("caFile cannot be added to an HTTP client whose Transport is not an *http.Transport")
	}
	base = base.Clone()
	base.TLSClientConfig = cmp.Or(base.TLSClientConfig, &tls.Config{MinVersion: tls.VersionTLS12})
	roots := base.TLSClientConfig.RootCAs
	if roots == nil {
		roots, _ = x509.SystemCertPool() // A system without roots trusts the file alone.
	}
	roots = cmp.Or(roots, x509.NewCertPool()).Clone()
	if !roots.AppendCertsFromPEM(certificates) {
		return nil, fmt.Errorf("caFile: %s holds no PEM certificate", caFile)
	}
	base.TLSClientConfig.RootCAs = roots
	return &http.Client{Transport: base}, nil
}
