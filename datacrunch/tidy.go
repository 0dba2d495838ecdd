package datacrunch

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/lenient"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// bootTime is how long after its order a running machine may still want its script.
const bootTime = 10 * time.Minute

type volume struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	Status   string `json:"status"`
	OS       bool   `json:"is_os_volume"`
	Instance string `json:"instance_id"`
	Created  string `json:"created_at"`
	Purged   bool   `json:"is_permanently_deleted"`
}

// Tidy deletes the group's scripts and volumes that no machine needs. After a write
// it looks only if the group is left idle, or nothing has swept it for long.
func (h *handle) Tidy(ctx context.Context, nodes []nodegroup.Node, sweep bool) error {
	arriving := slices.ContainsFunc(nodes, arriving)
	idle := !arriving && !slices.ContainsFunc(nodes, func(n nodegroup.Node) bool { return n.State == nodegroup.StateRunning })
	if !sweep && !idle && (arriving || time.Since(h.group.tidied) < sweepEvery) {
		return nil
	}
	var errs [3]error
	var jobs sync.WaitGroup
	jobs.Go(func() { errs[0] = h.tidyScripts(ctx, nodes, sweep) })
	jobs.Go(func() { errs[1] = h.tidyVolumes(ctx, nodes, "/volumes?status=detached") })
	jobs.Go(func() { errs[2] = h.tidyVolumes(ctx, nodes, "/volumes/trash") })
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

// recent reports whether something may be another process's, for a machine that is not listed yet.
func recent(created string) bool { return time.Since(lenient.Time(created)) < lag }

// scriptsInUse returns the scripts of the machines that may yet read theirs, and that of
// the newest, which the next will share. It is not sure if such a machine's is unknown.
func (h *handle) scriptsInUse(nodes []nodegroup.Node) (used map[string]bool, sure bool) {
	used = map[string]bool{}
	var newest time.Time
	var shared string
	for _, n := range nodes {
		var script string
		if i := h.instances[n.ID]; i != nil {
			script = i.Script
		}
		running := n.State == nodegroup.StateRunning
		if arriving(n) || running && time.Since(n.Created) < bootTime {
			used[script] = true
		}
		if running && script != "" && !n.Created.Before(newest) {
			newest, shared = n.Created, script
		}
	}
	sure = !used[""]
	used[shared] = true
	return used, sure
}

func (h *handle) tidyScripts(ctx context.Context, nodes []nodegroup.Node, sweep bool) error {
	used, sure := h.scriptsInUse(nodes)
	if !sure {
		return nil
	}
	stored, err := h.driver.api.listScripts(ctx)
	var ids []string
	for _, s := range stored {
		// A write does not spare a recent one: its process may end with it.
		if h.group.ownsScript(s.Name) && !used[s.ID] && (!sweep || !recent(s.Created)) {
			ids = append(ids, s.ID)
		}
	}
	if len(ids) > 0 {
		_, err = h.driver.api.do(ctx, request{
			op: "delete scripts", replay: transport.Idempotent, method: http.MethodDelete, path: "/scripts", body: map[string][]string{"scripts": ids},
		})
	}
	return err
}

func (h *handle) tidyVolumes(ctx context.Context, nodes []nodegroup.Node, path string) error {
	volumes, _, err := list[volume](ctx, h.driver.api, "list volumes", path)
	members := make(map[string]bool, len(nodes))
	for _, n := range nodes {
		members[serialOf(n.Name)] = true
	}
	for _, v := range volumes {
		serial := h.group.volumeSerial(v.Name)
		loose := v.Status == "detached" && v.Instance == "" && !members[serial] && !recent(v.Created)
		if serial == "" || v.ID == "" || v.Purged || !loose && v.Status != "deleted" || ctx.Err() != nil {
			continue
		}
		_, failure := h.driver.api.do(ctx, request{
			op: "delete volume", replay: transport.Idempotent, method: http.MethodDelete, path: "/volumes/" + url.PathEscape(v.ID),
			body: map[string]bool{"is_permanent": true},
		})
		err = errors.Join(err, failure)
	}
	return err
}
