// Package cloudsim runs a cloud's simulator in a Go test, for programs that use a
// [nodegroup.NodeGroupClient].
//
// A simulator speaks its cloud's protocol, and its clients are those of the cloud's own
// package. They reach it without a socket, so they work under testing/synctest, where a
// boot takes no real time. They use nothing from the environment or the home folder.
//
// A mistake in the set-up, such as a group that does not exist, fails the test.
//
// This package links every cloud's SDK. Package fake is lighter, and links none.
package cloudsim

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/nodegroupkit/nodegroupkit/config"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/multi"
)

// Cloud is one simulated account. It is safe for concurrent use.
type Cloud struct {
	tb      testing.TB
	face    sim.Face
	account *sim.Cloud
	prefix  string
	// groups holds the configured names. A simulator may keep groups of its own beside them.
	groups  []string
	entry   config.Cloud
	journal nodegroup.MemoryJournal

	mu      sync.Mutex
	deleted []Machine
}

// Start returns a simulated cloud that lasts until the test ends. Under testing/synctest,
// call it inside the bubble.
func Start(tb testing.TB, settings Config) *Cloud {
	tb.Helper()
	c := &Cloud{tb: tb, prefix: settings.Prefix}
	var err error
	c.face, err = settings.face()
	c.must(err)
	specs := make([]sim.GroupSpec, len(settings.Groups))
	for i, group := range settings.Groups {
		specs[i] = sim.GroupSpec{Name: group.Name, Size: group.Size, Min: group.MinSize, Max: group.MaxSize}
		c.groups = append(c.groups, group.Name)
	}
	c.must(sim.CheckGroups(specs))
	c.account = c.face.Open(specs...)
	c.account.SetLatency(settings.Latency)
	tb.Cleanup(c.account.Drain)

	entries, err := config.Parse([]byte(faces.ConfigFile(c.face.Config(c.account, sim.URL))))
	c.must(err)
	c.entry = entries[0]
	return c
}

func (c *Cloud) must(err error) {
	if err != nil {
		c.tb.Helper()
		c.tb.Fatalf("cloudsim: %v", err)
	}
}

// Client returns a new client, as after a restart of the program. A cloud's clients share
// a journal in memory, unless an option sets another. All else is as in production, so a
// change that the test makes to the cloud shows within a minute, or after a Refresh.
func (c *Cloud) Client(opts ...nodegroup.Option) *nodegroup.Client {
	c.tb.Helper()
	client, err := c.entry.Connect(slices.Concat(
		[]nodegroup.Option{nodegroup.WithJournal(&c.journal), nodegroup.WithPrefix(c.prefix)},
		opts,
		// It comes last, so that a program's own options cannot send a request elsewhere.
		[]nodegroup.Option{nodegroup.WithHTTPClient(c.account.HTTPClient())},
	)...)
	c.must(err)
	return client
}

// Join returns one new client for all the clouds. Each gets the options, so one that names
// a group applies wherever there is such a group.
func Join(tb testing.TB, clouds []*Cloud, opts ...nodegroup.Option) *multi.Client {
	tb.Helper()
	members := make([]multi.Member, len(clouds))
	for i, cloud := range clouds {
		members[i].Client = cloud.Client(opts...)
	}
	joined, err := multi.New(members...)
	if err != nil {
		tb.Fatalf("cloudsim: %v", err)
	}
	return joined
}

// ConfigFile serves the clouds on loopback ports until the test ends, and returns the path of a
// configuration file for them. It is for a program that calls [config.Open], in this process or
// in a child. Such a program keeps its journal under $XDG_STATE_HOME, which ConfigFile points at
// a temporary folder. So the test can be neither parallel nor under testing/synctest.
func ConfigFile(tb testing.TB, clouds ...*Cloud) string {
	tb.Helper()
	if len(clouds) == 0 {
		tb.Fatalf("cloudsim: a configuration file needs a cloud")
	}
	dir := tb.TempDir()
	tb.Setenv("XDG_STATE_HOME", dir)
	entries := make([]string, len(clouds))
	for i, cloud := range clouds {
		server, err := faces.Serve(tb.Context(), cloud.face, cloud.account, 0)
		if err != nil {
			tb.Fatalf("cloudsim: %v", err)
		}
		tb.Cleanup(server.Close)
		entries[i] = faces.Prefixed(server.Entry, cloud.prefix)
	}
	path := filepath.Join(dir, "clouds.yaml")
	if err := os.WriteFile(path, []byte(faces.ConfigFile(entries...)), 0o600); err != nil {
		tb.Fatalf("cloudsim: %v", err)
	}
	return path
}
