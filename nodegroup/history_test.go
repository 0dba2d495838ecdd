package nodegroup_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/multi"
)

func TestHistoryKeepsTheTimeOfAWriteThatEndsLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud, journal := fake.New(fake.Config{Groups: []fake.Group{{Name: "g", Size: 1, MaxSize: 9}}}), &nodegroup.MemoryJournal{}
		process := func() *multi.Client {
			client, err := cloud.Client(nodegroup.WithJournal(journal))
			require.NoError(t, err)
			joined, err := multi.New(multi.Member{Client: client, Prefix: "a/"})
			require.NoError(t, err)
			return joined
		}
		began := time.Now()
		for range 2 {
			_, err := process().Resize(t.Context(), "a/g", nodegroup.By(1))
			require.NoError(t, err)
			require.NoError(t, cloud.SetTarget("g", 5))
			time.Sleep(time.Hour)
		}
		writes, err := process().History(t.Context(), "a/g")
		require.NoError(t, err)
		require.Len(t, writes, 2)
		require.WithinDuration(t, began, writes[0].Time, time.Second)
		require.Equal(t, []int{1, 2, 5, 6}, []int{writes[0].From, writes[0].To, writes[1].From, writes[1].To})
	})
}

// fixedJournal answers every Load in the same way.
type fixedJournal struct {
	nodegroup.Journal
	data string
	err  error
}

func (j fixedJournal) Load(context.Context, string) ([]byte, string, error) {
	return []byte(j.data), "1", j.err
}

func TestAJournalThatFailsIsNoEmptyHistory(t *testing.T) {
	for kind, journal := range map[error]fixedJournal{nodegroup.ErrInvalid: {data: "{"}, nodegroup.ErrUnavailable: {err: errors.New("no disk")}} {
		client, err := fake.New(fake.Config{Groups: []fake.Group{{Name: "g", MaxSize: 1}}}).Client(nodegroup.WithJournal(journal))
		require.NoError(t, err)
		_, err = client.History(t.Context(), "g")
		require.ErrorIs(t, err, kind)
	}
}
