package exoscale

import (
	"net/http"
	"strings"
	"testing"

	v3 "github.com/exoscale/egoscale/v3"
	sdkcredentials "github.com/exoscale/egoscale/v3/credentials"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/exoscalesim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// When one of these fails, the SDK has improved, and some of internal/sdkcall can go.
func TestWhatTheSDKDoesByItself(t *testing.T) {
	list := func(body string) (*v3.ListInstancePoolsResponse, error) {
		cloud := sim.New(sim.Behavior{})
		cloud.Inject(sim.Fault{Effect: sim.Refuse, Status: http.StatusOK, Body: body})
		sdk, err := v3.NewClient(sdkcredentials.NewStaticCredentials("key", "secret"), v3.ClientOptWithEndpoint(sim.URL), v3.ClientOptWithHTTPClient(cloud.HTTPClient()))
		require.NoError(t, err)
		return sdk.ListInstancePools(t.Context())
	}
	pools, err := list(`{"instance-pools":[{"id":"a"}]}`)
	require.NoError(t, err)
	assert.Zero(t, pools.InstancePools[0].Size, "a missing size reads as 0")
	_, err = list(`{"instance-pools":[{"id":"a"},{"id":"b","template":{"created-at":""}}]}`)
	require.Error(t, err, "one unused field fails the list")
}

func TestOnlyAStatedSizeIsZero(t *testing.T) {
	for size, want := range map[string]int64{`"size":0`: 0, `"size":2`: 2, `"name":"b"`: noSize, `"size":null`: noSize, `"size":"2"`: noSize, `"size":0.5`: noSize} {
		item := `{"id":"a","template":{"id":"t","size":0},` + size + `}`
		clusters, err := replaying(t, []byte(`{"sks-clusters":[{"nodepools":[`+item+`]}]}`)).clusters(t.Context())
		require.NoError(t, err)
		pools, err := replaying(t, []byte(`{"instance-pools":[`+item+`]}`)).pools(t.Context())
		require.NoError(t, err)
		pool, err := replaying(t, []byte(item)).pool(t.Context(), "a")
		require.NoError(t, err)
		assert.Equal(t, []int64{want, want, want}, []int64{clusters[0].Nodepools[0].Size, pools[0].Size, pool.Size}, size)
	}
}

func TestASizeOfZeroIsSent(t *testing.T) {
	for _, face := range kinds {
		on(t, face.Vary("slots", func(b *sim.Behavior) { b.Shortage = sim.ShortageLeavesSlots }), workers(0), func(t *testing.T, b bench) {
			b.SetStock("workers", 0, sim.ErrNoStock)
			client := b.connect(naming("workers"), nodegroup.WithBounds("workers", 0, 1))
			for _, size := range []int{1, 0} {
				_, err := client.Resize(t.Context(), "workers", nodegroup.To(size))
				require.NoError(t, err)
				settle()
			}
			assert.JSONEq(t, `{"size":0}`, b.Requests(sim.Writes)[1].Body)
		})
	}
}

func TestAPoolThatNamesCountlessMembersIsNotReadOneByOne(t *testing.T) {
	on(t, exoscalesim.Pools, workers(1), func(t *testing.T, b bench) {
		members := strings.Repeat(`{"id":"m"},`, mostMembers) + `{"id":"m"}`
		b.answer(under("/v2/instance-pool"), http.StatusOK, `{"instance-pools":[{"id":"a","name":"workers","size":1,"instances":[`+members+`]}]}`)
		require.ErrorIs(t, b.connect(naming("workers")).Refresh(t.Context()), nodegroup.ErrUnavailable)
		assert.Empty(t, b.Requests(under("/v2/instance/")))
	})
}

func TestAHugeRefusalIsJudgedByItsStatus(t *testing.T) {
	on(t, exoscalesim.Pools, workers(1), func(t *testing.T, b bench) {
		b.answer(sim.Writes, http.StatusBadRequest, `{"message":"`+strings.Repeat("quota ", 20_000)+`"}`)
		_, err := b.connect(naming("workers")).Resize(t.Context(), "workers", nodegroup.By(1))
		require.ErrorIs(t, err, nodegroup.ErrInvalid)
	})
}

func TestAReplyThatIsNoQuotaLiftsNoMaximum(t *testing.T) {
	on(t, exoscalesim.SKS, workers(1), func(t *testing.T, b bench) {
		b.answer(under("/v2/quota"), http.StatusOK, "<html>")
		require.ErrorIs(t, b.connect(inCluster).Refresh(t.Context()), nodegroup.ErrUnavailable)
	})
}

func TestAnIDFromAReplyStaysInItsPlaceInThePath(t *testing.T) {
	on(t, exoscalesim.SKS, workers(2), func(t *testing.T, b bench) {
		id := exoscalesim.NodepoolID(b.Truth("workers").ID)
		b.set(id, "id", id+":scale#")
		_, err := b.connect(inCluster).Resize(t.Context(), "workers", nodegroup.By(1))
		require.Error(t, err)
		assert.NotEmpty(t, b.Requests(sim.Writes))
		assert.Equal(t, 2, b.Truth("workers").Target)
	})
}
