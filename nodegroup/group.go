package nodegroup

import (
	"slices"
	"time"
)

// Group is a set of like machines with a target size.
type Group struct {
	// ID is the ID that the cloud's Cluster Autoscaler provider uses.
	ID   string `json:"id"`
	Name string `json:"name"`
	// Aliases are other IDs that the cloud has for the group.
	Aliases []string `json:"aliases,omitempty"`
	Cloud   string   `json:"cloud"`

	MinSize int `json:"minSize"`
	MaxSize int `json:"maxSize"`
	// TargetSize is the number of nodes asked for. Failed nodes count until
	// they are deleted.
	TargetSize int `json:"targetSize"`

	// Autoscaled marks a group that is meant for an autoscaler: the cloud says
	// so, or it was given bounds with [WithBounds].
	Autoscaled bool `json:"autoscaled"`
	// Withheld, if not empty, is why the group is not Autoscaled even with bounds, and what
	// to do about it. It can still be changed.
	Withheld string `json:"withheld,omitempty"`

	// Autoscaling is what [WithAutoscaling] has set, or nil. It is shared.
	Autoscaling *Autoscaling `json:"-"`

	// ReadOnly, if not empty, is why the group is never changed.
	ReadOnly string `json:"readOnly,omitempty"`
	// CannotGrow, if not empty, is why the group cannot grow just now.
	CannotGrow string `json:"cannotGrow,omitempty"`
	// CannotShrink, if not empty, is why the group cannot lose nodes just now.
	// Check it before draining a node.
	CannotShrink string `json:"cannotShrink,omitempty"`

	// SoldOutUntil, while it is ahead, says that all of the group's offers have lately run
	// out. That is a reason to try it last, and not to rule it out.
	SoldOutUntil time.Time `json:"soldOutUntil,omitzero"`

	// Observed is when the cloud was last read for this group.
	Observed time.Time `json:"observed"`
	// Err, if not nil, is why the last attempt to read the group failed. The group
	// is then as it was at Observed, and can neither grow nor shrink.
	Err error `json:"-"`
}

func (g *Group) answersTo(name string) bool {
	return g.ID == name || g.Name == name || slices.Contains(g.Aliases, name)
}
