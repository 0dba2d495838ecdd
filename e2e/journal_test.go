package e2e_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodegroupkit/nodegroupkit/e2e/internal/chart"
	"github.com/nodegroupkit/nodegroupkit/e2e/internal/kubetest"
	"github.com/nodegroupkit/nodegroupkit/internal/journaltest"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube/journal"
)

const journalName = "nodegroupkit-journal"

func TestJournalUnderTheChartsRole(t *testing.T) {
	t.Parallel()
	const namespace = "autoscaling"
	cluster := kubetest.Start(t)
	chart.Namespace(t, cluster, namespace)
	pod := chart.Install(t, cluster, namespace, `{config: {clouds: [{scaleway: {}}]}}`)
	configMaps := cluster.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	token := cluster.Token(t, namespace, pod.Spec.ServiceAccountName)
	open := func() nodegroup.Journal {
		j, err := journal.New(cluster.Config(token))
		require.NoError(t, err)
		return j
	}
	reset := func() {
		journaltest.Save(t, open(), "any/key", []byte("{}"))
		require.NoError(t, configMaps.Delete(t.Context(), journalName, metav1.DeleteOptions{}))
	}

	require.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.NoError(c, open().(*journal.Journal).Check(t.Context()))
	}, time.Minute, 100*time.Millisecond)
	_, err := configMaps.Get(t.Context(), journalName, metav1.GetOptions{})
	require.ErrorContains(t, err, "not found", "neither Helm nor Check creates it")

	journaltest.Contract(t, func(*testing.T) journaltest.Store {
		reset()
		return journaltest.Store{Open: open, Reset: reset}
	})

	t.Run("it is full before the API server refuses it", func(t *testing.T) {
		reset()
		j, pending := open(), journaltest.Entry(time.Now().Add(time.Hour), 0, 150_000)
		for _, key := range []string{"a/1", "a/2", "a/3", "a/4", "a/5", "a/6"} {
			journaltest.Save(t, j, key, pending)
		}
		_, err := j.Save(t.Context(), "a/7", pending, "")
		require.ErrorContains(t, err, "is full")
	})
}
