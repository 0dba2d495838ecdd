package autoscaler_test

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The in-process provider imports this package into a program that has its own
// versions of all these.
func TestLinksNoServerAndNoCloud(t *testing.T) {
	linked, err := exec.Command("go", "list", "-deps", ".").Output()
	require.NoError(t, err)
	require.Contains(t, string(linked), "k8s.io/api/core/v1")
	for _, unwanted := range []string{"grpc", "prometheus", "client-go", "scaleway"} {
		assert.NotContains(t, string(linked), unwanted)
	}
}
