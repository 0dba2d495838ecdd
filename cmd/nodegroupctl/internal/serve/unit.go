package serve

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"

	"github.com/nodegroupkit/nodegroupkit/config"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// cloudClient is what a cloud's client and a [multi.Client] have in common.
type cloudClient interface {
	config.Client
	nodegroup.Snapshotter
	nodegroup.Quoter
	nodegroup.GroupRefresher
}

// cloudKey is what a configured cloud is known by, across reloads and in metrics.
type cloudKey struct{ cloud, prefix string }

// entries are the configuration's clouds that have one key. There is seldom more than one.
type entries []config.Cloud

func (e entries) key() cloudKey { return cloudKey{e[0].Name, e[0].Prefix} }

func byKey(clouds []config.Cloud) (all []entries) {
	for _, cloud := range clouds {
		own := entries{cloud}
		if at := slices.IndexFunc(all, func(e entries) bool { return e.key() == own.key() }); at >= 0 {
			all[at] = append(all[at], cloud)
		} else {
			all = append(all, own)
		}
	}
	return all
}

// unit is what a reload replaces as a whole: the client of one key.
type unit struct {
	entries
	client cloudClient
	// inForce lets it speak. Before that it would only repeat what its predecessor has reported.
	inForce atomic.Bool
	// begun and ended count its writes. switcher.mu guards them.
	begun, ended int
}

// connector makes units. They all have the one journal, log and observer.
type connector struct {
	log      *slog.Logger
	observer nodegroup.Observer
	options  []nodegroup.Option
}

// connect sends nothing.
func (c connector) connect(e entries) (*unit, error) {
	u, observer := &unit{entries: e}, c.observer
	observer.Failure = func(cloud, group string, failure nodegroup.Failure) {
		if u.inForce.Load() {
			c.observer.Failure(cloud, group, failure)
		}
	}
	log := slog.New(gated{c.log.Handler(), &u.inForce})
	client, err := config.Join(e, append(slices.Clip(c.options), nodegroup.WithLogger(log), nodegroup.WithObserver(observer))...)
	if err != nil {
		return nil, err
	}
	u.client = client.(cloudClient)
	return u, nil
}

func (c connector) connectAll(clouds []config.Cloud) ([]*unit, error) {
	all := byKey(clouds)
	units, errs := make([]*unit, len(all)), make([]error, len(all))
	for i, e := range all {
		units[i], errs[i] = c.connect(e)
	}
	return units, errors.Join(errs...)
}

// gated logs only while open is set.
type gated struct {
	slog.Handler
	open *atomic.Bool
}

func (g gated) Enabled(ctx context.Context, level slog.Level) bool {
	return g.open.Load() && g.Handler.Enabled(ctx, level)
}

func (g gated) WithAttrs(attrs []slog.Attr) slog.Handler {
	return gated{g.Handler.WithAttrs(attrs), g.open}
}

func (g gated) WithGroup(name string) slog.Handler { return gated{g.Handler.WithGroup(name), g.open} }

func groupIn(snapshot *nodegroup.Snapshot, id string) *nodegroup.GroupSnapshot {
	for _, group := range snapshot.Groups {
		if group.ID == id {
			return group
		}
	}
	return nil
}
