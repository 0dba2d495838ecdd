package journal

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/journaltest"
	"github.com/nodegroupkit/nodegroupkit/internal/testenv"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/filejournal"
)

const advice, machine = "try without", "scaleway://instance/fr-par-1/1"

// user has a kubeconfig whose current context is the cluster.
type user struct {
	*journaltest.APIServer
	t     *testing.T
	files nodegroup.Journal
	log   bytes.Buffer
}

func newUser(t *testing.T) *user {
	u := &user{APIServer: journaltest.NewAPIServer(t), t: t, files: filejournal.New(testenv.Isolate(t))}
	t.Setenv("KUBECONFIG", u.Kubeconfig(t))
	return u
}

// twoClouds has a group with a machine and a slot, and an empty group.
type twoClouds struct{}

func (twoClouds) Snapshot() *nodegroup.Snapshot {
	return &nodegroup.Snapshot{Groups: []*nodegroup.GroupSnapshot{
		{Group: nodegroup.Group{Cloud: "scaleway"}, Nodes: []nodegroup.Node{{Name: "worker", ProviderID: machine}, {ID: "slot"}}},
		{Group: nodegroup.Group{Cloud: "datacrunch"}},
	}}
}

func (u *user) selects(options Options) *Selector {
	options.Advice, options.Logger = advice, slog.New(slog.NewTextHandler(&u.log, nil))
	s, err := Select(options)
	require.NoError(u.t, err)
	s.Add(twoClouds{})
	return s
}

// savesTo saves an entry, and says where it went.
func (u *user) savesTo(s *Selector, key string) string {
	u.t.Helper()
	saved := journaltest.Save(u.t, s, key, empty)
	_, loaded := journaltest.Load(u.t, s, key)
	require.Equal(u.t, saved, loaded)
	if _, inFiles := journaltest.Load(u.t, u.files, key); inFiles == saved {
		require.Contains(u.t, s.ResetHint(key), "delete the file")
		return "files"
	}
	_, inCluster := journaltest.Load(u.t, open(u.t, u.APIServer), key)
	require.Equal(u.t, saved, inCluster)
	require.Contains(u.t, s.ResetHint(key), "kubectl")
	return "cluster"
}

func (u *user) isRefused(s *Selector, key string, kind error) {
	u.t.Helper()
	_, version, err := s.Load(u.t.Context(), key)
	if err == nil {
		_, err = s.Save(u.t.Context(), key, empty, version)
	}
	require.ErrorIs(u.t, err, kind)
	require.ErrorContains(u.t, err, advice)
	_, inFiles := journaltest.Load(u.t, u.files, key)
	require.Empty(u.t, inFiles)
}

func TestWithNoClusterTheFilesAreUsed(t *testing.T) {
	u := newUser(t)
	u.AddNode("worker", machine)
	assert.Equal(t, "files", u.savesTo(u.selects(Options{NoCluster: true}), key))
	require.NoError(t, os.Remove(os.Getenv("KUBECONFIG")))
	assert.Equal(t, "files", u.savesTo(u.selects(Options{}), key))
	assert.Empty(t, u.Requests())
	assert.Empty(t, u.log.String())
}

func TestANamedClusterIsUsedForEveryCloud(t *testing.T) {
	u := newUser(t)
	for _, options := range []Options{{Kubeconfig: u.Kubeconfig(t)}, {Context: "test"}, {Required: true}} {
		u.SetData(nil)
		assert.Equal(t, "cluster", u.savesTo(u.selects(options), "datacrunch/a"))
	}
	assert.NotContains(t, u.Requests(), listNodes)
}

func TestANamedClusterMustExist(t *testing.T) {
	u := newUser(t)
	refused := func(options Options) {
		_, err := Select(options)
		require.ErrorIs(t, err, nodegroup.ErrInvalid, "%+v", options)
	}
	refused(Options{Context: "other"})
	refused(Options{Kubeconfig: u.Kubeconfig(t) + ".missing"})
	refused(Options{Context: "test", NoCluster: true})
	require.NoError(t, os.Remove(os.Getenv("KUBECONFIG")))
	refused(Options{Required: true})
}

func TestTheCurrentClusterIsUsedForTheCloudsThatItHasNodesOf(t *testing.T) {
	u := newUser(t)
	u.AddNode("worker", "")
	u.AddNode("worker", "scaleway://instance/fr-par-1/2")
	assert.Equal(t, "files", u.savesTo(u.selects(Options{}), key))
	assert.Nil(t, u.Data())

	// It is on the second page. What was loaded from the files is no ground for a write.
	u.AddNode("any", strings.ToUpper(machine))
	s := u.selects(Options{})
	_, version := journaltest.Load(t, s, key)
	_, err := s.Save(t.Context(), key, empty, version)
	require.ErrorIs(t, err, nodegroup.ErrConflict)
	assert.Equal(t, "cluster", u.savesTo(s, key))
	assert.Equal(t, "files", u.savesTo(s, "datacrunch/a"))
}

func TestTheCurrentClusterIsUsedForTheCloudsThatItHasEntriesOf(t *testing.T) {
	u := newUser(t)
	journaltest.Save(t, open(t, u.APIServer), "datacrunch/a", empty)
	journaltest.Save(t, open(t, u.APIServer), "scaleway/of-another-account", empty)
	s := u.selects(Options{})
	// It is enough that the client has asked for the entry.
	gaveUp, cancel := context.WithCancel(t.Context())
	cancel()
	_, _, err := s.Load(gaveUp, "datacrunch/a")
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, "cluster", u.savesTo(s, "datacrunch/b"))
	assert.Equal(t, "files", u.savesTo(s, key))
}

func TestASaveIsRefusedUnlessTheClusterIsKnownToBeAStrangers(t *testing.T) {
	u := newUser(t)
	u.Forbid(listNodes)
	u.isRefused(u.selects(Options{}), key, nodegroup.ErrDenied)
	u.isRefused(u.selects(Options{}), "rancher/not-listed", nodegroup.ErrUnavailable)
	u.Forbid(getJournal)
	u.isRefused(u.selects(Options{}), "datacrunch/empty", nodegroup.ErrDenied)
	assert.Equal(t, "files", u.savesTo(u.selects(Options{}), other))

	u.AddNode("worker", machine)
	u.isRefused(u.selects(Options{}), key, nodegroup.ErrDenied)
	u.Forbid(patchJournal)
	u.isRefused(u.selects(Options{}), key, nodegroup.ErrDenied)
}

func TestABrokenKubeconfigStopsOnlyWrites(t *testing.T) {
	u := newUser(t)
	require.NoError(t, os.WriteFile(os.Getenv("KUBECONFIG"), []byte("clusters: ["), 0o600))
	u.isRefused(u.selects(Options{}), key, nodegroup.ErrInvalid)
	journaltest.Load(t, u.selects(Options{ForReading: true}), key)
	assert.Contains(t, u.log.String(), "cannot use the kubeconfig")
}

func TestASilentClusterIsLeftOutOfReadsAndStopsWrites(t *testing.T) {
	u := newUser(t)
	inFiles := journaltest.Save(t, u.files, other, empty)
	u.Silence()
	s := u.selects(Options{ForReading: true})
	for range 3 {
		_, version := journaltest.Load(t, s, other)
		assert.Equal(t, inFiles, version)
	}
	u.isRefused(s, key, nodegroup.ErrUnavailable)
	assert.Len(t, u.Requests(), 1)
	assert.Equal(t, 1, strings.Count(u.log.String(), "going on without"))

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, _, err := u.selects(Options{}).Load(ctx, key)
	require.ErrorIs(t, err, nodegroup.ErrUnavailable)
	require.ErrorContains(t, err, advice)
}

func TestALocalEntryIsCarriedIntoTheCluster(t *testing.T) {
	u := newUser(t)
	assert.Equal(t, "files", u.savesTo(u.selects(Options{}), key))
	first, second := u.selects(Options{Context: "test"}), u.selects(Options{Context: "test"})
	data, version := journaltest.Load(t, first, key)
	assert.Equal(t, string(empty), data)

	assert.Equal(t, "cluster", u.savesTo(second, key))
	_, err := first.Save(t.Context(), key, empty, version)
	require.ErrorIs(t, err, nodegroup.ErrConflict)
}

// In a pod, client-go would take the pod's own cluster for it.
func TestANamedKubeconfigWithNoServerIsRefused(t *testing.T) {
	options := Options{Kubeconfig: newUser(t).Kubeconfig(t)}
	for _, content := range []string{"", "current-context: a\ncontexts: [{name: a, context: {cluster: missing}}]"} {
		require.NoError(t, os.WriteFile(options.Kubeconfig, []byte(content), 0o600))
		_, err := Cluster(options)
		require.ErrorIs(t, err, nodegroup.ErrInvalid)
		require.ErrorContains(t, err, "names no cluster")
		_, err = Select(options)
		require.ErrorContains(t, err, "names no cluster")
	}
}
