// Package exoscalesim is Exoscale's API for SKS nodepools and Instance Pools over a
// simulated fleet.
package exoscalesim

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

// The simulated account. The secret of APIKey is the cloud's.
const (
	Zone   = "de-fra-1"
	APIKey = "EXO000000000000000000000001"
	// ClusterID holds the nodepools that are not foreign.
	ClusterID = "11111111-1111-4111-8111-111111111111"
	// StandaloneID is an instance of no pool.
	StandaloneID = "33333333-3333-4333-8333-333333333333"

	foreignClusterID = "22222222-2222-4222-8222-222222222222"
)

// The operations that the Cluster Autoscaler provider's README advises to allow.
var (
	SKSKey = []string{
		"evict-sks-nodepool-members", "get-instance", "get-instance-pool", "get-operation", "get-quota", "list-sks-clusters", "scale-sks-nodepool",
	}
	PoolsKey = []string{
		"evict-instance-pool-members", "get-instance", "get-instance-pool", "get-operation", "get-quota", "scale-instance-pool",
	}
)

// Account holds the switches of the API itself. The zero value has only SKS
// nodepools, and a key that may do anything.
type Account struct {
	// Plain picks the groups that are Instance Pools of their own.
	Plain func(sim.Group) bool
	// Allowed, if not nil, holds the only operations that the key may call.
	Allowed []string
	// Quota is the limit on instances that is reported: 10,000 if 0, and none if -1.
	Quota int

	// Busy is the answer to a write during an operation.
	Busy Busy
	// QuietNodepools and QuietPools read "running" during an operation.
	QuietNodepools, QuietPools bool
	// SparseList leaves members, and pools that SKS owns, out of the list of pools.
	SparseList bool
}

// Busy is a way to refuse a write during an operation.
type Busy int

// The ways to say that a pool is busy.
const (
	BusyBadRequest Busy = iota
	BusyConflict
	BusyFailedOperation
)

// AllPlain is a value of [Account.Plain].
func AllPlain(sim.Group) bool { return true }

// The two kinds of group, as reports of live accounts suggest that they act.
var (
	SKS   = Account{}.Face("exoscale-sks")
	Pools = Account{Plain: AllPlain}.Face("exoscale-pools")
)

// Face returns the account as a face of that name.
func (a Account) Face(name string) sim.Face {
	return sim.Face{
		Name: name,
		Behavior: sim.Behavior{
			ServerTime: 2 * time.Second, BootTime: 30 * time.Second, DeleteTime: 15 * time.Second,
			OperationTime: 5 * time.Second, BusyWhileChanging: true, RepeatedDelete: sim.RepeatNotFound,
		},
		Handler: func(cloud *sim.Cloud) http.Handler { return server{a, cloud}.handler() },
		Config:  a.config,
	}
}

// Variants returns SKS and Pools, and each behaviour that is not verified in its
// other positions.
func Variants() []sim.Face {
	faces := []sim.Face{SKS, Pools}
	for _, kind := range []struct {
		name  string
		plain func(sim.Group) bool
		key   []string
	}{{SKS.Name, nil, SKSKey}, {Pools.Name, AllPlain, PoolsKey}} {
		vary := func(name string, account Account, change func(*sim.Behavior)) {
			account.Plain = kind.plain
			faces = append(faces, account.Face(kind.name).Vary(name, change))
		}
		vary("size changes late", Account{Busy: BusyConflict, QuietNodepools: true}, func(b *sim.Behavior) {
			b.AppliesLate, b.Shortage, b.RepeatedDelete = true, sim.ShortageFailsOperation, sim.RepeatDecrements
		})
		vary("members lag", Account{Busy: BusyFailedOperation, QuietNodepools: true, QuietPools: true, SparseList: true}, func(b *sim.Behavior) {
			b.ListLag, b.Shortage, b.RepeatedDelete = 25*time.Second, sim.ShortageLeavesSlots, sim.RepeatSucceeds
		})
		vary("restricted key", Account{Allowed: append(slices.Clone(kind.key), "get-instance-type")}, func(b *sim.Behavior) {
			b.Shortage, b.RepeatedDelete, b.BusyWhileChanging = sim.ShortageLeavesSlots, sim.RepeatDecrements, false
		})
	}
	return faces
}

// ProviderID returns the provider ID of a machine.
func ProviderID(m sim.Machine) string { return "exoscale://" + m.ID }

// NodepoolID returns the ID of the nodepool over the Instance Pool with that ID.
func NodepoolID(poolID string) string { return strings.Replace(poolID, "-8000-", "-9000-", 1) }

func (a Account) plain(g sim.Group) bool { return a.Plain != nil && a.Plain(g) }

func (a Account) quota() int { return cmp.Or(a.Quota, 10_000) }

func (a Account) config(cloud *sim.Cloud, url string) string {
	scope, bounds, ids := "clusterID: "+ClusterID, "", []string(nil)
	for _, g := range cloud.Groups() {
		if !g.Foreign {
			ids = append(ids, g.ID)
			bounds += fmt.Sprintf("  %q: {minSize: %d, maxSize: %d}\n", g.Name, g.Min, g.Max)
		}
	}
	if a.Plain != nil {
		scope = "pools: [" + strings.Join(ids, ", ") + "]"
	}
	return fmt.Sprintf("exoscale:\n  zone: %s\n  %s\n  apiKey: %s\n  apiSecret: %q\n  apiEndpoint: %s/v2\n  pricesURL: %s\ngroups:\n%s",
		Zone, scope, APIKey, cloud.Secret(), url, url+PricesPath, bounds)
}
