package serve

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nodegroupkit/nodegroupkit/autoscaler"
	"github.com/nodegroupkit/nodegroupkit/config"
)

const (
	// A handover is tried again after firstPause, and less and less often if it fails.
	firstPause = time.Second
	lastPause  = time.Minute
)

// reloader brings the clients in line with the configuration, each cloud by itself, so that
// one that is down holds up no other.
type reloader struct {
	connector
	source  config.Source
	clients *switcher
	// defaultGPULabel is the label in use, or "" if a flag has set that.
	defaultGPULabel string
	// stop ends the handovers of the last good file, and waits for them.
	stop func()

	mu sync.Mutex
	// badFile says that the file was refused when it was last read.
	badFile bool
	// pending holds the clouds that are yet to be handed over, and whether a try has failed.
	pending map[cloudKey]bool
}

func newReloader(c connector, source config.Source, clouds []config.Cloud) (*reloader, error) {
	units, err := c.connectAll(clouds)
	if err != nil {
		return nil, err
	}
	r := &reloader{connector: c, source: source, stop: func() {}}
	r.source.Followed = r.followed
	r.clients, err = newSwitcher(units)
	return r, err
}

// followed returns the Exoscale pools in force, which a new client would find only as their
// nodes are looked up, or never if they have none yet.
func (r *reloader) followed(prefix string) (ids []string) {
	if u := r.clients.current.Load().unit(cloudKey{"exoscale", prefix}); u != nil {
		for _, group := range u.client.Snapshot().Groups {
			ids = append(ids, strings.TrimPrefix(group.ID, prefix))
		}
	}
	return ids
}

func defaultGPULabel(clouds []config.Cloud) string {
	var names []string
	for _, cloud := range clouds {
		names = append(names, cloud.Name)
	}
	return autoscaler.DefaultGPULabel(names...)
}

// reload reads the configuration, and starts the handovers of the clouds that have changed, or
// of all. They go on until ctx ends. Calls must not overlap.
func (r *reloader) reload(ctx context.Context, all bool) {
	units, err := r.load()
	r.mu.Lock()
	r.badFile = err != nil
	r.mu.Unlock()
	if err != nil {
		r.log.Error("the configuration cannot be used, so the old one stays in force", "error", err)
		return
	}

	r.stop()
	steps := map[cloudKey]func(context.Context) error{}
	if !r.clients.replaceIfUnused(units) {
		steps = r.plan(units, all)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending = map[cloudKey]bool{}
	var handovers sync.WaitGroup
	ctx, cancel := context.WithCancel(ctx)
	r.stop = func() { cancel(); handovers.Wait() }
	for key, step := range steps {
		r.pending[key] = false
		handovers.Go(func() { r.persist(ctx, key, step) })
	}
	if len(steps) == 0 {
		r.log.Info("the configuration is reloaded")
	} else {
		r.log.Info("the configuration is valid, and takes effect as each changed cloud is read", "clouds", len(steps))
	}
}

// load returns a unit for each cloud of the configuration. It sends nothing.
func (r *reloader) load() ([]*unit, error) {
	if err := checkRereadable(pathOf(r.source)); err != nil {
		return nil, err
	}
	clouds, err := config.Load(r.source)
	if err != nil {
		return nil, err
	}
	units, err := r.connectAll(clouds)
	if err == nil {
		err = checkPrefixes(r.clients.current.Load(), &lineup{units: units})
	}
	if label := defaultGPULabel(clouds); err == nil && r.defaultGPULabel != "" && label != r.defaultGPULabel {
		r.log.Warn("the GPU label cannot change while the autoscaler runs: restart both, or keep it with --gpu-label",
			"gpuLabel", r.defaultGPULabel, "afterRestart", label)
	}
	return units, err
}

// checkPrefixes refuses what looks like a new prefix. The groups would come back under other IDs,
// without what the autoscaler and the adapter remember of them.
func checkPrefixes(current, next *lineup) error {
	for _, old := range current.units {
		for _, u := range next.units {
			if from, to := old.key(), u.key(); from.cloud == to.cloud && next.unit(from) == nil && current.unit(to) == nil {
				return fmt.Errorf("the prefix of %s changes from %q to %q, and with it the groups' IDs: that takes a restart", from.cloud, from.prefix, to.prefix)
			}
		}
	}
	return nil
}

// plan returns what is to be done for each cloud. One that has not changed keeps its client.
func (r *reloader) plan(units []*unit, all bool) map[cloudKey]func(context.Context) error {
	steps, current := map[cloudKey]func(context.Context) error{}, r.clients.current.Load()
	for _, old := range current.units {
		steps[old.key()] = func(ctx context.Context) error { return r.retire(ctx, old) }
	}
	for _, u := range units {
		e := u.entries
		steps[e.key()] = func(ctx context.Context) error { return r.handOver(ctx, e) }
		if old := current.unit(e.key()); !all && old != nil && slices.EqualFunc(old.entries, e, config.Cloud.Same) {
			delete(steps, e.key())
		}
	}
	return steps
}

// persist repeats a cloud's step until it succeeds or ctx ends.
func (r *reloader) persist(ctx context.Context, key cloudKey, step func(context.Context) error) {
	for backoff := firstPause; ; {
		err, pause := step(ctx), firstPause
		if ctx.Err() != nil {
			return
		}
		if !errors.Is(err, errNotYet) {
			if r.note(key, err); err == nil {
				return
			}
			pause, backoff = backoff, min(2*backoff, lastPause)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

// note records and logs how a step went.
func (r *reloader) note(key cloudKey, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil {
		if delete(r.pending, key); len(r.pending) == 0 {
			r.log.Info("the configuration is reloaded")
		}
	} else {
		r.pending[key] = true
		r.log.Error("a cloud keeps its old configuration until the new one works", "cloud", key.cloud, "prefix", key.prefix, "error", err)
	}
}

// status reports whether nothing has gone wrong with the last reload, and which clouds still wait.
func (r *reloader) status() (successful bool, pending []cloudKey) {
	r.mu.Lock()
	defer r.mu.Unlock()
	failed := slices.Contains(slices.Collect(maps.Values(r.pending)), true)
	return !r.badFile && !failed, slices.Collect(maps.Keys(r.pending))
}
