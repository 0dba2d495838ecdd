package demo

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheClientReachesOnlyItsSimulator(t *testing.T) {
	own, other := httptest.NewServer(http.NotFoundHandler()), httptest.NewServer(http.NotFoundHandler())
	defer own.Close()
	defer other.Close()
	client := confinedTo(own.Listener.Addr().String())

	reply, err := client.Get(own.URL)
	require.NoError(t, err)
	reply.Body.Close()
	_, err = client.Get(other.URL) //nolint:bodyclose // There is no reply.
	require.ErrorContains(t, err, "not the demo's simulator")
}
