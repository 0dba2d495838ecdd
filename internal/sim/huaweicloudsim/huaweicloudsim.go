// Package huaweicloudsim is Huawei Cloud's CCE, Auto Scaling (AS), ECS flavor and
// price APIs over a simulated fleet. One address serves them all.
package huaweicloudsim

import (
	"fmt"
	"strings"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
)

// The simulated account. The secret key is the cloud's Secret. Foreign node pools
// are in another cluster, and foreign AS groups in the same project.
const (
	AccessKey = "HPUASIMULATEDKEY0001"
	ProjectID = "0123456789abcdef0123456789abcdef"
	DomainID  = "fedcba9876543210fedcba9876543210"
	ClusterID = "33333333-3333-4333-8333-333333333333"
	Region    = "cn-north-4"
	Zone      = "cn-north-4a"
	Subnet    = "77777777-7777-4777-8777-777777777777"
	// Flavor has 4 vCPUs and 8 GiB.
	Flavor = "s7.xlarge.2"
	// GPUFlavor has one T4.
	GPUFlavor = "pi2.2xlarge.4"

	foreignClusterID = "44444444-4444-4444-8444-444444444444"
)

// CCE and AS are the two kinds of group, as the SDK and the manuals suggest they act.
var (
	CCE = Quirks{}.CCE()
	AS  = Quirks{}.AS()
)

// Quirks are the switches that a fleet's Behavior has no place for.
type Quirks struct {
	// SecurityToken, if set, must be signed into every request.
	SecurityToken string
	// WritesPerMinute, if not 0, is the gateway's limit in each minute from the
	// first write on. Refusals carry no Retry-After.
	WritesPerMinute int
	// MasksErrors has CCE list failed nodes as Deleting, whatever it is asked.
	MasksErrors bool
	// OldRegion has AS take 10 instances in a removal, not 50, and refuse a new
	// size during a scaling action.
	OldRegion bool
	// FailsAsDiff has AS log a shortage as a failure to make up a shortfall, not as one
	// of the change that caused it, and say why without a code.
	FailsAsDiff bool
	// EditGroup and EditNode change a pool or group, and a node or instance, as it is sent.
	EditGroup func(sim.Group, sim.Object)
	EditNode  func(sim.Machine, sim.Object)
}

// CCE returns the face for node pools.
func (q Quirks) CCE() sim.Face {
	return sim.Face{
		Name:     "huaweicloud-cce",
		Behavior: sim.Behavior{ServerTime: 10 * time.Second, BootTime: 90 * time.Second, DeleteTime: 30 * time.Second, Shortage: sim.ShortageLeavesSlots},
		Handler:  q.cceHandler,
		Config: func(cloud *sim.Cloud, url string) string {
			return section(cloud, url) + fmt.Sprintf("  cceEndpoint: %s\n  clusterID: %s\n", url, ClusterID)
		},
	}
}

// AS returns the face for Auto Scaling groups.
func (q Quirks) AS() sim.Face {
	return sim.Face{
		Name: "huaweicloud-as",
		Behavior: sim.Behavior{
			ServerTime: 5 * time.Second, BootTime: 60 * time.Second, DeleteTime: 20 * time.Second,
			EnforcesBounds: true, Shortage: sim.ShortageLeavesSlots,
		},
		Handler: q.asHandler,
		Config: func(cloud *sim.Cloud, url string) string {
			var groups strings.Builder
			for _, name := range GroupNames(cloud) {
				fmt.Fprintf(&groups, "  %q: {}\n", name)
			}
			return section(cloud, url) + fmt.Sprintf("  asEndpoint: %s\ngroups:\n%s", url, &groups)
		},
	}
}

func section(cloud *sim.Cloud, url string) string {
	return fmt.Sprintf("huaweicloud:\n  region: %s\n  projectID: %q\n  accessKey: %s\n  secretKey: %q\n  ecsEndpoint: %s\n  bssEndpoint: %s\n  domainID: %s\n",
		Region, ProjectID, AccessKey, cloud.Secret(), url, url, DomainID)
}

// Variants returns CCE and AS, and each behaviour that is not verified in its other positions.
func Variants() []sim.Face {
	return []sim.Face{
		CCE,
		CCE.Vary("lagging lists", func(b *sim.Behavior) { b.ListLag, b.RepeatedDelete = 25*time.Second, sim.RepeatBusy }),
		CCE.Vary("shortage refused", func(b *sim.Behavior) { b.Shortage, b.RepeatedDelete = sim.ShortageRefuses, sim.RepeatNotFound }),
		CCE.Vary("shortage fails nodes", func(b *sim.Behavior) { b.Shortage = sim.ShortageFailsMachine }),
		CCE.Vary("size drops late", func(b *sim.Behavior) {
			b.DecrementDelay, b.ListLag, b.RepeatedDelete = 20*time.Second, 2*time.Second, sim.RepeatDecrements
		}),
		CCE.Vary("busy while scaling", func(b *sim.Behavior) { b.OperationTime, b.BusyWhileChanging = 3*time.Second, true }),
		AS,
		AS.Vary("lagging lists", func(b *sim.Behavior) { b.ListLag = 25 * time.Second }),
		AS.Vary("size drops late", func(b *sim.Behavior) { b.DecrementDelay = b.DeleteTime }),
		Quirks{FailsAsDiff: true}.AS().Vary("size changes late", func(b *sim.Behavior) { b.OperationTime, b.AppliesLate = 10*time.Second, true }),
		Quirks{OldRegion: true}.AS().Vary("old region", func(b *sim.Behavior) { b.Shortage = sim.ShortageRefuses }),
	}
}

// ProviderID returns what a machine's Kubernetes Node carries: the bare UID of a
// CCE node, or the bare server ID of an AS instance.
func ProviderID(m sim.Machine) string { return m.ID }

// GroupNames returns the names of the groups that are not foreign.
func GroupNames(cloud *sim.Cloud) (names []string) {
	for _, g := range cloud.Groups() {
		if !g.Foreign {
			names = append(names, g.Name)
		}
	}
	return names
}

// CloudConfig returns the cloud-config file of the Cluster Autoscaler's own provider,
// for AS served at url. That provider also needs --nodes=MIN:MAX:NAME for each group.
func CloudConfig(cloud *sim.Cloud, url string) string {
	return fmt.Sprintf("[Global]\nas-endpoint=%[1]s\necs-endpoint=%[1]s\nproject-id=%s\naccess-key=%s\nsecret-key=%s\n", url, ProjectID, AccessKey, cloud.Secret())
}

func edited[T any](edit func(T, sim.Object), subject T, object sim.Object) sim.Object {
	if edit != nil {
		edit(subject, object)
	}
	return object
}
