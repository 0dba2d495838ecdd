package journaltest_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/nodegroupkit/nodegroupkit/internal/journaltest"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/filejournal"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube/journal"
)

func TestMemory(t *testing.T) {
	journaltest.Contract(t, func(*testing.T) journaltest.Store {
		j := &nodegroup.MemoryJournal{}
		return journaltest.Store{Open: func() nodegroup.Journal { return j }}
	})
}

func TestFiles(t *testing.T) {
	journaltest.Contract(t, func(t *testing.T) journaltest.Store {
		dir := filepath.Join(t.TempDir(), "not", "made")
		return journaltest.Store{
			Open:  func() nodegroup.Journal { return filejournal.New(dir) },
			Reset: func() { require.NoError(t, os.RemoveAll(dir)) },
		}
	})
}

func TestConfigMap(t *testing.T) {
	journaltest.Contract(t, func(t *testing.T) journaltest.Store {
		cluster := journaltest.NewAPIServer(t)
		return journaltest.Store{
			Open: func() nodegroup.Journal {
				j, err := journal.New(&rest.Config{Host: cluster.URL})
				require.NoError(t, err)
				return j
			},
			Reset: func() { cluster.SetData(nil) },
		}
	})
}
