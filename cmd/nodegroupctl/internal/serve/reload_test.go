package serve

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/prometheus/common/expfmt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/autoscaler"
	"github.com/nodegroupkit/nodegroupkit/config"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/exoscalesim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/internal/testenv"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube/journal"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/metrics"
)

// bench is a server without sockets, for a synctest bubble.
type bench struct {
	t        *testing.T
	file     string
	clouds   map[string]*sim.Cloud
	journal  flakyJournal
	hangups  chan os.Signal
	reloader *reloader
	adapter  *autoscaler.Adapter
	registry *prometheus.Registry

	mu  sync.Mutex
	log strings.Builder
}

type flakyJournal struct {
	nodegroup.MemoryJournal
	down atomic.Bool
}

func (j *flakyJournal) Load(ctx context.Context, key string) ([]byte, string, error) {
	if j.down.Load() {
		return nil, "", nodegroup.Errorf(nodegroup.ErrUnavailable, "down")
	}
	return j.MemoryJournal.Load(ctx, key)
}

func onBench(t *testing.T, test func(*bench)) {
	testenv.Isolate(t)
	file := filepath.Join(t.TempDir(), "clouds.yaml")
	synctest.Test(t, func(t *testing.T) {
		test(&bench{t: t, file: file, clouds: map[string]*sim.Cloud{}, hangups: make(chan os.Signal)})
	})
}

func (b *bench) RoundTrip(r *http.Request) (*http.Response, error) {
	return b.clouds[r.URL.Host].HTTPClient().Transport.RoundTrip(r)
}

func (b *bench) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.log.Write(line)
}

func (b *bench) logged(text string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Count(b.log.String(), text)
}

// benchCloud has the group "pool", with one machine.
type benchCloud struct {
	*sim.Cloud
	face sim.Face
	url  string
}

func (b *bench) open(face sim.Face) benchCloud {
	host := fmt.Sprint("127.0.0.1:", len(b.clouds)+1)
	b.clouds[host] = face.Open(sim.GroupSpec{Name: "pool", Size: 1, Max: 50})
	b.t.Cleanup(b.clouds[host].Drain)
	return benchCloud{b.clouds[host], face, "http://" + host}
}

func (c benchCloud) id() string { return c.Truth("pool").ID }

// entry is the cloud's part of the file, with a maximum for its pool.
func (c benchCloud) entry(maxSize int) string {
	section, _, _ := strings.Cut(c.face.Config(c.Cloud, c.url), "\ngroups:")
	return fmt.Sprintf("%s\ngroups: {pool: {minSize: 0, maxSize: %d}}", strings.TrimSpace(section), maxSize)
}

func (b *bench) save(entries ...string) {
	require.NoError(b.t, os.WriteFile(b.file, []byte(faces.ConfigFile(entries...)), 0o600))
}

func (b *bench) start() {
	source, activity := config.Source{File: b.file, FollowNodes: true}, metrics.NewActivity()
	clouds, err := config.Load(source)
	require.NoError(b.t, err)
	log := slog.New(slog.NewTextHandler(b, nil))
	options := []nodegroup.Option{nodegroup.WithJournal(&b.journal), nodegroup.WithHTTPClient(&http.Client{Transport: b})}
	b.reloader, err = newReloader(connector{log, activity.Observer(), options}, source, clouds)
	require.NoError(b.t, err)
	b.reloader.defaultGPULabel = defaultGPULabel(clouds)
	b.adapter = autoscaler.New(b.reloader.clients, autoscaler.Options{Logger: log})
	selector, err := journal.Select(journal.Options{NoCluster: true})
	require.NoError(b.t, err)
	b.registry = prometheus.NewPedanticRegistry()
	b.registry.MustRegister(activity, gauges{b.reloader, chosenJournal{Selector: selector}, b.adapter.Polling})

	var watching sync.WaitGroup
	loaded := contentOf(b.file)
	watching.Go(func() { b.reloader.watch(b.t.Context(), loaded, b.hangups) })
	b.t.Cleanup(func() {
		watching.Wait()
		b.adapter.Close(b.t.Context())
		// What the drivers do in the background ends by itself.
		time.Sleep(5 * time.Minute)
	})
}

func (b *bench) metrics() string {
	page, err := testutil.CollectAndFormat(b.registry, expfmt.TypeTextPlain, "nodegroupkit_cloud_up",
		"nodegroupkit_config_reload_successful", "nodegroupkit_scale_up_failures_total")
	require.NoError(b.t, err)
	return strings.ReplaceAll(string(page), "nodegroupkit_", "")
}

type sizes struct{ target, maxSize int }

// loop is one loop of the autoscaler. It returns what that is told of each group.
func (b *bench) loop() map[string]sizes {
	require.NoError(b.t, b.adapter.Refresh(b.t.Context()))
	groups, err := b.adapter.Groups(b.t.Context())
	require.NoError(b.t, err)
	told := map[string]sizes{}
	for _, g := range groups {
		target, err := b.adapter.TargetSize(b.t.Context(), g.ID)
		require.NoError(b.t, err)
		told[g.ID] = sizes{target, g.MaxSize}
	}
	return told
}

// keep loops for a while, in which no group may vanish and no target fall. It returns the last loop.
func (b *bench) keep(d time.Duration) map[string]sizes {
	last := b.loop()
	for end := time.Now().Add(d); time.Now().Before(end); {
		time.Sleep(250 * time.Millisecond)
		now := b.loop()
		for id, was := range last {
			require.Contains(b.t, now, id)
			require.GreaterOrEqual(b.t, now[id].target, was.target, id)
		}
		last = now
	}
	return last
}

const (
	reloadWorked = "config_reload_successful 1"
	reloadFailed = "config_reload_successful 0"
)

func TestAReloadKeepsAScaleUpOnEveryKindOfCloud(t *testing.T) {
	for _, face := range faces.All() {
		t.Run(face.Name, func(t *testing.T) {
			onBench(t, func(b *bench) {
				cloud := b.open(face.Vary("lagging", func(b *sim.Behavior) { b.ListLag = 5 * time.Second }))
				cloud.SetLatency(100 * time.Millisecond)
				b.save(cloud.entry(5))
				b.start()
				require.Len(t, b.loop(), 1)
				id := b.reloader.clients.Snapshot().Groups[0].ID
				b.save(cloud.entry(9))
				require.NoError(t, b.adapter.IncreaseSize(b.t.Context(), id, 2))
				assert.Equal(t, sizes{3, 9}, b.keep(2 * time.Minute)[id])
				assert.Equal(t, 1, b.logged("the configuration is reloaded"))
				assert.Zero(t, b.logged("level=ERROR")+b.logged("another writer")+b.logged("no known writer"), b.log.String())
			})
		})
	}
}

func TestEachWayOfChangingTheFileReloads(t *testing.T) {
	onBench(t, func(b *bench) {
		cloud, file, dir := b.open(scalewaysim.Face), b.file, filepath.Dir(b.file)
		// The kubelet writes a new folder, and renames a link to it over ..data.
		project := func(version string, maxSize int) {
			require.NoError(t, os.Mkdir(filepath.Join(dir, version), 0o700))
			require.NoError(t, os.WriteFile(filepath.Join(dir, version, "file"), []byte(faces.ConfigFile(cloud.entry(maxSize))), 0o600))
			require.NoError(t, os.Symlink(version, filepath.Join(dir, "..tmp")))
			require.NoError(t, os.Rename(filepath.Join(dir, "..tmp"), filepath.Join(dir, "..data")))
		}
		project("first", 2)
		require.NoError(t, os.Symlink("..data/file", file))
		b.start()
		b.loop()
		project("second", 3)
		assert.Equal(t, 3, b.keep(4 * time.Second)[cloud.id()].maxSize)

		require.NoError(t, os.WriteFile(file+"~", []byte(faces.ConfigFile(cloud.entry(4))), 0o600))
		require.NoError(t, os.Rename(file+"~", file))
		assert.Equal(t, 4, b.keep(4 * time.Second)[cloud.id()].maxSize)

		b.save(cloud.entry(5))
		b.hangups <- syscall.SIGHUP
		assert.Equal(t, 5, b.keep(250 * time.Millisecond)[cloud.id()].maxSize)
		b.keep(time.Minute)
		assert.Equal(t, 3, b.logged("the configuration is reloaded"))
	})
}

func TestAFileThatIsHalfWrittenIsNotLoaded(t *testing.T) {
	onBench(t, func(b *bench) {
		first, second := b.open(scalewaysim.Face), b.open(exoscalesim.SKS)
		b.save(first.entry(5), second.entry(5))
		b.start()
		b.keep(500 * time.Millisecond)
		b.save(first.entry(6))
		b.keep(time.Second)
		b.save(first.entry(6), second.entry(5))
		assert.Equal(t, map[string]sizes{first.id(): {1, 6}, second.id(): {1, 5}}, b.keep(5*time.Second))
	})
}

func TestABadFileLeavesTheOldOneInForce(t *testing.T) {
	for complaint, spoil := range map[string]func(c benchCloud) []string{
		"maxSizes":       func(c benchCloud) []string { return []string{strings.Replace(c.entry(9), "maxSize", "maxSizes", 1)} },
		"no clouds":      func(benchCloud) []string { return nil },
		"region":         func(c benchCloud) []string { return []string{strings.Replace(c.entry(9), "fr-par", "paris", 1)} },
		"denied":         func(c benchCloud) []string { return []string{strings.Replace(c.entry(9), c.Secret(), sim.NewID(), 1)} },
		"a restart":      func(c benchCloud) []string { return []string{faces.Prefixed(c.entry(9), "eu/")} },
		"no group":       func(c benchCloud) []string { return []string{strings.Replace(c.entry(9), "{pool:", "{poll:", 1)} },
		"several clouds": func(c benchCloud) []string { return []string{c.entry(9), c.entry(9)} },
	} {
		t.Run(complaint, func(t *testing.T) {
			onBench(t, func(b *bench) {
				cloud := b.open(scalewaysim.Face)
				b.save(cloud.entry(5))
				b.start()
				b.loop()
				assert.Contains(t, b.metrics(), reloadWorked)
				b.save(spoil(cloud)...)
				assert.Equal(t, map[string]sizes{cloud.id(): {1, 5}}, b.keep(time.Minute))
				assert.Contains(t, b.metrics(), reloadFailed)
				assert.Contains(t, b.metrics(), `cloud_up{cloud="scaleway",prefix=""} 1`)
				assert.Positive(t, b.logged("level=ERROR"))
				assert.Contains(t, b.log.String(), complaint)
				require.NoError(t, b.adapter.IncreaseSize(b.t.Context(), cloud.id(), 1))

				b.save(cloud.entry(7))
				assert.Equal(t, sizes{2, 7}, b.keep(5 * time.Second)[cloud.id()])
				assert.Contains(t, b.metrics(), reloadWorked)
			})
		})
	}
}

func TestACloudThatIsDownHoldsUpOnlyItself(t *testing.T) {
	onBench(t, func(b *bench) {
		up, down := b.open(exoscalesim.SKS), b.open(scalewaysim.Face)
		b.save(up.entry(5), down.entry(5))
		b.start()
		b.loop()
		down.Inject(sim.Reply(http.StatusServiceUnavailable, nil, sim.Always))
		b.save(up.entry(6), down.entry(5))
		assert.Equal(t, 6, b.keep(5 * time.Second)[up.id()].maxSize)
		assert.Equal(t, 1, b.logged("the configuration is reloaded"), "a cloud that has not changed need not answer")

		b.save(up.entry(7), down.entry(7))
		assert.Equal(t, 7, b.keep(4 * time.Minute)[up.id()].maxSize)
		assert.Contains(t, b.metrics(), reloadFailed)
		assert.Contains(t, b.metrics(), `cloud_up{cloud="scaleway",prefix=""} 0`)
		down.Heal()
		assert.Equal(t, 7, b.keep(2 * time.Minute)[down.id()].maxSize)
		assert.Contains(t, b.metrics(), reloadWorked)
	})
}

func TestAWrongKeyShowsFromTheStartAndAReloadMendsIt(t *testing.T) {
	onBench(t, func(b *bench) {
		good, bad := b.open(exoscalesim.SKS), b.open(scalewaysim.Face)
		b.save(good.entry(5), faces.Prefixed(bad.entry(5), "eu/"))
		bad.Rotate()
		b.start()
		assert.NotContains(t, b.metrics(), "cloud_up")
		b.loop()
		assert.Contains(t, b.metrics(), `cloud_up{cloud="exoscale",prefix=""} 1`)
		assert.Contains(t, b.metrics(), `cloud_up{cloud="scaleway",prefix="eu/"} 0`)
		b.save(good.entry(5), faces.Prefixed(bad.entry(5), "eu/"))
		assert.Contains(t, b.keep(5*time.Second), "eu/"+bad.id())
		assert.Contains(t, b.metrics(), `cloud_up{cloud="scaleway",prefix="eu/"} 1`)
	})
}

func TestCloudsComeAndGo(t *testing.T) {
	onBench(t, func(b *bench) {
		first, second := b.open(scalewaysim.Face), b.open(exoscalesim.SKS)
		b.save(first.entry(5))
		b.start()
		b.loop()
		b.save(second.entry(5))
		second.Rotate()
		b.keep(time.Minute)
		assert.Contains(t, b.metrics(), `cloud_up{cloud="exoscale",prefix=""} 0`)
		assert.Equal(t, 1, b.logged("the GPU label cannot change"))

		b.save(second.entry(5))
		time.Sleep(5 * time.Second)
		assert.Equal(t, map[string]sizes{second.id(): {1, 5}}, b.loop())
		first.ClearLog()
		b.keep(2 * time.Minute)
		assert.Empty(t, first.Requests(nil))
		assert.NotContains(t, b.metrics(), `cloud_up{cloud="scaleway"`)
	})
}

func TestAWriteUnderWayFinishesBeforeTheHandover(t *testing.T) {
	onBench(t, func(b *bench) {
		cloud := b.open(scalewaysim.Face)
		b.save(cloud.entry(5))
		b.start()
		b.loop()
		cloud.Inject(sim.Fault{Match: sim.Writes, Delay: 8 * time.Second})
		answered := make(chan error)
		go func() { answered <- b.adapter.IncreaseSize(b.t.Context(), cloud.id(), 2) }()
		b.save(cloud.entry(9))
		assert.Equal(t, 5, b.keep(7 * time.Second)[cloud.id()].maxSize)
		require.NoError(t, <-answered)
		assert.Equal(t, sizes{3, 9}, b.keep(5 * time.Second)[cloud.id()])
		assert.Len(t, cloud.Requests(sim.Writes), 1)
	})
}

func TestNoHandoverForgetsAWriteThatOnlyTheJournalShows(t *testing.T) {
	onBench(t, func(b *bench) {
		cloud := b.open(scalewaysim.Face)
		b.save(cloud.entry(5))
		b.start()
		cloud.Inject(sim.Fault{Match: sim.Writes, Effect: sim.Drop, Late: time.Minute, Times: sim.Always})
		ctx, cancel := context.WithTimeout(b.t.Context(), 5*time.Second)
		defer cancel()
		require.NoError(t, b.adapter.IncreaseSize(ctx, cloud.id(), 2))
		b.journal.down.Store(true)
		b.save(cloud.entry(9))
		assert.Equal(t, sizes{3, 5}, b.keep(20 * time.Second)[cloud.id()])
		assert.Positive(t, b.logged("would fall from 3 to 1"))
		b.journal.down.Store(false)
		assert.Equal(t, sizes{3, 9}, b.keep(20 * time.Second)[cloud.id()])
	})
}

func TestFollowedExoscalePoolsStayEvenWithoutNodes(t *testing.T) {
	for _, face := range []sim.Face{exoscalesim.SKS, exoscalesim.Pools} {
		onBench(t, func(b *bench) {
			cloud := b.open(face)
			entry := func(maxSize int) string {
				var lines []string
				for line := range strings.Lines(cloud.entry(maxSize)) {
					if !strings.Contains(line, "clusterID") && !strings.Contains(line, "pools:") {
						lines = append(lines, line)
					}
				}
				return faces.Prefixed(strings.Join(lines, ""), "ch/")
			}
			b.save(entry(5))
			b.start()
			b.loop()
			machine := cloud.Truth("pool").Machines[0]
			_, err := b.reloader.clients.Locate(b.t.Context(), nodegroup.NodeRef{ProviderID: exoscalesim.ProviderID(machine)})
			require.NoError(t, err)
			_, err = cloud.Remove("pool", machine.ID)
			require.NoError(t, err)
			for range 3 {
				time.Sleep(time.Minute)
				b.loop()
			}
			b.save(entry(9))
			assert.Equal(t, map[string]sizes{"ch/" + cloud.id(): {0, 9}}, b.keep(2*time.Minute))
		})
	}
}

func TestAStandbySendsNothingForAReload(t *testing.T) {
	onBench(t, func(b *bench) {
		cloud := b.open(scalewaysim.Face)
		b.save(cloud.entry(5))
		b.start()
		b.save(cloud.entry(6))
		time.Sleep(time.Minute)
		assert.Contains(t, b.metrics(), reloadWorked)
		assert.Empty(t, cloud.Requests(nil))
		assert.Equal(t, 6, b.loop()[cloud.id()].maxSize)

		// Once it has led, it has groups to lose, so the handover waits for the autoscaler.
		time.Sleep(5 * time.Minute)
		cloud.ClearLog()
		b.save(cloud.entry(7))
		time.Sleep(time.Minute)
		assert.Empty(t, cloud.Requests(nil))
		assert.Equal(t, 7, b.keep(5 * time.Second)[cloud.id()].maxSize)
	})
}

func TestManyReloadsLeaveNothingBehindAndRepeatNothing(t *testing.T) {
	onBench(t, func(b *bench) {
		cloud := b.open(scalewaysim.Face)
		b.save(cloud.entry(5))
		b.start()
		cloud.SetStock("pool", 0, sim.ErrNoStock)
		require.NoError(t, b.adapter.IncreaseSize(b.t.Context(), cloud.id(), 1))
		b.keep(time.Minute)
		goroutines := runtime.NumGoroutine()
		var clients []weak.Pointer[nodegroup.Client]
		for range 50 {
			clients = append(clients, weak.Make(b.reloader.clients.now().(*nodegroup.Client)))
			b.hangups <- syscall.SIGHUP
			b.keep(time.Second)
		}
		synctest.Wait()
		assert.Equal(t, 50, b.logged("the configuration is reloaded"))
		assert.LessOrEqual(t, runtime.NumGoroutine(), goroutines+2)
		runtime.GC()
		runtime.GC()
		// The runtime may still point to the last, from a timer or a stack. What matters is that they do not add up.
		for i, client := range clients[:len(clients)-1] {
			assert.True(t, client.Value() == nil, "client %d is still held", i)
		}
		assert.Equal(t, 1, b.logged("failed to get a machine"))
		assert.Contains(t, b.metrics(), `group_name="pool",reason="no_capacity"} 1`+"\n")
	})
}

func TestTheLogSaysHowToHaveAScalewayPoolOffered(t *testing.T) {
	onBench(t, func(b *bench) {
		cloud := b.open(scalewaysim.Face)
		b.save(cloud.entry(5))
		b.start()
		b.loop()
		late := cloud.AddGroup(sim.GroupSpec{Name: "late", Max: 5})
		assert.NotContains(t, b.keep(2*time.Minute), late)
		assert.Equal(t, 1, b.logged("name it in allowPools"))
		b.save(cloud.entry(5))
		assert.Contains(t, b.keep(5*time.Second), late)
	})
}
