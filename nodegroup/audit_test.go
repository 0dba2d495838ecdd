package nodegroup_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/config"
	"github.com/nodegroupkit/nodegroupkit/internal/requester"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

type auditLine struct {
	Msg, Group, GroupName, Op, By, Outcome string
	From, To                               int
	Nodes                                  []string
}

// auditLog keeps the lines that are about a group.
type auditLog struct {
	mu    sync.Mutex
	lines []auditLine
}

func (l *auditLog) Write(text []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var line auditLine
	err := json.Unmarshal(text, &line)
	if line.Group != "" {
		l.lines = append(l.lines, line)
	}
	return len(text), err
}

// settled returns the new lines, once the cloud has come to rest.
func (l *auditLog) settled() (lines []auditLine) {
	time.Sleep(10 * time.Minute)
	l.mu.Lock()
	defer l.mu.Unlock()
	lines, l.lines = l.lines, nil
	return lines
}

// audited returns a running client and its log.
func audited(t *testing.T, face sim.Face, cloud *sim.Cloud, journal nodegroup.Journal) (*nodegroup.Client, *auditLog) {
	clouds, err := config.Parse([]byte(faces.ConfigFile(face.Config(cloud, sim.URL))))
	require.NoError(t, err)
	log := &auditLog{}
	client, err := clouds[0].Connect(nodegroup.WithHTTPClient(cloud.HTTPClient()), nodegroup.WithJournal(journal), nodegroup.WithPrefix("eu/"),
		nodegroup.WithBounds("pool", 0, 9), nodegroup.WithLogger(slog.New(slog.NewJSONHandler(log, nil))))
	require.NoError(t, err)
	require.NoError(t, client.Refresh(t.Context()))
	var running sync.WaitGroup
	running.Go(func() { client.Run(t.Context()) })
	t.Cleanup(func() { running.Wait(); cloud.Drain() })
	return client, log
}

func summaries(lines []auditLine) (all []string) {
	for _, l := range lines {
		all = append(all, strings.Join(strings.Fields(fmt.Sprintf("%s: %s %s %d to %d", l.Msg, l.Op, l.Outcome, l.From, l.To)), " "))
	}
	return all
}

func TestEachWriteIsLoggedOnceByItsWriterAndByTheOthers(t *testing.T) {
	for _, face := range append(faces.All()[1:], scalewaysim.Variants()...) {
		t.Run(face.Name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cloud, journal := face.Open(sim.GroupSpec{Name: "pool", Size: 2, Max: 9}), &nodegroup.MemoryJournal{}
				writer, own := audited(t, face, cloud, journal)
				_, others := audited(t, face, cloud, journal)
				group := writer.Snapshot().Groups[0]

				_, err := writer.Resize(requester.With(t.Context(), "a test"), group.ID, nodegroup.By(1))
				require.NoError(t, err)
				lines := own.settled()
				require.Equal(t, []string{"write accepted: grow accepted 2 to 3"}, summaries(lines))
				assert.Equal(t, []string{group.ID, "eu/pool", "a test"}, []string{lines[0].Group, lines[0].GroupName, lines[0].By})
				assert.Equal(t, []string{"write by another writer: grow accepted 2 to 3"}, summaries(others.settled()))

				_, late := audited(t, face, cloud, journal)
				victim := group.Nodes[0]
				_, err = writer.DeleteNodes(t.Context(), group.ID, []nodegroup.NodeRef{victim.Ref()})
				require.NoError(t, err)
				for log, message := range map[*auditLog]string{own: "write accepted", others: "write by another writer", late: "write by another writer"} {
					lines := log.settled()
					require.Equal(t, []string{message + ": delete accepted 3 to 2"}, summaries(lines))
					assert.Equal(t, []string{victim.Name}, lines[0].Nodes)
					assert.Contains(t, lines[0].By, "(nodegroup.test)")
				}
			})
		})
	}
}

func TestAChangeThatOnlyTheCloudShowsIsLoggedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const outside = "change at the cloud that no known writer made: "
		cloud := scalewaysim.Face.Open(sim.GroupSpec{Name: "pool", Size: 2, Max: 9})
		client, log := audited(t, scalewaysim.Face, cloud, &nodegroup.MemoryJournal{})
		victim := client.Snapshot().Groups[0].Nodes[0]
		_, err := client.Resize(t.Context(), "eu/pool", nodegroup.By(1))
		require.NoError(t, err)
		log.settled()

		_, err = cloud.Remove("pool", victim.ID)
		require.NoError(t, err)
		lines := log.settled()
		require.Equal(t, []string{outside + "3 to 2"}, summaries(lines))
		assert.Equal(t, []string{victim.Name}, lines[0].Nodes)

		_, err = cloud.SetTarget("pool", 3)
		require.NoError(t, err)
		assert.Equal(t, []string{outside + "2 to 3"}, summaries(log.settled()), "our own write asked for 3 too, but long ago")
	})
}

func TestALostWriteThatArrivesIsNoStrangersChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := scalewaysim.Face.Open(sim.GroupSpec{Name: "pool", Size: 2, Max: 9})
		client, log := audited(t, scalewaysim.Face, cloud, &nodegroup.MemoryJournal{})
		cloud.Inject(sim.Fault{Match: sim.Writes, Effect: sim.Drop, Late: time.Minute, Times: sim.Always})
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		_, err := client.DeleteNodes(ctx, "eu/pool", []nodegroup.NodeRef{client.Snapshot().Groups[0].Nodes[0].Ref()})
		require.ErrorIs(t, err, nodegroup.ErrOutcomeUnknown)
		assert.Equal(t, []string{"write failed: delete unknown 2 to 1"}, summaries(log.settled()))
		assert.Equal(t, 1, cloud.Truth("pool").Target)
	})
}
