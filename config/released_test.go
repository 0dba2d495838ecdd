package config

import (
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/testenv"
)

// The samples are files that a release has read, so they are never edited. Since an
// unknown key is an error, a file that opens has been read whole.
func TestReleasedFilesStillOpen(t *testing.T) {
	want := map[string][]string{
		"manual-configuration.yaml": {"scw-scaleway [workers]"},
		"manual-scaleway.yaml":      {"scaleway [workers]"},
		"manual-exoscale.yaml":      {"exoscale [gpu workers]"},
		"manual-huaweicloud.yaml":   {"huaweicloud [gpu workers]"},
		"manual-rancher.yaml":       {"rancher [workers]"},
		"manual-datacrunch.yaml":    {"datacrunch []"},
		"example-datacrunch.yaml":   {"datacrunch [h100]"},
		"other-keys.yaml":           {"exoscale []", "huaweicloud []", "rancher []", "datacrunch []"},
		"simulate.yaml": {
			"scaleway/scaleway []", "exoscale-sks/exoscale [gpu workers]", "exoscale-pools/exoscale [gpu workers]",
			"huaweicloud-cce/huaweicloud []", "huaweicloud-as/huaweicloud [gpu workers]", "rancher/rancher []", "datacrunch/datacrunch []",
		},
	}
	samples, err := filepath.Glob("testdata/released/*.yaml")
	require.NoError(t, err)
	require.Len(t, samples, len(want))
	for _, sample := range samples {
		t.Run(filepath.Base(sample), func(t *testing.T) {
			clouds, err := Load(Source{File: installed(t, sample)})
			require.NoError(t, err)
			var got []string
			for _, cloud := range clouds {
				got = append(got, fmt.Sprint(cloud.Prefix+cloud.Name+" ", cloud.Groups))
			}
			assert.Equal(t, want[filepath.Base(sample)], got)
			_, err = Join(clouds)
			require.NoError(t, err)
		})
	}
}

// installed returns a copy of a sample, with the files and variables that it names.
func installed(t *testing.T, sample string) string {
	testenv.Isolate(t)
	for _, variable := range []string{"VERDA_CLIENT_ID", "VERDA_CLIENT_SECRET", "K3S_URL", "K3S_TOKEN"} {
		t.Setenv(variable, "value")
	}
	content, err := os.ReadFile(sample)
	require.NoError(t, err)
	path := saved(t, regexp.MustCompile(`/etc/[\w/.-]+`).ReplaceAllStringFunc(string(content), func(named string) string {
		if !strings.HasSuffix(named, ".crt") {
			return saved(t, "secret")
		}
		server := httptest.NewTLSServer(nil)
		defer server.Close()
		return saved(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	}))
	require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(path), "join-k3s.sh"), []byte("echo joining"), 0o600))
	return path
}
