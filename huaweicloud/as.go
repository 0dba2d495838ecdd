package huaweicloud

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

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
	*api
	// launches are by scaling configuration, and tags by group.
	launches nodegroup.Catalog[launchReply]
	tags     nodegroup.Catalog[tagsReply]
}

func (*asDriver) Traits() nodegroup.Traits {
	return nodegroup.Traits{Cloud: cloudName, Lag: lag, BatchSize: batchSize, Keys: keys}
}

func (d *asDriver) url(version, path string) string {
	return d.config.ASEndpoint + "/autoscaling-api/" + version + "/" + d.config.ProjectID + "/" + path
}

// asPage is a page of groups or of instances.
type asPage struct {
	Total     *number        `json:"total_number"`
	Groups    list[group]    `json:"scaling_groups"`
	Instances list[instance] `json:"scaling_group_instances"`
}

func (p asPage) complete() bool {
	return known(p.Total) >= 0 && (p.Groups != nil || p.Instances != nil)
}

// listed is a group or an instance.
type listed interface {
	id() string
	created() string
}

// listAll reads a list whose order AS neither states nor lets us choose.
func listAll[T listed](ctx context.Context, a *api, op, address string, filter url.Values, itemsOf func(asPage) []T) ([]T, error) {
	fetch := func(ctx context.Context, n, size int) ([]T, int, error) {
		query := url.Values{"start_number": {strconv.Itoa(n * size)}, "limit": {strconv.Itoa(size)}}
		maps.Copy(query, filter)
		page, err := get[asPage](ctx, a, op, address, query)
		return itemsOf(page), known(page.Total), err
	}
	return paging.Numbered[T]{PageSize: asPageSize, ID: T.id, Created: T.created, Fetch: fetch}.Read(ctx)
}

func (d *asDriver) List(ctx context.Context, hints nodegroup.Hints) ([]nodegroup.Reading, error) {
	began := time.Now()
	everyProject := url.Values{"enterprise_project_id": {"all_granted_eps"}}
	groups, err := listAll(ctx, d.api, "list groups", d.url("v1", "scaling_group"), everyProject, func(p asPage) []group { return p.Groups })
	if err != nil {
		return nil, err
	}
	ambiguous := d.ambiguous(groups, hints.Known)
	groups = slices.DeleteFunc(groups, func(g group) bool { return !d.owns(&g) })
	if len(groups) == 0 && len(hints.Known) == 0 {
		return nil, nodegroup.Errorf(nodegroup.ErrInvalid, "none of the AS groups %q is in project %s", d.config.Groups, d.config.ProjectID)
	}

	return pergroup.Read(ctx, began, len(groups), parallelGroups, func(ctx context.Context, i int) (nodegroup.Reading, error) {
		h := &groupHandle{asDriver: d, group: groups[i], ambiguous: ambiguous[groups[i].ID]}
		machines, err := h.machines(ctx)
		reading := h.reading(machines)
		// Only here: in Read, this request would stand between a size and its overwriting.
		if err == nil && countLive(machines) < reading.TargetSize {
			reading.Failure = h.failure(ctx)
		}
		return reading, err
	})
}

func (d *asDriver) owns(g *group) bool {
	return g.ID != "" && (slices.Contains(d.config.Groups, g.ID) || slices.Contains(d.config.Groups, g.Name))
}

// ambiguous says, by ID, which groups may be another cluster's. The first verdict
// stands: a namesake neither displaces a group nor becomes ours by outliving it.
func (d *asDriver) ambiguous(groups []group, earlier []nodegroup.Reading) map[string]bool {
	namesakes, ambiguous := map[string]int{}, map[string]bool{}
	for _, g := range groups {
		namesakes[g.Name]++
	}
	for _, g := range groups {
		ambiguous[g.ID] = namesakes[g.Name] > 1 && !slices.Contains(d.config.Groups, g.ID)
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

// groupURL fills the group's ID into a path.
func (h *groupHandle) groupURL(version, path string) string {
	return h.url(version, fmt.Sprintf(path, url.PathEscape(h.group.ID)))
}

// show reads the group without its instances.
func (h *groupHandle) show(ctx context.Context) (group, error) {
	shown, err := get[groupReply](ctx, h.api, "get group", h.groupURL("v1", "scaling_group/%s"), nil)
	if err == nil && shown.Group.ID != h.group.ID {
		err = errHollow
	}
	return shown.Group, err
}

func (h *groupHandle) Read(ctx context.Context) (nodegroup.Reading, error) {
	var shown group
	var machines []nodegroup.Machine
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() (err error) { shown, err = h.show(ctx); return err })
	both.Go(func() (err error) { machines, err = h.machines(ctx); return err })
	switch err := both.Wait(); {
	case err != nil:
		return nodegroup.Reading{}, err
	case !h.owns(&shown):
		return nodegroup.Reading{}, nodegroup.Errorf(nodegroup.ErrNotFound, "the group is now named %q, which is not in scope", shown.Name)
	}
	return (&groupHandle{asDriver: h.asDriver, group: shown, ambiguous: h.ambiguous}).reading(machines), nil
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
	return known(shown.Target), err
}

func (h *groupHandle) Grow(ctx context.Context, n int) (nodegroup.Receipt, error) {
	return nodegroup.Receipt{}, h.setTarget(ctx, known(h.group.Target)+n)
}

func (h *groupHandle) Shrink(ctx context.Context, n int) (nodegroup.Receipt, error) {
	target := known(h.group.Target) - n
	if err := h.group.Current.fits(target); err != nil {
		return nodegroup.Receipt{}, err
	}
	return nodegroup.Receipt{}, h.setTarget(ctx, target)
}

func (h *groupHandle) setTarget(ctx context.Context, target int) error {
	return h.write(ctx, "resize group", transport.Overwrite, http.MethodPut, h.groupURL("v1", "scaling_group/%s"), struct {
		Target int `json:"desire_instance_number"`
	}{target})
}

func (h *groupHandle) Remove(ctx context.Context, ids []string) (nodegroup.Receipt, error) {
	err := h.write(ctx, "remove instances", transport.Once, http.MethodPost, h.groupURL("v1", "scaling_group_instance/%s/action"), struct {
		Action string   `json:"action"`
		IDs    []string `json:"instances_id"`
		// Without it the servers leave the group and stay on the bill.
		Delete string `json:"instance_delete"`
	}{"REMOVE", ids, "yes"})
	refusal, refused := errors.AsType[*nodegroup.Error](err)
	if !refused || !refusal.Is(errBatchSize) {
		return nodegroup.Receipt{}, err
	}
	if refusal.Kind = nodegroup.ErrInvalid; len(ids) > smallBatchSize {
		refusal.Kind = nodegroup.ErrBusy
	}
	return nodegroup.Receipt{BatchSize: smallBatchSize}, err
}
