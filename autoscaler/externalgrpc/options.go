package externalgrpc

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/nodegroupkit/nodegroupkit/autoscaler"
	"github.com/nodegroupkit/nodegroupkit/autoscaler/externalgrpc/internal/wire"
)

func (s server) options(ctx context.Context, request *wire.OptionsRequest) (*wire.OptionsReply, error) {
	defaults := request.GetDefaults()
	own, tell, err := s.adapter.GroupOptions(ctx, request.GetId(), autoscaler.GroupOptions{
		ScaleDownUtilizationThreshold:    defaults.GetUtilizationThreshold(),
		ScaleDownGPUUtilizationThreshold: defaults.GetGpuUtilizationThreshold(),
		ScaleDownUnneededTime:            duration(defaults.GetUnneededTime(), defaults.GetLegacyUnneededTime()),
		ScaleDownUnreadyTime:             duration(defaults.GetUnreadyTime(), defaults.GetLegacyUnreadyTime()),
		MaxNodeProvisionTime:             duration(defaults.GetProvisionTime(), defaults.GetLegacyProvisionTime()),
		IgnoreDaemonSetsUtilization:      defaults.GetIgnoreDaemonSets(),
	})
	if !tell {
		return &wire.OptionsReply{}, err
	}
	options := &wire.Options{
		UtilizationThreshold: own.ScaleDownUtilizationThreshold, GpuUtilizationThreshold: own.ScaleDownGPUUtilizationThreshold,
		ZeroOrMax: defaults.GetZeroOrMax(), IgnoreDaemonSets: own.IgnoreDaemonSetsUtilization,
	}
	options.UnneededTime, options.LegacyUnneededTime = wireDuration(own.ScaleDownUnneededTime)
	options.UnreadyTime, options.LegacyUnreadyTime = wireDuration(own.ScaleDownUnreadyTime)
	options.ProvisionTime, options.LegacyProvisionTime = wireDuration(own.MaxNodeProvisionTime)
	return &wire.OptionsReply{Options: options}, nil
}

func duration(current *durationpb.Duration, legacy *wire.Options_LegacyDuration) time.Duration {
	if current != nil {
		return current.AsDuration()
	}
	return time.Duration(legacy.GetNanoseconds())
}

func wireDuration(d time.Duration) (*durationpb.Duration, *wire.Options_LegacyDuration) {
	return durationpb.New(d), &wire.Options_LegacyDuration{Nanoseconds: int64(d)}
}
