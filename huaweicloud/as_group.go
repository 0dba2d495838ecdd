package huaweicloud

import (
	"cmp"
	"context"
	"strings"
	"time"

	as "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/as/v1"
	"github.com/huaweicloud/huaweicloud-sdk-go-v3/services/as/v1/model"

	"github.com/nodegroupkit/nodegroupkit/internal/sdkcall"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

type group model.ScalingGroups

func (g group) id() string      { return val(g.ScalingGroupId) }
func (g group) name() string    { return val(g.ScalingGroupName) }
func (g group) created() string { return val(g.CreateTime).String() }

// known returns one of the format's required numbers, or -1.
func known(n *int32) int { return sdkcall.Count(val(n)) }

func (g *group) reading() nodegroup.Reading {
	floor, ceiling := max(known(g.MinInstanceNumber), 0), max(known(g.MaxInstanceNumber), 0)
	reading := nodegroup.Reading{
		Group: nodegroup.Group{ID: g.id(), Name: g.name(), MinSize: floor, MaxSize: ceiling, TargetSize: known(g.DesireInstanceNumber), Autoscaled: true},
		Floor: floor, Ceiling: ceiling,
	}
	if val(g.IsScaling) {
		// AS refuses a removal now, and would apply a new size later, to whatever it finds then.
		reading.Pending = "a scaling action is under way"
	}
	switch status := val(g.ScalingGroupStatus).Value(); {
	case known(g.MinInstanceNumber) < 0 || known(g.MaxInstanceNumber) < 0:
		reading.ReadOnly = "its bounds cannot be read"
	case status == "DELETING":
		reading.ReadOnly = "the group is being deleted"
	case status == "FREEZED":
		reading.ReadOnly = "the group is frozen"
	case status == "PAUSED" || status == "ERROR":
		reading.CannotGrow = "the group is not enabled: its status is " + status
		reading.CannotShrink = reading.CannotGrow
	case val(g.ScalingConfigurationId) == "":
		reading.CannotGrow = "the group has no scaling configuration"
	}
	return reading
}

// explain asks why the group is short of instances, if it is.
func (h *groupHandle) explain(ctx context.Context, reading *nodegroup.Reading) {
	if countLive(reading.Machines) >= reading.TargetSize {
		return
	}
	// The log only explains a reading, so it may neither fail one nor hold it up for long.
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	log, _ := get(ctx, h.as, "list activities", (*as.AsClient).ListScalingActivityV2Logs, &model.ListScalingActivityV2LogsRequest{ScalingGroupId: h.group.id()},
		func(r *model.ListScalingActivityV2LogsResponse) bool { return r.ScalingActivityLog != nil })
	reading.Failure = lastFailure(val(log.ScalingActivityLog))
}

// lastFailure is that of the last attempt to reach the size that has ended. The log is newest first.
func lastFailure(log []model.ScalingActivityLogV2) nodegroup.Failure {
	for _, activity := range log {
		status, failed := val(activity.Status).Value(), val(activity.InstanceFailedList)
		switch {
		// NORMAL is a change of the size, and DIFF an attempt to make up a shortfall.
		case val(activity.Type) != "NORMAL" && val(activity.Type) != "DIFF" || status == "DOING":
			continue
		case status != "FAIL" && len(failed) == 0:
			return nodegroup.Failure{}
		}
		failure := failureOf(status, val(activity.Description))
		for _, instance := range failed {
			// Of several causes, a shortage is the one that a caller can act on.
			if failure = failureOf(status, strings.TrimSpace(val(instance.FailedReason)+" "+val(instance.FailedDetails))); failure.Reason != nodegroup.ReasonOther {
				break
			}
		}
		failure.Time = time.Time(cmp.Or(val(activity.EndTime), val(activity.StartTime)))
		return failure
	}
	return nodegroup.Failure{}
}
