// Package journaltest has the contract of a [nodegroup.Journal] as a test, and an API
// server for the journal in a ConfigMap.
package journaltest

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// Store is an empty place that journals keep their entries in.
type Store struct {
	// Open returns a journal on the store, as another process would have it.
	Open func() nodegroup.Journal
	// Reset, if set, deletes everything behind the journals' backs.
	Reset func()
}

const key = "scaleway/11111111-1111-4111-8111-111111111111"

// Contract tests what every journal must do. Each part calls newStore once.
func Contract(t *testing.T, newStore func(*testing.T) Store) {
	for name, test := range map[string]func(*testing.T, Store){
		"a save needs the current version":   needsCurrentVersion,
		"keys and data come back unchanged":  keepsKeysAndData,
		"versions never repeat":              neverRepeatsVersions,
		"no update of one key is lost":       losesNoUpdate,
		"other keys cause no conflict":       keepsKeysApart,
		"a load shows every save that ended": showsEndedSaves,
	} {
		t.Run(name, func(t *testing.T) { test(t, newStore(t)) })
	}
}

// Entry returns data in the ledger's format, with that many bytes of history and of
// pending writes.
func Entry(idleSince time.Time, history, pending int) []byte {
	return fmt.Appendf(nil, `{"version":1,"idleSince":%q,"history":%q,"pending":%q}`,
		idleSince.Format(time.RFC3339), strings.Repeat("h", history), strings.Repeat("p", pending))
}

// Save saves over whatever the key has, and returns the new version.
func Save(t *testing.T, j nodegroup.Journal, key string, data []byte) string {
	t.Helper()
	_, version := Load(t, j, key)
	version, err := j.Save(t.Context(), key, data, version)
	require.NoError(t, err)
	require.NotEmpty(t, version)
	return version
}

// Load is a Load that must succeed.
func Load(t *testing.T, j nodegroup.Journal, key string) (data, version string) {
	t.Helper()
	content, version, err := j.Load(t.Context(), key)
	require.NoError(t, err)
	return string(content), version
}

func conflicts(t *testing.T, j nodegroup.Journal, key, version string) {
	t.Helper()
	_, err := j.Save(t.Context(), key, []byte(`"refused"`), version)
	require.ErrorIs(t, err, nodegroup.ErrConflict)
}

func needsCurrentVersion(t *testing.T, store Store) {
	a, b := store.Open(), store.Open()
	none, version, err := a.Load(t.Context(), key)
	require.NoError(t, err)
	require.Nil(t, none)
	require.Empty(t, version)
	conflicts(t, a, key, "made-up")

	first := Save(t, b, key, []byte("1"))
	conflicts(t, a, key, "")
	second := Save(t, b, key, []byte("2"))
	conflicts(t, a, key, first)
	conflicts(t, a, "scaleway/other", second)

	// The version need not have come from this journal.
	third, err := a.Save(t.Context(), key, []byte("3"), Save(t, b, key, []byte("2")))
	require.NoError(t, err)
	data, version := Load(t, b, key)
	assert.Equal(t, []string{"3", third}, []string{data, version})
}

func keepsKeysAndData(t *testing.T, store Store) {
	long := "rancher/" + strings.Repeat("x", 400)
	keys := []string{"rancher/uid/pool", "rancher/uid_pool", "rancher/uid/Pool", "rancher/../../up", "datacrunch/grüße \"a\"\n", long + "1", long + "2"}
	content := func(i int) string { return fmt.Sprintf("{ \"é<&>\\u00e9\":\n%d }\n", i) }
	for i, key := range keys {
		Save(t, store.Open(), key, []byte(content(i)))
	}
	large := Entry(time.Now(), 200_000, 200_000)
	Save(t, store.Open(), key, large)
	for i, key := range keys {
		data, _ := Load(t, store.Open(), key)
		assert.Equal(t, content(i), data, key)
	}
	data, _ := Load(t, store.Open(), key)
	assert.True(t, data == string(large), "a large entry changed")
}

func neverRepeatsVersions(t *testing.T, store Store) {
	j := store.Open()
	var versions []string
	for i := range 6 {
		if i == 3 && store.Reset != nil {
			store.Reset()
			conflicts(t, j, key, versions[i-1])
		}
		version := Save(t, j, key, []byte("{}"))
		require.NotContains(t, versions, version)
		versions = append(versions, version)
	}
	conflicts(t, j, key, versions[2])
}

// concurrently runs eight writers, two on each journal.
func concurrently(store Store, write func(i int, j nodegroup.Journal)) {
	var writers sync.WaitGroup
	for i := range 4 {
		j := store.Open()
		writers.Go(func() { write(2*i, j) })
		writers.Go(func() { write(2*i+1, j) })
	}
	writers.Wait()
}

func losesNoUpdate(t *testing.T, store Store) {
	concurrently(store, func(_ int, j nodegroup.Journal) {
		for added := 0; added < 5; {
			data, version, err := j.Load(t.Context(), key)
			if err == nil {
				n, _ := strconv.Atoi(string(data)) // No entry is 0.
				_, err = j.Save(t.Context(), key, []byte(strconv.Itoa(n+1)), version)
			}
			if err == nil {
				added++
			} else if !errors.Is(err, nodegroup.ErrConflict) {
				t.Error(err)
				return
			}
		}
	})
	data, _ := Load(t, store.Open(), key)
	assert.Equal(t, "40", data)
}

func keepsKeysApart(t *testing.T, store Store) {
	concurrently(store, func(i int, j nodegroup.Journal) {
		var version string
		var err error
		for n := 1; n <= 5 && assert.NoError(t, err); n++ {
			version, err = j.Save(t.Context(), key+strconv.Itoa(i), []byte(strconv.Itoa(n)), version)
		}
	})
	for i := range 8 {
		data, _ := Load(t, store.Open(), key+strconv.Itoa(i))
		assert.Equal(t, "5", data)
	}
}

func showsEndedSaves(t *testing.T, store Store) {
	reader := store.Open()
	concurrently(store, func(i int, j nodegroup.Journal) {
		var saved string
		for range 5 {
			var err error
			saved, err = j.Save(t.Context(), key+strconv.Itoa(i), []byte("{}"), saved)
			_, loaded, loadErr := reader.Load(t.Context(), key+strconv.Itoa(i))
			assert.NoError(t, errors.Join(err, loadErr))
			assert.Equal(t, saved, loaded)
		}
	})
}
