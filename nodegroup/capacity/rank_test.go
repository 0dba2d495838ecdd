package capacity_test

import (
	"errors"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/capacity"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"
)

func euros(perHour float64) nodegroup.Price {
	return nodegroup.Price{PerHour: perHour, Currency: "EUR"}
}

// gpus returns a group of machines with two GPUs.
func gpus(name, model string, gibibytes int64, price nodegroup.Price) fake.Group {
	return fake.Group{Name: name, MaxSize: 4, Price: price, Template: nodegroup.Template{
		InstanceType: name, GPUType: model, GPUMemory: gibibytes << 30, Capacity: nodegroup.Resources{GPUs: 2},
	}}
}

func catalog() []fake.Group {
	spot, full := gpus("spot", "H100 SXM", 80, euros(1)), gpus("full", "B200", 180, euros(9))
	spot.Template.Spot, full.Size = true, full.MaxSize
	return []fake.Group{
		{Name: "cpu", MaxSize: 4, Price: euros(0.1)},
		gpus("l4", "L4", 24, euros(2)), gpus("l40", "NVIDIA-L40", 48, euros(3)), gpus("h100", "H100 PCIe", 80, euros(5)),
		gpus("unpriced", "A100", 80, nodegroup.Price{}), spot, full,
	}
}

func clientOf(tb testing.TB, cloud *fake.Cloud, opts ...nodegroup.Option) *nodegroup.Client {
	tb.Helper()
	client, err := cloud.Client(opts...)
	require.NoError(tb, err)
	return client
}

func groupsOf(ranking capacity.Ranking) (groups []string) {
	for _, choice := range ranking.Choices {
		groups = append(groups, choice.Group)
	}
	return groups
}

func TestRankPutsTheCheapestThatFitsFirst(t *testing.T) {
	cloud := fake.New(fake.Config{Groups: catalog()})
	for _, test := range []struct {
		need capacity.Need
		want []string
	}{
		{capacity.Need{}, []string{"cpu"}},
		{capacity.Need{GPUs: 1}, []string{"l4", "l40", "h100", "unpriced"}},
		{capacity.Need{GPUs: 1, MaxPrice: euros(3)}, []string{"l4", "l40"}},
		{capacity.Need{GPUMemory: 80 << 30, Spot: true}, []string{"spot", "h100", "unpriced"}},
		{capacity.Need{GPUModel: "l4"}, []string{"l4"}},
		{capacity.Need{GPUModel: "sxm h100", Spot: true}, []string{"spot"}},
		{capacity.Need{Groups: []string{"h100", "cpu", "h100"}}, []string{"cpu", "h100"}},
	} {
		test.need.Nodes = 1
		ranking, err := capacity.Rank(t.Context(), clientOf(t, cloud), test.need)
		require.NoError(t, err)
		assert.Equal(t, test.want, groupsOf(ranking), "%+v", test.need)
		if test.need.Groups == nil {
			assert.Len(t, ranking.PassedOver, len(catalog())-len(test.want))
		}
	}
	assert.Empty(t, cloud.Calls(fake.OpGrow))
}

func TestANeedThatNothingFitsSaysWhichPart(t *testing.T) {
	cloud := fake.New(fake.Config{Groups: catalog()})
	for part, need := range map[string]capacity.Need{
		"2 GPUs, not 8":          {GPUs: 8},
		`not "MI300X"`:           {GPUModel: "MI300X"},
		"GiB, not 200":           {GPUMemory: 200 << 30},
		"2 CPUs, not 2.5":        {MilliCPU: 2500},
		"8 GiB of memory, not 9": {Memory: 9 << 30},
		"amd64, not arm64":       {Arch: "arm64"},
		"are spot":               {GPUModel: "SXM"},
		"which is over 4":        {GPUModel: "H100", MaxPrice: euros(4)},
		"price is not known":     {GPUModel: "A100", MaxPrice: euros(100)},
		"no rate to USD":         {MaxPrice: nodegroup.Price{PerHour: 100, Currency: "USD"}},
	} {
		need.Nodes = 1
		_, err := capacity.Acquire(t.Context(), clientOf(t, cloud), need)
		require.ErrorIs(t, err, errors.ErrUnsupported, part)
		require.ErrorContains(t, err, part)
	}
	for _, need := range []capacity.Need{{Nodes: 1, GPUModel: "B200"}, {Nodes: 5, GPUs: 1, OneGroup: true}, {Nodes: 5, AllOrNothing: true}} {
		_, err := capacity.Acquire(t.Context(), clientOf(t, cloud), need)
		require.ErrorIs(t, err, nodegroup.ErrOutOfBounds, "%+v", need)
	}
	assert.Empty(t, cloud.Calls(fake.OpGrow))
}

func TestABadNeedChangesNothing(t *testing.T) {
	cloud := fake.New(fake.Config{Groups: catalog()})
	for _, need := range []capacity.Need{
		{}, {Nodes: 1001}, {Nodes: 1, GPUs: -1}, {Nodes: 1, GPUMemory: 80}, {Nodes: 1, MaxPrice: nodegroup.Price{PerHour: 1}},
		{Nodes: 1, MaxPrice: euros(math.NaN())}, {Nodes: 1, MaxPrice: euros(0)}, {Nodes: 1, Key: "two\nlines"},
	} {
		_, err := capacity.Acquire(t.Context(), clientOf(t, cloud), need)
		require.ErrorIs(t, err, nodegroup.ErrInvalid, "%+v", need)
	}
	_, err := capacity.Acquire(t.Context(), clientOf(t, cloud), capacity.Need{Nodes: 1, Groups: []string{"cpu", "typo"}})
	require.ErrorIs(t, err, nodegroup.ErrNotFound)
	assert.Empty(t, cloud.Calls(fake.OpGrow))
}

func TestCurrenciesAreComparedOnlyByARate(t *testing.T) {
	cloud := fake.New(fake.Config{Groups: []fake.Group{gpus("eur", "L4", 24, euros(1)), gpus("usd", "L4", 24, nodegroup.Price{PerHour: 1.1, Currency: "USD"})}})
	need := capacity.Need{Nodes: 1, GPUs: 1}
	_, err := capacity.Rank(t.Context(), clientOf(t, cloud), need)
	require.ErrorIs(t, err, nodegroup.ErrInvalid)

	ranking, err := capacity.Rank(t.Context(), clientOf(t, cloud, nodegroup.WithCurrency("eur", map[string]float64{"usd": 0.5})), need)
	require.NoError(t, err)
	assert.Equal(t, []string{"usd", "eur"}, groupsOf(ranking))
	assert.Equal(t, euros(0.55), ranking.Choices[0].Price)
}

func TestAGroupThatSoldOutIsLastForAWhile(t *testing.T) {
	for _, shortage := range shortages {
		synctest.Test(t, func(t *testing.T) {
			cloud := fake.New(fake.Config{Groups: catalog(), Shortage: shortage})
			client, need := clientOf(t, cloud), capacity.Need{Nodes: 1, GPUs: 1, MaxPrice: euros(5)}
			cloud.SetStock("l4", 0)
			_, err := capacity.Acquire(t.Context(), client, need)
			require.NoError(t, err)
			ranking, err := capacity.Rank(t.Context(), client, need)
			require.NoError(t, err)
			assert.Equal(t, []string{"l40", "h100", "l4"}, groupsOf(ranking))

			time.Sleep(time.Hour)
			ranking, err = capacity.Rank(t.Context(), client, need)
			require.NoError(t, err)
			assert.Equal(t, []string{"l4", "l40", "h100"}, groupsOf(ranking))
		})
	}
}
