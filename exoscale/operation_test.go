package exoscale

import (
	"errors"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/exoscalesim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

func TestConcurrentDeletesBecomeOneEvict(t *testing.T) {
	for _, face := range append(kinds, restrictedSKS) {
		on(t, face, workers(12), func(t *testing.T, b bench) {
			client := b.connect(naming("workers"))
			var deletes sync.WaitGroup
			for _, ref := range b.refs("workers")[2:] {
				deletes.Go(func() {
					_, err := client.DeleteNodes(t.Context(), "workers", []nodegroup.NodeRef{ref})
					assert.NoError(t, err)
				})
			}
			deletes.Wait()
			assert.Len(t, b.Requests(sim.Writes), 1)
			assert.True(t, b.Truth("workers").Changing, "the calls return before the operation ends")
			assert.Equal(t, 2, b.Truth("workers").Target)
		})
	}
}

func TestEachFormOfShortageKeepsItsReason(t *testing.T) {
	for lack, kind := range map[error]error{sim.ErrQuota: nodegroup.ErrQuota, sim.ErrNoStock: nodegroup.ErrNoCapacity} {
		for _, form := range []sim.Shortage{sim.ShortageRefuses, sim.ShortageFailsOperation, sim.ShortageLeavesSlots} {
			for _, face := range append(kinds, restrictedSKS) {
				on(t, face.Vary(lack.Error(), func(b *sim.Behavior) { b.Shortage = form }), workers(2), func(t *testing.T, b bench) {
					client := b.connect(naming("workers"))
					b.SetStock("workers", 0, lack)
					_, err := client.Resize(t.Context(), "workers", nodegroup.By(1))
					if form != sim.ShortageRefuses {
						require.NoError(t, err)
						_, err = nodegroup.Wait(t.Context(), client, "workers")
					}
					require.ErrorIs(t, err, kind)
					assert.Len(t, b.Requests(sim.Writes), 1)
				})
			}
		}
	}
}

func TestAShortageThatNothingReportsCanBeTakenBack(t *testing.T) {
	on(t, exoscalesim.Pools.Vary("slots", func(b *sim.Behavior) { b.Shortage = sim.ShortageLeavesSlots }), workers(2), func(t *testing.T, b bench) {
		b.edit(b.Truth("workers").ID, func(o sim.Object) { o["state"], o["error-reason"] = "running", nil })
		b.SetStock("workers", 0, sim.ErrQuota)
		client := b.connect(naming("workers"))
		for _, size := range []int{4, 2} {
			_, err := client.Resize(t.Context(), "workers", nodegroup.To(size))
			require.NoError(t, err)
			assert.Len(t, b.nodes(client, "workers"), size)
		}
		assert.Empty(t, b.Casualties())
	})
}

func TestAnEvictionThatFailsLaterShowsOnItsNode(t *testing.T) {
	for _, end := range []string{`"state":"failure","reason":"busy"`, `"state":"timeout"`} {
		on(t, exoscalesim.SKS, workers(3), func(t *testing.T, b bench) {
			client, victim := b.connect(inCluster), b.refs("workers")[:1]
			b.answer(sim.Writes, http.StatusOK, `{"id":"1","state":"pending"}`)
			b.answer(under("/v2/operation/1"), http.StatusOK, `{"id":"1",`+end+`}`)
			_, err := client.DeleteNodes(t.Context(), "workers", victim)
			require.NoError(t, err)
			node := b.nodes(client, "workers")[0]
			assert.Equal(t, nodegroup.StateRunning, node.State)
			assert.Contains(t, end, `"`+node.Failure.Code+`"`)
			assert.Equal(t, 3, b.group(client, "workers").TargetSize)

			_, err = client.DeleteNodes(t.Context(), "workers", victim)
			require.NoError(t, err)
			assert.Equal(t, 2, b.Truth("workers").Target)
		})
	}
}

func TestAnOperationThatIsForgottenIsLeftToTheReadings(t *testing.T) {
	on(t, exoscalesim.SKS, workers(1), func(t *testing.T, b bench) {
		client := b.connect(inCluster)
		b.answer(under("/v2/operation"), http.StatusNotFound, `{"message":"Not found"}`)
		for range 2 {
			_, err := client.Resize(t.Context(), "workers", nodegroup.By(1))
			require.NoError(t, err)
		}
		assert.Equal(t, 3, b.Truth("workers").Target)
	})
}

func TestTheReplyToAWrite(t *testing.T) {
	for reply, want := range map[string]error{
		`{"id":"1","state":"success"}`:                                               nil,
		`{"id":"1","state":"failure","reason":"conflict"}`:                           nodegroup.ErrBusy,
		`{"id":"1","state":"failure","reason":"incorrect"}`:                          nodegroup.ErrInvalid,
		`{"id":"1","state":"failure","reason":"unsupported"}`:                        errors.ErrUnsupported,
		`{"id":"1","state":"failure","reason":"forbidden","message":"Quota is hit"}`: nodegroup.ErrQuota,
		`{"id":"1","state":"failure","reason":"partial","message":"Quota is hit"}`:   nodegroup.ErrOutcomeUnknown,
		`{"id":"1","state":"failure","reason":"fault"}`:                              nodegroup.ErrOutcomeUnknown,
		`{"id":"1","state":"timeout"}`:                                               nodegroup.ErrOutcomeUnknown,
		`{}`:                                                                         nodegroup.ErrOutcomeUnknown,
		`<html>`:                                                                     nodegroup.ErrOutcomeUnknown,
	} {
		receipt, err := scaling(t, replaying(t, []byte(reply)))
		require.ErrorIs(t, err, want, reply)
		assert.Nil(t, receipt.Operation)
	}
}

func TestEachAttemptIsSignedAfresh(t *testing.T) {
	on(t, exoscalesim.SKS, workers(2), func(t *testing.T, b bench) {
		client, began := b.connect(inCluster, nodegroup.WithRetry(transport.Policy{MaxWait: time.Hour, CallTimeout: time.Hour})), time.Now()
		b.answer(under("/v2/sks-cluster"), http.StatusTooManyRequests, `{"error":"Too many requests","retry_after":660.5}`)
		require.NoError(t, client.Refresh(t.Context()))
		assert.Greater(t, time.Since(began), signatureLife)
		assert.Empty(t, b.Requests(func(r sim.Request) bool { return r.Status == http.StatusForbidden }))
	})
}
