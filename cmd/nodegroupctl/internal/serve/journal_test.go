package serve_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/journaltest"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

const (
	required  = "--require-cluster-journal"
	inCluster = `nodegroupkit_journal_in_cluster{cloud="scaleway"} `
)

func (p *process) metrics() string {
	_, page := p.get("/metrics")
	return page
}

func TestWithNoClusterTheJournalIsLocal(t *testing.T) {
	p := start(t)
	assert.Contains(t, p.logged("the journal is local").Error, "no cluster")
	assert.Contains(t, p.metrics(), inCluster+"0")
	require.ErrorIs(t, refusal(t, required), nodegroup.ErrInvalid)
}

func TestWithoutTheRightTheJournalIsLocal(t *testing.T) {
	for _, method := range []string{"GET ", "PATCH "} {
		cluster := journaltest.NewAPIServer(t)
		cluster.Forbid(method + journaltest.ConfigMapPath)
		kubeconfig := "--kubeconfig=" + cluster.Kubeconfig(t)
		require.ErrorIs(t, refusal(t, kubeconfig, required), nodegroup.ErrDenied)

		p := start(t, kubeconfig)
		assert.Contains(t, p.logged("the journal is local").Error, "forbidden")
		assert.Contains(t, p.metrics(), inCluster+"0")
		require.NoError(t, p.call(plainText, "NodeGroupIncreaseSize", increase(p.cloud.Truth("pool").ID, 1)))
		assert.Nil(t, cluster.Data())
	}
}

func TestAClusterThatIsDownAtTheStartIsKept(t *testing.T) {
	cluster := journaltest.NewAPIServer(t)
	cluster.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusBadGateway) })
	p := start(t, "--kubeconfig="+cluster.Kubeconfig(t), required)
	p.logged("the cluster's journal does not answer")
	assert.Contains(t, p.metrics(), inCluster+"1")

	grow := increase(p.cloud.Truth("pool").ID, 1)
	require.ErrorContains(t, p.call(plainText, "NodeGroupIncreaseSize", grow), "journal")
	assert.Empty(t, p.cloud.Requests(sim.Writes))
	cluster.Intercept(nil)
	require.NoError(t, p.call(plainText, "NodeGroupIncreaseSize", grow))
	assert.Len(t, cluster.Data(), 1)
}
