package sim

import (
	"errors"
	"fmt"
)

// CheckGroups finds the mistakes in the groups of a user's test.
func CheckGroups(specs []GroupSpec) error {
	seen := map[string]bool{}
	for _, spec := range specs {
		switch {
		case spec.Name == "":
			return errors.New("a group has no name")
		case seen[spec.Name]:
			return fmt.Errorf("two groups have the name %q", spec.Name)
		case spec.Size < 0 || spec.Min < 0 || spec.Max < spec.Min:
			return fmt.Errorf("group %q: need 0 <= Size, and 0 <= MinSize <= MaxSize", spec.Name)
		}
		seen[spec.Name] = true
	}
	return nil
}

// CheckGroup fails if no group has that name or ID, and says which there are.
func (f *Fleet) CheckGroup(name string) error {
	defer f.lock()()
	if f.find(name) != nil {
		return nil
	}
	names := make([]string, len(f.groups))
	for i, g := range f.groups {
		names[i] = g.Name
	}
	return fmt.Errorf("there is no group %q, only %q", name, names)
}
