package cli

import (
	"context"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli/screen"
	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/faces"
	"github.com/nodegroupkit/nodegroupkit/internal/simnodes"
)

// maxSimulated bounds the sum of the maximums in one simulated cloud.
const maxSimulated = 50_000

// groupFlag is NAME:SIZE[:MIN:MAX], with a name that every cloud allows.
var groupFlag = regexp.MustCompile(`^([a-z](?:[a-z0-9-]{0,28}[a-z0-9])?):(\d{1,9})(?::(\d{1,9}):(\d{1,9}))?$`)

type simulation struct {
	groups                   []string
	stock                    map[string]int
	latency                  time.Duration
	faults, rateLimit, speed float64
	seed                     uint64
	port                     int
}

func (a *app) simulateCommand() *cobra.Command {
	var s simulation
	cmd := &cobra.Command{
		Use:   "simulate [KIND...]",
		Short: "Serve simulated clouds on loopback, and print a configuration for them",
		Long: `Serve simulated clouds on loopback until interrupted, and print a configuration
file for them. Every command, and any program of yours, can then use that file.

` + kindsHelp() + `
With several, each one's groups have the prefix "KIND/".

With --kubeconfig, each running machine is also a Node of that cluster, until
the machine or this command ends. Pods on those Nodes show as running, but
nothing runs: use a cluster that is made for trying things.`,
		Example: `  nodegroupctl simulate scaleway > sim.yaml &
  nodegroupctl --config sim.yaml groups

  # A slow, flaky cloud with only one GPU machine in stock
  nodegroupctl simulate datacrunch --latency 200ms --faults 0.2 --stock gpu=1 \
    > sim.yaml &

  # With Nodes, to try a drain
  nodegroupctl simulate scaleway --kubeconfig kind.yaml > sim.yaml &
  nodegroupctl --config sim.yaml --kubeconfig kind.yaml nodes`,
		ValidArgsFunction: cobra.FixedCompletions(faces.Names(), cobra.ShellCompDirectiveNoFileComp),
		RunE: func(cmd *cobra.Command, args []string) error {
			chosen, err := a.chooseFaces(args)
			if err != nil {
				return err
			}
			return a.simulate(cmd.Context(), chosen, s)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&s.groups, "group", []string{"workers:3:1:10", "gpu:0:0:4"}, "a group, as `NAME:SIZE[:MIN:MAX]` (repeatable)")
	flags.StringToIntVar(&s.stock, "stock", nil, "how many more machines a group can get, as `NAME=N` (repeatable)")
	flags.DurationVar(&s.latency, "latency", 0, "round trip of a request")
	flags.Float64Var(&s.faults, "faults", 0, "`SHARE` of requests, from 0 to 1, that meet a 429, a 5xx, or a lost or cut-off reply")
	flags.Uint64Var(&s.seed, "seed", 1, "seed of the faults")
	flags.Float64Var(&s.rateLimit, "rate-limit", 0, "answer 429 above `N` requests a second")
	flags.Float64Var(&s.speed, "speed", 10, "boot and delete machines `N` times as fast as the real cloud")
	flags.IntVar(&s.port, "port", 0, "port of the first cloud; the others follow (default: free ones)")
	return cmd
}

func kindsHelp() string {
	return "KIND: " + strings.Join(faces.Names(), ", ") + ".\nThe default is all of them."
}

// chooseFaces returns the kinds that the arguments name, or else --cloud, or else all.
func (a *app) chooseFaces(args []string) ([]sim.Face, error) {
	if len(args) == 0 && a.source.Cloud != "" {
		args = []string{a.source.Cloud}
	}
	chosen, err := faces.Select(args...)
	if err != nil {
		return nil, usagef("%v", err)
	}
	return chosen, nil
}

func (a *app) simulate(ctx context.Context, chosen []sim.Face, s simulation) error {
	groups, err := parseGroups(s.groups)
	if err != nil {
		return err
	}
	if err := s.check(groups, len(chosen)); err != nil {
		return err
	}
	cluster, err := a.simulationCluster()
	if err != nil {
		return err
	}
	var entries []string
	var clouds []simnodes.Cloud
	var rows [][]screen.Span
	for i, face := range chosen {
		port := s.port
		if port != 0 {
			port += i
		}
		face.Behavior.IDSeed = rand.Uint32() //nolint:gosec // It need only differ from earlier runs'.
		face.Behavior.SeedsNames = cluster != nil
		server, err := faces.Listen(ctx, faces.Faster(face, s.speed), port, groups...)
		if err != nil {
			return err
		}
		defer server.Close()
		if cluster != nil {
			// The templates are read before the cloud gets its faults.
			cloud, err := describeNodes(ctx, face, server, groups)
			if err != nil {
				return err
			}
			cloud.Decorate = labelGPUs(chosen)
			clouds = append(clouds, cloud)
		}
		s.arrange(server.Cloud)
		entry := server.Entry
		if len(chosen) > 1 {
			entry = faces.Prefixed(entry, face.Name+"/")
		}
		entries = append(entries, entry)
		rows = append(rows, []screen.Span{screen.Strong.Of(face.Name), screen.Plain.Of("http://" + server.Addr)})
	}
	serve := func() error {
		if a.out.Lines(faces.ConfigFile(entries...)); a.out.Err() != nil {
			return a.out.Err()
		}
		a.errOut.Table(nil, rows)
		a.errOut.Line(screen.Muted.Of("Serving until interrupted. Give the configuration on stdout to --config."))
		if cluster != nil {
			a.errOut.Line(screen.Muted.Of("Give --kubeconfig too: that configuration looks for no cluster by itself."))
		}
		<-ctx.Done()
		return nil
	}
	if cluster == nil {
		return serve()
	}
	return a.withNodes(ctx, cluster, clouds, serve)
}

func (s simulation) check(groups []sim.GroupSpec, clouds int) error {
	for name, n := range s.stock {
		if n < 0 || !slices.ContainsFunc(groups, func(g sim.GroupSpec) bool { return g.Name == name }) {
			return usagef("--stock %s=%d: need the name of a group, and 0 or more", name, n)
		}
	}
	// NaN is within no range.
	within := func(x, least, most float64) bool { return x >= least && x <= most }
	switch {
	case !within(s.faults, 0, 1):
		return usagef("--faults must be from 0 to 1")
	case !within(s.speed, 0.01, 1e6):
		return usagef("--speed must be from 0.01 to 1000000")
	case !within(s.rateLimit, 0, 1e6):
		return usagef("--rate-limit must be from 0 to 1000000")
	case s.latency < 0:
		return usagef("--latency must not be negative")
	case s.port < 0 || s.port > math.MaxUint16+1-clouds:
		return usagef("--port must be from 0 to %d", math.MaxUint16+1-clouds)
	}
	return nil
}

func (s simulation) arrange(cloud *sim.Cloud) {
	cloud.SetLatency(s.latency)
	cloud.Chaos(s.seed, s.faults)
	if s.rateLimit > 0 {
		cloud.Limit(s.rateLimit, int(math.Ceil(s.rateLimit)), nil)
	}
	for name, n := range s.stock {
		cloud.SetStock(name, n, sim.ErrNoStock)
	}
}

func parseGroups(values []string) ([]sim.GroupSpec, error) {
	var groups []sim.GroupSpec
	room := maxSimulated
	for _, value := range values {
		fields := groupFlag.FindStringSubmatch(strings.TrimSpace(value))
		if fields == nil {
			return nil, usagef("--group %q is not NAME:SIZE[:MIN:MAX], with a name of up to 30 lower-case letters, digits and hyphens", value)
		}
		number := func(i int) int {
			n, _ := strconv.Atoi(fields[i]) // Digits, or nothing for 0.
			return n
		}
		group := sim.GroupSpec{Name: fields[1], Size: number(2), Min: number(3), Max: number(4)}
		if fields[4] == "" {
			group.Max = max(2*group.Size, 10)
		}
		switch room -= group.Max; {
		case group.Min > group.Size || group.Size > group.Max:
			return nil, usagef("--group %q: need MIN <= SIZE <= MAX", value)
		case room < 0:
			return nil, usagef("the groups' maximums add up to more than %d", maxSimulated)
		case slices.ContainsFunc(groups, func(g sim.GroupSpec) bool { return g.Name == group.Name }):
			return nil, usagef("--group names %q twice", group.Name)
		}
		groups = append(groups, group)
	}
	return groups, nil
}
