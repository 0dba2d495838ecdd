package nodegroup

import (
	"errors"
	"time"
)

// Autoscaling holds a group's own values for the flags of Cluster Autoscaler that have these
// names. A nil field leaves the flag's value.
type Autoscaling struct {
	ScaleDownUtilizationThreshold    *float64       `yaml:"scaleDownUtilizationThreshold"`
	ScaleDownGPUUtilizationThreshold *float64       `yaml:"scaleDownGPUUtilizationThreshold"`
	ScaleDownUnneededTime            *time.Duration `yaml:"scaleDownUnneededTime"`
	ScaleDownUnreadyTime             *time.Duration `yaml:"scaleDownUnreadyTime"`
	MaxNodeProvisionTime             *time.Duration `yaml:"maxNodeProvisionTime"`
	IgnoreDaemonSetsUtilization      *bool          `yaml:"ignoreDaemonSetsUtilization"`
}

// WithAutoscaling sets a group's [Group.Autoscaling], which package autoscaler passes on.
func WithAutoscaling(group string, autoscaling Autoscaling) Option {
	return func(o *options) error {
		if err := autoscaling.Validate(); err != nil {
			return Errorf(ErrInvalid, "autoscaling options of group %q: %v", group, err)
		}
		return o.addGroup(groupOptions{name: group, autoscaling: &autoscaling})
	}
}

// Validate says what is out of range.
func (a Autoscaling) Validate() error {
	isShare := func(share *float64) bool { return share == nil || 0 <= *share && *share <= 1 }
	atLeast := func(d *time.Duration, least time.Duration) bool { return d == nil || *d >= least }
	switch {
	case !isShare(a.ScaleDownUtilizationThreshold) || !isShare(a.ScaleDownGPUUtilizationThreshold):
		return errors.New("a utilization threshold is from 0 to 1")
	case !atLeast(a.ScaleDownUnneededTime, 0) || !atLeast(a.ScaleDownUnreadyTime, 0):
		return errors.New("a time cannot be negative")
	case !atLeast(a.MaxNodeProvisionTime, time.Minute):
		return errors.New("maxNodeProvisionTime is at least 1m, since a machine that takes longer is deleted")
	}
	return nil
}
