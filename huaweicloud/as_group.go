package huaweicloud

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/lenient"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

type group struct {
	ID            string   `json:"scaling_group_id"`
	Name          string   `json:"scaling_group_name"`
	Status        string   `json:"scaling_group_status"`
	Scaling       bool     `json:"is_scaling"`
	Target        *number  `json:"desire_instance_number"`
	Current       number   `json:"current_instance_number"`
	Min           *number  `json:"min_instance_number"`
	Max           *number  `json:"max_instance_number"`
	Configuration string   `json:"scaling_configuration_id"`
	Zones         []string `json:"available_zones"`
	Created       string   `json:"create_time"`
}

func (g group) id() string      { return g.ID }
func (g group) created() string { return g.Created }

// known returns a count that AS always sends, or -1.
func known(n *number) int {
	if n == nil {
		return -1
	}
	return int(*n)
}

type groupReply struct {
	Group group `json:"scaling_group"`
}

func (r groupReply) complete() bool { return r.Group.ID != "" }

func (g *group) reading() nodegroup.Reading {
	floor, ceiling := max(known(g.Min), 0), max(known(g.Max), 0)
	reading := nodegroup.Reading{
		Group: nodegroup.Group{ID: g.ID, Name: g.Name, MinSize: floor, MaxSize: ceiling, TargetSize: known(g.Target), Autoscaled: true},
		Floor: floor, Ceiling: ceiling,
	}
	if g.Scaling {
		// AS refuses a removal now, and would apply a new size later, to whatever it finds then.
		reading.Pending = "a scaling action is under way"
	}
	switch {
	case known(g.Min) < 0 || known(g.Max) < 0:
		reading.ReadOnly = "its bounds cannot be read"
	case g.Status == "DELETING":
		reading.ReadOnly = "the group is being deleted"
	case g.Status == "FREEZED":
		reading.ReadOnly = "the group is frozen"
	case g.Status == "PAUSED" || g.Status == "ERROR":
		reading.CannotGrow = "the group is not enabled: its status is " + g.Status
		reading.CannotShrink = reading.CannotGrow
	case g.Configuration == "":
		reading.CannotGrow = "the group has no scaling configuration"
	}
	return reading
}

// activityLog is newest first.
type activityLog struct {
	Activities list[activity] `json:"scaling_activity_log"`
}

func (l activityLog) complete() bool { return l.Activities != nil }

type activity struct {
	// Type is NORMAL where the group's size was changed or made up.
	Type        string `json:"type"`
	Status      string `json:"status"`
	Started     string `json:"start_time"`
	Ended       string `json:"end_time"`
	Description string `json:"description"`
	Failed      []struct {
		Reason  string `json:"failed_reason"`
		Details string `json:"failed_details"`
	} `json:"instance_failed_list"`
}

// failure asks why the group is short of instances.
func (h *groupHandle) failure(ctx context.Context) nodegroup.Failure {
	// The log only explains a reading, so it may neither fail one nor hold it up for long.
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	log, _ := get[activityLog](ctx, h.api, "list activities", h.groupURL("v2", "scaling_activity_log/%s"), nil)
	return log.failure()
}

// failure is that of the last attempt to change the size that has ended.
func (l activityLog) failure() nodegroup.Failure {
	for _, a := range l.Activities {
		switch {
		case a.Type != "NORMAL" || a.Status == "DOING":
			continue
		case a.Status != "FAIL" && len(a.Failed) == 0:
			return nodegroup.Failure{}
		}
		message := a.Description
		if len(a.Failed) > 0 {
			message = strings.TrimSpace(a.Failed[0].Reason + " " + a.Failed[0].Details)
		}
		return nodegroup.Failure{Reason: reasonOf(message), Code: a.Status, Message: message, Time: lenient.Time(cmp.Or(a.Ended, a.Started))}
	}
	return nodegroup.Failure{}
}
