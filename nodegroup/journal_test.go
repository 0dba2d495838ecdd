package nodegroup_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"
)

// faultyJournal has each save meet the next of its faults, while there are any.
type faultyJournal struct {
	nodegroup.MemoryJournal
	faults []saveFault
}

type saveFault int

const (
	saved saveFault = iota
	notSaved
	savedButNoReply
)

func (j *faultyJournal) Save(ctx context.Context, key string, data []byte, version string) (string, error) {
	fault := saved
	if len(j.faults) > 0 {
		fault, j.faults = j.faults[0], j.faults[1:]
	}
	if fault == notSaved {
		return "", errors.New("no space left")
	}
	version, err := j.MemoryJournal.Save(ctx, key, data, version)
	if fault == savedButNoReply {
		return "", errors.New("connection reset")
	}
	return version, err
}

func onJournal(t *testing.T, test func(t *testing.T, cloud *fake.Cloud, journal *faultyJournal, grow func() error)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		cloud, journal := fake.New(fake.Config{Groups: []fake.Group{{Name: "a", Size: 3, MaxSize: 9}}}), &faultyJournal{}
		test(t, cloud, journal, func() error {
			client, err := cloud.Client(nodegroup.WithJournal(journal))
			require.NoError(t, err)
			_, err = client.Resize(t.Context(), "a", nodegroup.By(1))
			return err
		})
	})
}

func TestAWriteThatCannotBeSavedIsNotSent(t *testing.T) {
	onJournal(t, func(t *testing.T, cloud *fake.Cloud, journal *faultyJournal, grow func() error) {
		journal.faults = []saveFault{notSaved}
		err := grow()
		require.ErrorIs(t, err, nodegroup.ErrUnavailable)
		require.ErrorContains(t, err, "no space left")
		assert.Empty(t, cloud.Calls(fake.OpGrow))
		require.NoError(t, grow())
	})
}

func TestASaveWhoseReplyIsLostIsLookedUp(t *testing.T) {
	onJournal(t, func(t *testing.T, cloud *fake.Cloud, journal *faultyJournal, grow func() error) {
		journal.faults = []saveFault{savedButNoReply}
		began := time.Now()
		require.NoError(t, grow())
		require.NoError(t, grow())
		assert.Len(t, cloud.Calls(fake.OpGrow), 2)
		assert.Less(t, time.Since(began), time.Second, "nobody waited for a write that had been answered")
	})
}

func TestASaveThatFailsAfterSendingChangesNoResult(t *testing.T) {
	onJournal(t, func(t *testing.T, cloud *fake.Cloud, journal *faultyJournal, grow func() error) {
		journal.faults = []saveFault{saved, notSaved}
		require.NoError(t, grow())
		require.NoError(t, grow(), "the next writer sees the write in the cloud")
		assert.Len(t, cloud.Calls(fake.OpGrow), 2)
	})
}

func TestAnEntryThatCannotBeUnderstoodStopsWritesButNotReads(t *testing.T) {
	for entry, cause := range map[string]string{
		`{"version":1,"wri`: "unexpected end",
		``:                  "unexpected end",
		`{"version":2}`:     "later release",
		`{}`:                "no format version",
		`{"version":1,"slots":[{"order":"x","more":2000000000}]}`: "make no sense",
	} {
		onJournal(t, func(t *testing.T, cloud *fake.Cloud, journal *faultyJournal, grow func() error) {
			_, err := journal.Save(t.Context(), "fake/a", []byte(entry), "")
			require.NoError(t, err)
			err = grow()
			require.ErrorIs(t, err, nodegroup.ErrInvalid)
			require.ErrorContains(t, err, cause)
			require.ErrorContains(t, err, "reset it: delete its entry fake/a")
			assert.Empty(t, cloud.Calls(fake.OpGrow))

			client, err := cloud.Client(nodegroup.WithJournal(journal))
			require.NoError(t, err)
			nodes, err := client.Nodes(t.Context(), "a")
			require.NoError(t, err)
			assert.Len(t, nodes, 3)
		})
	}
}

func TestADismissalThatMayNotHaveBeenSavedIsUnknown(t *testing.T) {
	journal := &faultyJournal{}
	onScript(t, reading("g", 1, "1"), func(s script) {
		require.NoError(s.t, s.resize(time.Second, nodegroup.By(1)))
		time.Sleep(2 * scriptedLag)
		require.Equal(s.t, []nodegroup.State{"running", "failed"}, s.states())

		journal.faults = []saveFault{notSaved}
		require.ErrorIs(s.t, s.resize(time.Second, nodegroup.By(-1)), nodegroup.ErrOutcomeUnknown)
		assert.Equal(s.t, []nodegroup.State{"running", "failed"}, s.states())
		require.NoError(s.t, s.resize(time.Second, nodegroup.To(1)))
		assert.Equal(s.t, []nodegroup.State{"running"}, s.states())
	}, nodegroup.WithJournal(journal))
}
