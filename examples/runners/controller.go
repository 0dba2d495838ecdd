package main

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// ci is the CI system. A runner has the name of its node.
type ci interface {
	// status returns the number of waiting jobs, and the names of the busy runners.
	status(ctx context.Context) (queued int, busy map[string]bool, err error)
	// retire stops a runner from taking jobs. It is false if the runner has one.
	retire(ctx context.Context, runner string) (bool, error)
}

// controller keeps one machine for each job.
type controller struct {
	cloud nodegroup.NodeGroupClient
	ci    ci
	group string
	// idleFor is how long a runner is kept without work, and backOff how long no
	// machine is asked for after one failed.
	idleFor, backOff time.Duration

	idleSince map[string]time.Time
	// retired runners take no more jobs, and are deleted until that has worked.
	retired  map[string]bool
	failedAt time.Time
}

// reconcile makes one pass. Each step is safe to repeat, so after any error the
// next pass simply starts from what the cloud says.
func (c *controller) reconcile(ctx context.Context) error {
	queued, busy, err := c.ci.status(ctx)
	if err != nil {
		return err
	}
	failedErr := c.clearFailed(ctx)
	group, err := c.cloud.Group(ctx, c.group)
	if err != nil {
		return err
	}
	want := min(max(queued+len(busy), group.MinSize), group.MaxSize)
	idleErr := c.removeIdle(ctx, group, group.TargetSize-want, busy)
	return errors.Join(failedErr, idleErr, c.grow(ctx, group, want))
}

func (c *controller) clearFailed(ctx context.Context) error {
	nodes, err := c.cloud.Nodes(ctx, c.group)
	var failed []nodegroup.NodeRef
	for _, node := range nodes {
		if node.State == nodegroup.StateFailed {
			slog.Warn("a machine failed to come up", "reason", node.Failure.Reason, "message", node.Failure.Message)
			failed, c.failedAt = append(failed, node.Ref()), time.Now()
		}
	}
	if len(failed) > 0 {
		// One may have come up, and taken a job, since it was listed.
		_, err = c.cloud.DeleteNodes(ctx, c.group, failed, nodegroup.OnlyNeverBooted())
	}
	return err
}

func (c *controller) grow(ctx context.Context, group nodegroup.Group, want int) error {
	if want <= group.TargetSize || time.Since(c.failedAt) < c.backOff {
		return nil
	}
	_, err := c.cloud.Resize(ctx, c.group, nodegroup.To(want))
	if errors.Is(err, nodegroup.ErrNoCapacity) || errors.Is(err, nodegroup.ErrQuota) {
		c.failedAt = time.Now()
	}
	return err
}

// removeIdle deletes up to surplus runners that have long had no job.
func (c *controller) removeIdle(ctx context.Context, group nodegroup.Group, surplus int, busy map[string]bool) error {
	nodes, err := c.cloud.Nodes(ctx, c.group)
	if err != nil {
		return err
	}
	idleSince, retired := map[string]time.Time{}, map[string]bool{}
	var doomed []nodegroup.NodeRef
	for _, node := range nodes {
		if node.State == nodegroup.StateRunning && c.retired[node.ID] {
			doomed, retired[node.ID] = append(doomed, node.Ref()), true
		}
	}
	for _, node := range nodes {
		if node.State != nodegroup.StateRunning || busy[node.Name] || retired[node.ID] {
			continue
		}
		since, known := c.idleSince[node.ID]
		if !known {
			since = time.Now()
		}
		idleSince[node.ID] = since
		if err == nil && len(doomed) < surplus && time.Since(since) >= c.idleFor && group.CannotShrink == "" {
			if retired[node.ID], err = c.ci.retire(ctx, node.Name); retired[node.ID] {
				doomed = append(doomed, node.Ref())
			}
		}
	}
	c.idleSince, c.retired = idleSince, retired
	if len(doomed) == 0 {
		return err
	}
	_, deleteErr := c.cloud.DeleteNodes(ctx, c.group, doomed)
	return errors.Join(err, deleteErr)
}
