package serve

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// The flags are only checked here: no socket is opened.
func TestOnlyLoopbackIsServedWithoutMutualTLS(t *testing.T) {
	for address, loopback := range map[string]bool{
		"127.0.0.1:8086": true, "127.8.0.1:8086": true, "[::1]:8086": true, "localhost:8086": true,
		":8086": false, "0.0.0.0:8086": false, "[::]:8086": false, "192.0.2.1:8086": false, "localhost.example:8086": false,
	} {
		f := flags{listen: address, httpListen: ":8087", logLevel: "info"}
		_, err := f.check()
		assert.Equal(t, loopback, err == nil, "%s: %v", address, err)

		f.tls = tlsFiles{"tls.crt", "tls.key", "ca.crt"}
		_, err = f.check()
		assert.NoError(t, err, address)
	}
}
