package journal

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/nodegroupkit/nodegroupkit/internal/journaltest"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/internal/envelope"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/internal/ledger"
)

const (
	key, other = "scaleway/a", "scaleway/b"

	getJournal   = "GET " + journaltest.ConfigMapPath
	patchJournal = "PATCH " + journaltest.ConfigMapPath
	listNodes    = "GET " + journaltest.NodesPath
)

var empty = []byte("{}")

func open(t *testing.T, cluster *journaltest.APIServer) *Journal {
	j, err := New(&rest.Config{Host: cluster.URL})
	require.NoError(t, err)
	return j
}

func TestALoadAndASaveAreOneRequestEach(t *testing.T) {
	cluster := journaltest.NewAPIServer(t)
	j := open(t, cluster)
	journaltest.Save(t, j, key, empty)
	journaltest.Save(t, j, key, empty)
	assert.Equal(t, []string{getJournal, patchJournal, patchJournal, getJournal, patchJournal}, cluster.Requests(), "the first Save creates the ConfigMap")
	assert.Nil(t, j.api.GetRateLimiter())
}

func TestConcurrentCallsShareRequests(t *testing.T) {
	const groups = 300
	cluster := journaltest.NewAPIServer(t)
	j := open(t, cluster)
	gathered := func(waiting func() int) journaltest.Interceptor {
		var once sync.Once
		return func(w http.ResponseWriter, r *http.Request, serve http.Handler) {
			once.Do(func() {
				assert.Eventually(t, func() bool { return waiting() == groups }, time.Minute, time.Millisecond)
			})
			serve.ServeHTTP(w, r)
		}
	}
	// Each first call is held until all the others wait behind it.
	behindAFirst := func(call func(key string) error) int {
		before := len(cluster.Requests())
		var calls sync.WaitGroup
		calls.Go(func() { assert.NoError(t, call("a/first")) })
		require.Eventually(t, func() bool { return len(cluster.Requests()) > before }, time.Minute, time.Millisecond)
		for i := range groups {
			calls.Go(func() { assert.NoError(t, call(fmt.Sprint("a/", i))) })
		}
		calls.Wait()
		return len(cluster.Requests()) - before
	}
	journaltest.Save(t, j, key, empty)
	cluster.Intercept(gathered(j.loads.waiting))
	assert.Equal(t, 2, behindAFirst(func(key string) error { _, _, err := j.Load(t.Context(), key); return err }))
	cluster.Intercept(gathered(j.saves.waiting))
	assert.Equal(t, 2, behindAFirst(func(key string) error { _, err := j.Save(t.Context(), key, empty, ""); return err }))
	assert.Len(t, cluster.Data(), groups+2)
}

func (b *batcher[C]) waiting() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next == nil {
		return 0
	}
	return len(b.next.calls)
}

func TestACallerThatLeavesFailsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var served []string
		b := batcher[string]{run: func(ctx context.Context, calls []*string) {
			time.Sleep(10 * time.Second)
			for _, call := range calls {
				served = append(served, fmt.Sprint(*call, " ", ctx.Err()))
			}
		}}
		var callers sync.WaitGroup
		call := func(name string, patience time.Duration, want error) {
			callers.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				defer cancel()
				assert.Equal(t, want, b.do(ctx, &name), name)
			})
			synctest.Wait()
		}
		call("alone", time.Second, context.DeadlineExceeded)
		call("leaves before", 5*time.Second, context.DeadlineExceeded)
		call("leaves during", 15*time.Second, context.DeadlineExceeded)
		call("stays", time.Minute, nil)
		callers.Wait()
		assert.Equal(t, []string{"alone context canceled", "leaves during <nil>", "stays <nil>"}, served)
	})
}

func TestAnotherWriterBetweenAnyTwoRequestsIsNotOverwritten(t *testing.T) {
	for _, theirs := range []string{key, other} {
		for at := range int32(3) {
			cluster := journaltest.NewAPIServer(t)
			var requests atomic.Int32
			cluster.Intercept(func(w http.ResponseWriter, r *http.Request, serve http.Handler) {
				if requests.Add(1) == at+1 {
					_, err := open(t, cluster).Save(t.Context(), theirs, []byte("1"), "")
					assert.NoError(t, err)
				}
				serve.ServeHTTP(w, r)
			})
			if _, err := open(t, cluster).Save(t.Context(), key, empty, ""); theirs == key {
				require.ErrorIs(t, err, nodegroup.ErrConflict)
			} else {
				require.NoError(t, err)
			}
			data, _ := journaltest.Load(t, open(t, cluster), theirs)
			assert.Equal(t, "1", data)
		}
	}
}

func TestASaveThatClientGoRepeatsIsNoConflict(t *testing.T) {
	cluster := journaltest.NewAPIServer(t)
	j := open(t, cluster)
	version := journaltest.Save(t, j, key, empty)
	cluster.Intercept(func(w http.ResponseWriter, r *http.Request, serve http.Handler) {
		cluster.Intercept(nil)
		serve.ServeHTTP(httptest.NewRecorder(), r)
		w.Header().Set("Retry-After", "0")
		w.WriteHeader(http.StatusGatewayTimeout)
	})
	saved, err := j.Save(t.Context(), key, empty, version)
	require.NoError(t, err)
	_, loaded := journaltest.Load(t, j, key)
	assert.Equal(t, saved, loaded)
}

func TestKindsOfFailure(t *testing.T) {
	for status, kind := range map[int]error{
		http.StatusUnauthorized: nodegroup.ErrDenied, http.StatusForbidden: nodegroup.ErrDenied, http.StatusBadGateway: nodegroup.ErrUnavailable,
		// These come from something that is not the API server.
		http.StatusNotFound: nodegroup.ErrUnavailable, http.StatusOK: nodegroup.ErrUnavailable,
	} {
		cluster := journaltest.NewAPIServer(t)
		cluster.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { http.Error(w, "a proxy", status) })
		j := open(t, cluster)
		_, _, loadErr := j.Load(t.Context(), key)
		_, saveErr := j.Save(t.Context(), key, empty, "")
		for _, err := range []error{loadErr, saveErr, j.Check(t.Context())} {
			require.ErrorIs(t, err, kind, status)
			require.ErrorContains(t, err, cluster.URL)
		}
	}
	_, err := open(t, journaltest.NewAPIServer(t)).Save(t.Context(), key, []byte("\xff"), "")
	require.ErrorIs(t, err, nodegroup.ErrInvalid)
}

func TestCheckChangesNothing(t *testing.T) {
	cluster := journaltest.NewAPIServer(t)
	require.NoError(t, open(t, cluster).Check(t.Context()))
	assert.Nil(t, cluster.Data())
	cluster.Forbid(patchJournal)
	require.ErrorIs(t, open(t, cluster).Check(t.Context()), nodegroup.ErrDenied)
}

func TestAnEntryThatCannotBeReadStopsOnlyItsKey(t *testing.T) {
	cluster := journaltest.NewAPIServer(t)
	j, whole := open(t, cluster), string(envelope.New(key, empty).Encode())
	for content, why := range map[string]string{whole[:len(whole)-1]: "cut short", strings.Replace(whole, `"format":1`, `"format":2`, 1): "later release"} {
		cluster.SetData(map[string]string{envelope.Name(key): content})
		_, _, loadErr := j.Load(t.Context(), key)
		_, saveErr := j.Save(t.Context(), key, empty, "")
		for _, err := range []error{loadErr, saveErr} {
			require.ErrorIs(t, err, nodegroup.ErrInvalid)
			require.ErrorContains(t, err, why)
			require.ErrorContains(t, err, `{"data":{"`+envelope.Name(key)+`":null}}`)
		}
		journaltest.Save(t, j, other, empty)
		assert.Equal(t, content, cluster.Data()[envelope.Name(key)])
	}
}

func TestRoomComesFromHistoryThenIdleEntriesAndNeverFromAPendingWrite(t *testing.T) {
	const tenth = maxSize / 10
	cluster := journaltest.NewAPIServer(t)
	j, now := open(t, cluster), time.Now()
	soon := now.Add(time.Hour)
	pending := journaltest.Save(t, j, "a/pending", journaltest.Entry(soon, 2*tenth, tenth))
	journaltest.Save(t, j, "a/older", journaltest.Entry(now.Add(-2*time.Hour), tenth, tenth))
	journaltest.Save(t, j, "a/newer", journaltest.Entry(now.Add(-time.Hour), tenth, tenth))
	journaltest.Save(t, j, "a/later", fmt.Appendf(nil, `{"version":1000,"history":%q}`, strings.Repeat("h", tenth)))
	tenths := func() (sizes [4]int) {
		for i, key := range []string{"a/older", "a/newer", "a/pending", "a/later"} {
			data, _ := journaltest.Load(t, j, key)
			sizes[i] = len(data) / tenth
		}
		return sizes
	}
	for size, want := range [][4]int{{2, 2, 3, 1}, {2, 2, 3, 1}, {1, 2, 3, 1}, {1, 1, 3, 1}, {1, 1, 1, 1}, {1, 1, 1, 1}, {0, 1, 1, 1}} {
		journaltest.Save(t, j, key, journaltest.Entry(soon, 0, size*tenth))
		require.Equal(t, want, tenths(), "beside %d tenths", size)
	}

	before := cluster.Data()
	_, err := j.Save(t.Context(), other, journaltest.Entry(soon, 0, 2*tenth), "")
	require.ErrorIs(t, err, nodegroup.ErrUnavailable)
	require.ErrorContains(t, err, "is full")
	require.True(t, assert.ObjectsAreEqual(before, cluster.Data()), "a refused Save changed the journal")

	// The writer whose history went can still record its outcome, with its history.
	_, err = open(t, cluster).Save(t.Context(), "a/pending", journaltest.Entry(now, 2*tenth, 0), pending)
	require.NoError(t, err)
}

func TestEntriesGoAfterThirtyIdleDays(t *testing.T) {
	cluster := journaltest.NewAPIServer(t)
	j, limit := open(t, cluster), time.Now().Add(-ledger.MaxIdle)
	journaltest.Save(t, j, other, journaltest.Entry(limit.Add(time.Hour), 0, 0))
	journaltest.Save(t, j, "a/idle", journaltest.Entry(limit.Add(-time.Hour), 0, 0))
	require.Len(t, cluster.Data(), 2)
	journaltest.Save(t, j, key, empty)
	assert.Len(t, cluster.Data(), 2)
	assert.NotContains(t, cluster.Data(), envelope.Name("a/idle"))
}
