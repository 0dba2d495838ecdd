package cli

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/datacrunchsim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/ranchersim"
)

func TestCostKeepsCurrenciesApartAndNamesUnknownPrices(t *testing.T) {
	onScaleway(t, func(t *testing.T, w *world) {
		w.do("cost").exits(exitOK).prints(`^workers +3 +0\.1683 EUR +122\.86 EUR$`, `^gpu +0 +0 +0$`, `^scaleway +3 +0\.1683 EUR`)
		w.add(datacrunchsim.Face, "d/", fleet...)
		w.add(ranchersim.Face, "r/", fleet...)
		w.do("cost").exits(exitOK, "lack 3 machines of r/workers", "To add up EUR, USD").
			prints(`^r/workers +3 +unknown +unknown$`, `^total +9 +0\.1683 EUR .* plus 3 with no price\n +and .* USD$`)
		apart := decode[costReport](w.do("cost -o json").exits(exitOK)).Total
		require.False(t, apart.Complete)
		require.Len(t, apart.Unpriced, 3)

		w.preamble = "currency: EUR\nrates: {USD: 0.5}\n"
		sums := decode[costReport](w.do("cost -o json").exits(exitOK)).Total.Sums
		require.Len(t, sums, 1)
		require.InDelta(t, apart.Sums[0].PerMonth+apart.Sums[1].PerMonth/2, sums[0].PerMonth, 1e-5)
		require.True(t, decode[costReport](w.do("cost d/workers -o json").exits(exitOK)).Total.Complete)
	})
}

func TestACostThatLacksAReadFails(t *testing.T) {
	onScaleway(t, func(t *testing.T, w *world) {
		w.Inject(sim.Reply(http.StatusForbidden, func(r sim.Request) bool { return strings.Contains(r.Path, "catalog") }, 1))
		w.do("cost").exits(exitDenied).prints(`^workers +3 +unknown`)
		w.add(datacrunchsim.Face, "d/", fleet...).Inject(sim.Reply(http.StatusServiceUnavailable, nil, sim.Always))
		w.do("cost").exits(exitTryAgain).prints(`^scaleway .* of what could be read$`)
		require.False(t, decode[costReport](w.do("cost -o json")).Total.Complete)
	})
}

func TestASpotMachineWithNoPriceOfItsOwnHasItsGroups(t *testing.T) {
	inWorld(t, datacrunchsim.Face, func(t *testing.T, w *world) {
		w.rewrite(`"is_spot":false`, `"is_spot":true`, `"price_per_hour":2.4`, `"price_per_hour":0`)
		var sum float64
		for _, node := range decode[[]nodeOutput](w.do("nodes workers -o json").exits(exitOK)) {
			require.True(t, node.Spot)
			sum += node.Price.PerHour
		}
		require.Zero(t, sum)
		w.do("cost workers").exits(exitOK).prints(`^workers +3 +7\.2000 USD`)
		w.do("nodes workers -o wide").exits(exitOK).prints(` yes +2\.4 USD/h`)
	})
}
