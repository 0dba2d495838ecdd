package huaweicloud

import (
	"context"
	"errors"
	"slices"
	"time"

	as "github.com/huaweicloud/huaweicloud-sdk-go-v3/services/as/v1"
	"github.com/huaweicloud/huaweicloud-sdk-go-v3/services/as/v1/model"
	"golang.org/x/sync/errgroup"

	"github.com/nodegroupkit/nodegroupkit/internal/paging"
	"github.com/nodegroupkit/nodegroupkit/internal/pergroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

const (
	asPageSize = 100
	// A removal takes batchSize instances, or smallBatchSize in older regions.
	batchSize, smallBatchSize = 50, 10
	// parallelGroups bounds connections, not the rate: the limiter does that.
	parallelGroups = 64
)

// asDriver manages the Auto Scaling groups that the configuration names.
type asDriver struct {
	config  Config
	as      service[as.AsClient]
	flavors *flavors
	billing *billing
	// launches are by scaling configuration, and tags by group.
	launches nodegroup.Catalog[launch]
	tags     nodegroup.Catalog[[]model.TagsSingleValue]
}

func (*asDriver) Traits() nodegroup.Traits {
	return nodegroup.Traits{Cloud: cloudName, Lag: lag, BatchSize: batchSize, Keys: keys}
}

// listGroups reads every group of the project, in an order that AS neither states nor lets us choose.
func (d *asDriver) listGroups(ctx context.Context) ([]group, error) {
	fetch := func(ctx context.Context, n, size int) (groups []group, _ int, _ error) {
		request := &model.ListScalingGroupsRequest{EnterpriseProjectId: new("all_granted_eps"), StartNumber: new(int32(n * size)), Limit: new(int32(size))}
		page, err := get(ctx, d.as, "list groups", (*as.AsClient).ListScalingGroups, request,
			func(r *model.ListScalingGroupsResponse) bool {
				return known(r.TotalNumber) >= 0 && r.ScalingGroups != nil
			})
		for _, g := range val(page.ScalingGroups) {
			groups = append(groups, group(g))
		}
		return groups, known(page.TotalNumber), err
	}
	return paging.Numbered[group]{PageSize: asPageSize, ID: group.id, Created: group.created, Fetch: fetch}.Read(ctx)
}

func (d *asDriver) List(ctx context.Context, hints nodegroup.Hints) ([]nodegroup.Reading, error) {
	began := time.Now()
	groups, err := d.listGroups(ctx)
	if err != nil {
		return nil, err
	}
	ambiguous := d.ambiguous(groups, hints.Known)
	groups = slices.DeleteFunc(groups, func(g group) bool { return !d.owns(&g) })
	if len(groups) == 0 && len(hints.Known) == 0 {
		return nil, nodegroup.Errorf(nodegroup.ErrInvalid, "none of the AS groups %q is in project %s", d.config.Groups, d.config.ProjectID)
	}

	return pergroup.Read(ctx, began, len(groups), parallelGroups, func(ctx context.Context, i int) (nodegroup.Reading, error) {
		h := &groupHandle{asDriver: d, group: groups[i], ambiguous: ambiguous[groups[i].id()]}
		machines, err := h.machines(ctx)
		reading := h.reading(machines)
		if err == nil {
			h.explain(ctx, &reading)
		}
		return reading, err
	})
}

func (d *asDriver) owns(g *group) bool {
	return g.id() != "" && (slices.Contains(d.config.Groups, g.id()) || slices.Contains(d.config.Groups, g.name()))
}

// ambiguous says, by ID, which groups may be another cluster's. The first verdict
// stands: a namesake neither displaces a group nor becomes ours by outliving it.
func (d *asDriver) ambiguous(groups []group, earlier []nodegroup.Reading) map[string]bool {
	namesakes, ambiguous := map[string]int{}, map[string]bool{}
	for _, g := range groups {
		namesakes[g.name()]++
	}
	for _, g := range groups {
		ambiguous[g.id()] = namesakes[g.name()] > 1 && !slices.Contains(d.config.Groups, g.id())
	}
	for _, reading := range earlier {
		ambiguous[reading.ID] = reading.Handle.(*groupHandle).ambiguous
	}
	return ambiguous
}

// groupHandle is an AS group as it was read.
type groupHandle struct {
	*asDriver
	group group
	// ambiguous marks a group that is in scope only by a name that another had too.
	ambiguous bool
}

// show reads the group without its instances.
func (h *groupHandle) show(ctx context.Context) (group, error) {
	shown, err := get(ctx, h.as, "get group", (*as.AsClient).ShowScalingGroup, &model.ShowScalingGroupRequest{ScalingGroupId: h.group.id()},
		func(r *model.ShowScalingGroupResponse) bool {
			return val(val(r.ScalingGroup).ScalingGroupId) == h.group.id()
		})
	return group(val(shown.ScalingGroup)), err
}

func (h *groupHandle) Read(ctx context.Context) (nodegroup.Reading, error) {
	var shown group
	var machines []nodegroup.Machine
	both, together := errgroup.WithContext(ctx)
	both.Go(func() (err error) { shown, err = h.show(together); return err })
	both.Go(func() (err error) { machines, err = h.machines(together); return err })
	switch err := both.Wait(); {
	case err != nil:
		return nodegroup.Reading{}, err
	case !h.owns(&shown):
		return nodegroup.Reading{}, nodegroup.Errorf(nodegroup.ErrNotFound, "the group is now named %q, which is not in scope", shown.name())
	}
	reading := (&groupHandle{asDriver: h.asDriver, group: shown, ambiguous: h.ambiguous}).reading(machines)
	// Before a write, this request would stand between a size and its overwriting.
	if transport.IsPolling(ctx) {
		h.explain(ctx, &reading)
	}
	return reading, nil
}

func (h *groupHandle) reading(machines []nodegroup.Machine) nodegroup.Reading {
	reading := h.group.reading()
	reading.Machines, reading.Handle = machines, h
	if h.ambiguous {
		reading.Autoscaled = false
		reading.ReadOnly = "another group of the project has or had the same name: configure this one by its ID"
	}
	return reading
}

func (h *groupHandle) TargetSize(ctx context.Context) (int, error) {
	shown, err := h.show(ctx)
	return known(shown.DesireInstanceNumber), err
}

func (h *groupHandle) Grow(ctx context.Context, n int) (nodegroup.Receipt, error) {
	return nodegroup.Receipt{}, h.setTarget(ctx, known(h.group.DesireInstanceNumber)+n)
}

func (h *groupHandle) Shrink(ctx context.Context, n int) (nodegroup.Receipt, error) {
	target := known(h.group.DesireInstanceNumber) - n
	if err := holdsAll(target, h.group.CurrentInstanceNumber); err != nil {
		return nodegroup.Receipt{}, err
	}
	return nodegroup.Receipt{}, h.setTarget(ctx, target)
}

func (h *groupHandle) setTarget(ctx context.Context, target int) error {
	return write(ctx, h.as, "resize group", transport.Overwrite, (*as.AsClient).UpdateScalingGroup, &model.UpdateScalingGroupRequest{
		ScalingGroupId: h.group.id(), Body: &model.UpdateScalingGroupOption{DesireInstanceNumber: new(int32(target))},
	})
}

func (h *groupHandle) Remove(ctx context.Context, ids []string) (nodegroup.Receipt, error) {
	removal := &model.BatchRemoveInstancesOption{
		Action: model.GetBatchRemoveInstancesOptionActionEnum().REMOVE, InstancesId: ids,
		// Without it the servers leave the group and stay on the bill.
		InstanceDelete: new(model.GetBatchRemoveInstancesOptionInstanceDeleteEnum().YES),
	}
	err := write(ctx, h.as, "remove instances", transport.Once, (*as.AsClient).BatchRemoveScalingInstances,
		&model.BatchRemoveScalingInstancesRequest{ScalingGroupId: h.group.id(), Body: removal})
	refusal, refused := errors.AsType[*nodegroup.Error](err)
	if !refused || !refusal.Is(errBatchSize) {
		return nodegroup.Receipt{}, err
	}
	if refusal.Kind = nodegroup.ErrInvalid; len(ids) > smallBatchSize {
		refusal.Kind = nodegroup.ErrBusy
	}
	return nodegroup.Receipt{BatchSize: smallBatchSize}, err
}
