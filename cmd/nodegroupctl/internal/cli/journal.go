package cli

import (
	"log/slog"
	"slices"

	"github.com/nodegroupkit/nodegroupkit/config"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube/journal"
)

// access says whether a command changes a group. One that does not can do without
// a cluster that is silent.
type access int

const (
	reading access = iota
	writing
)

func (a *app) selectJournal(clouds []config.Cloud, access access) (*journal.Selector, error) {
	options := a.clusterOptions(clouds)
	options.ForReading, options.Logger = access == reading, slog.New(warnings{out: a.errOut})
	return journal.Select(options)
}

// join returns one client for the clouds, on that journal.
func (a *app) join(clouds []config.Cloud, selector *journal.Selector, opts []nodegroup.Option) (config.Client, error) {
	client, err := config.Join(clouds, slices.Concat([]nodegroup.Option{nodegroup.WithJournal(selector), a.showRequests()}, opts, a.options)...)
	if err == nil {
		selector.Add(client.(nodegroup.Snapshotter))
	}
	return client, err
}
