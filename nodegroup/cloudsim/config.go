package cloudsim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
)

// Kind is a cloud's kind of group.
type Kind string

// The kinds that can be simulated.
const (
	Scaleway      Kind = "scaleway"
	ExoscaleSKS   Kind = "exoscale-sks"
	ExoscalePools Kind = "exoscale-pools"
	HuaweiCCE     Kind = "huaweicloud-cce"
	HuaweiAS      Kind = "huaweicloud-as"
	Rancher       Kind = "rancher"
	DataCrunch    Kind = "datacrunch"
)

// Kinds returns every kind, for a test that runs on each.
func Kinds() (kinds []Kind) {
	for _, name := range faces.Names() {
		kinds = append(kinds, Kind(name))
	}
	return kinds
}

// Config describes a cloud. It needs a Kind and a group.
type Config struct {
	Kind   Kind
	Groups []Group
	// Prefix goes before the names of its groups in its clients, to tell them from another
	// cloud's. The methods of [Cloud] take a name with or without it.
	Prefix string
	// Shortage is how the end of a group's stock shows. The default is the cloud's usual way.
	Shortage Shortage
	// Latency is the round trip of each request.
	Latency time.Duration
	// ListLag is how old the cloud's lists of machines are.
	ListLag time.Duration
	// Speed makes machines boot, fail and go that many times as fast, for a test in real
	// time. At the default of 1, a boot takes 30 to 90 s.
	Speed float64
}

// Group is a group to begin with. One named "gpu" has GPUs and a price. A cloud's other groups
// have one instance type and zone, so a client may take a shortage of one for a shortage of all.
type Group struct {
	Name string
	// Size is the number of running machines.
	Size, MinSize, MaxSize int
}

// Shortage is a way in which a lack of stock shows.
type Shortage int

// The forms of a shortage.
const (
	// RefusedResize has the cloud refuse the request. Rancher never does.
	RefusedResize Shortage = iota + 1
	// LateFailure has the cloud accept the request, and fail to deliver.
	LateFailure
)

func (c Config) face() (sim.Face, error) {
	at := slices.Index(Kinds(), c.Kind)
	switch {
	case at < 0:
		return sim.Face{}, fmt.Errorf("the kind %q is not one of %s", c.Kind, strings.Join(faces.Names(), ", "))
	case len(c.Groups) == 0:
		return sim.Face{}, errors.New("a cloud needs a group")
	case c.Latency < 0 || c.ListLag < 0 || !(c.Speed >= 0):
		return sim.Face{}, errors.New("the latency, the lag and the speed cannot be negative")
	}
	face := faces.Faster(faces.All()[at], cmp.Or(c.Speed, 1))
	face.Behavior.ListLag = c.ListLag
	var err error
	face.Behavior.Shortage, err = c.shortage(face.Behavior)
	return face, err
}

// shortage returns a form that the kind's simulator can put in its cloud's words.
func (c Config) shortage(usual sim.Behavior) (sim.Shortage, error) {
	switch {
	case c.Shortage == 0, c.Shortage == LateFailure && usual.Shortage != sim.ShortageRefuses:
		return usual.Shortage, nil
	case c.Shortage == LateFailure && usual.OperationTime > 0:
		return sim.ShortageFailsOperation, nil
	case c.Shortage == LateFailure:
		return sim.ShortageFailsMachine, nil
	case c.Shortage != RefusedResize:
		return 0, fmt.Errorf("%d is not a form of shortage", c.Shortage)
	case c.Kind == Rancher:
		return 0, errors.New("rancher accepts every resize, so its shortage cannot be RefusedResize")
	}
	return sim.ShortageRefuses, nil
}
