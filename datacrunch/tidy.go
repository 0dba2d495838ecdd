package datacrunch

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// Tidy deletes the group's scripts and volumes that no machine needs. After a write it
// looks only if the group is left idle, or nothing has swept it for long, or a create
// was refused: the record of that ends with the process.
func (h *handle) Tidy(ctx context.Context, nodes []nodegroup.Node, sweep bool) error {
	arriving := slices.ContainsFunc(nodes, arriving)
	idle := !arriving && !slices.ContainsFunc(nodes, func(n nodegroup.Node) bool { return n.State == nodegroup.StateRunning })
	due := sweep || idle || !arriving && time.Since(h.group.tidied) >= sweepEvery
	if !due && !h.group.refused.addedSince(h.group.tidied) {
		return nil
	}
	var errs [2]error
	var jobs sync.WaitGroup
	jobs.Go(func() { errs[0] = h.tidyScripts(ctx, nodes) })
	jobs.Go(func() { errs[1] = h.tidyVolumes(ctx, nodes) })
	jobs.Wait()
	err := errors.Join(errs[:]...)
	if err == nil {
		h.group.tidied = time.Now()
	}
	return err
}

func arriving(n nodegroup.Node) bool {
	return n.State == nodegroup.StateCreating || n.State == nodegroup.StateUnfilled
}
