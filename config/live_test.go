//go:build live

package config

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/nodegroup/drivertest"
)

// TestLive reads the account in the file that NODEGROUPKIT_CONFIG names. It is the
// one test that leaves this machine, and it changes nothing.
func TestLive(t *testing.T) {
	client, err := open(t, Source{File: os.Getenv("NODEGROUPKIT_CONFIG")})
	require.NoError(t, err)
	require.NoError(t, client.Refresh(t.Context()))
	drivertest.RunReadOnly(t, client)
}
