// Package faces lists the simulated clouds, one for each kind of group.
package faces

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/internal/sim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/datacrunchsim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/exoscalesim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/huaweicloudsim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/ranchersim"
	"github.com/nodegroupkit/nodegroupkit/internal/sim/scalewaysim"
)

var kinds = []struct {
	face       sim.Face
	providerID func(sim.Machine) string
}{
	{scalewaysim.Face, scalewaysim.ProviderID},
	{exoscalesim.SKS, exoscalesim.ProviderID},
	{exoscalesim.Pools, exoscalesim.ProviderID},
	{huaweicloudsim.CCE, huaweicloudsim.ProviderID},
	{huaweicloudsim.AS, huaweicloudsim.ProviderID},
	{ranchersim.Face, ranchersim.ProviderID},
	{datacrunchsim.Face, datacrunchsim.ProviderID},
}

// All returns a face for each kind of group.
func All() []sim.Face {
	all := make([]sim.Face, len(kinds))
	for i, kind := range kinds {
		all[i] = kind.face
	}
	return all
}

// Names returns the names of [All].
func Names() []string {
	names := make([]string, len(kinds))
	for i, kind := range kinds {
		names[i] = kind.face.Name
	}
	return names
}

// Select returns the faces with these names, or all for none. A cloud's name, such
// as "exoscale", stands for each of its kinds.
func Select(names ...string) ([]sim.Face, error) {
	if len(names) == 0 {
		return All(), nil
	}
	var chosen []sim.Face
	for _, name := range names {
		matches := slices.DeleteFunc(All(), func(f sim.Face) bool { return f.Name != name && !strings.HasPrefix(f.Name, name+"-") })
		if len(matches) == 0 {
			return nil, fmt.Errorf("%q is not one of %s", name, strings.Join(Names(), ", "))
		}
		for _, face := range matches {
			if !slices.ContainsFunc(chosen, func(f sim.Face) bool { return f.Name == face.Name }) {
				chosen = append(chosen, face)
			}
		}
	}
	return chosen, nil
}

// ProviderID returns what the machine's Kubernetes Node would carry. The face is
// one of [All], or a variant of one.
func ProviderID(face sim.Face, machine sim.Machine) string {
	name, _, _ := strings.Cut(face.Name, "/")
	return kinds[slices.Index(Names(), name)].providerID(machine)
}

// Prefixed returns an entry from [sim.Face.Config] with a prefix for its groups.
func Prefixed(entry, prefix string) string { return fmt.Sprintf("prefix: %q\n%s", prefix, entry) }

// ConfigFile returns a whole configuration file of entries from [sim.Face.Config].
// It takes nothing from the environment, where a real account may be set.
func ConfigFile(entries ...string) string {
	var file strings.Builder
	file.WriteString("version: 1\nignoreEnvironment: true\nclouds:\n")
	for _, entry := range entries {
		file.WriteString("- " + strings.ReplaceAll(strings.TrimSpace(entry), "\n", "\n  ") + "\n")
	}
	return file.String()
}
