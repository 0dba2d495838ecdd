package autoscaler

import (
	"cmp"
	"context"
	"log/slog"
	"regexp"
	"sync"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/snapshots"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// Options configure an [Adapter]. The zero value is ready to use.
type Options struct {
	// GPULabel is the label that GPU nodes carry from the moment they register.
	// The default is [DefaultGPULabel] of the groups' clouds.
	GPULabel string
	// PriorityRules are those of the priority expander, which matches them against IDs. A group
	// whose name matches a rule that its ID does not is given its name as its ID.
	PriorityRules []*regexp.Regexp
	// Logger receives what cannot be reported to the autoscaler. By default
	// nothing is logged.
	Logger *slog.Logger
}

// Adapter is one cluster's node groups as Cluster Autoscaler expects them. It is
// safe for concurrent use. Its errors have the kinds of package nodegroup.
type Adapter struct {
	client snapshots.Client
	// pricer is nil if the client has no prices.
	pricer   nodegroup.Pricer
	gpuLabel string
	rules    []*regexp.Regexp
	log      *slog.Logger

	// life ends with Close. writes are the give-ups under way, and reads all else
	// that runs in the background.
	life          context.Context
	end           context.CancelFunc
	reads, writes sync.WaitGroup

	// mu guards what follows, and every group. It is never held across a call that can wait.
	mu     sync.Mutex
	closed bool
	activity
	// groups are those that are meant for the autoscaler. It is nil until the first list.
	groups map[string]*group
	// known holds them by the IDs that the autoscaler knows.
	known map[string]*group
	// recallUntil is the last loop in which groups with forgotten nodes go first, and recalling
	// says that they do in this one.
	recallUntil int
	recalling   bool
	// notOffered holds the IDs of the other groups, so that each is logged once.
	notOffered map[string]bool
	// defaults are the autoscaler's own options, once it has told them.
	defaults *GroupOptions
	// clouds holds the name of each cloud that has had such a group.
	clouds []string
	// snapshot is the one that the groups were last brought up to.
	snapshot *nodegroup.Snapshot
	memory
	prices priceList
}

// New returns an adapter for the client's groups that are [nodegroup.Group.Autoscaled]
// and not read-only. It sends nothing and starts nothing.
//
// While it is being called, it keeps the client's snapshot fresh, with the client's
// Run method if there is one. Prices come from the client if it is a [nodegroup.Pricer].
// Groups and nodes come from its snapshot if it is a [nodegroup.Snapshotter] and does not
// embed one, and otherwise from its Groups and Nodes methods.
func New(client nodegroup.NodeGroupClient, opts Options) *Adapter {
	a := &Adapter{
		client: snapshots.Of(client), snapshot: &nodegroup.Snapshot{},
		gpuLabel: opts.GPULabel, rules: opts.PriorityRules, log: cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)),
	}
	a.pricer, _ = client.(nodegroup.Pricer)
	a.life, a.end = context.WithCancel(context.Background())
	a.aged, a.firstWholeLoop = time.Now(), 1
	return a
}

// Close ends the adapter's background work. Until ctx ends, it lets the slots that
// are being given up go first.
func (a *Adapter) Close(ctx context.Context) {
	a.mu.Lock()
	a.closed = true
	a.mu.Unlock()
	defer context.AfterFunc(ctx, a.end)()
	a.writes.Wait()
	a.end()
	a.reads.Wait()
}

// task is work in the background. A nil task is one that is over.
type task struct {
	cancel context.CancelFunc
	done   chan struct{}
}

// start runs work in the background, unless the adapter is closed. a.mu is held.
func (a *Adapter) start(among *sync.WaitGroup, work func(context.Context)) *task {
	if a.closed {
		return nil
	}
	ctx, cancel := context.WithCancel(a.life)
	t := &task{cancel: cancel, done: make(chan struct{})}
	among.Go(func() {
		defer close(t.done)
		defer cancel()
		work(ctx)
	})
	return t
}

func (t *task) running() bool {
	if t == nil {
		return false
	}
	select {
	case <-t.done:
		return false
	default:
		return true
	}
}

func (t *task) stop() {
	if t != nil {
		t.cancel()
	}
}

// await waits for the task, but no longer than limit or ctx.
func (t *task) await(ctx context.Context, limit time.Duration) {
	if t == nil {
		return
	}
	select {
	case <-t.done:
	case <-time.After(limit):
	case <-ctx.Done():
	}
}
