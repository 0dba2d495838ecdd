package nodegroup

import (
	"cmp"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/nodegroupkit/nodegroupkit/nodegroup/internal/ledger"
)

// groupOptions is one option for the group of that name. Later ones win.
type groupOptions struct {
	name        string
	bounds      *bounds
	template    *Template
	price       *Price
	autoscaling *Autoscaling
	// matched says that bounds have found a group, in any client that was given them.
	matched *atomic.Bool
}

type bounds struct{ min, max int }

func (o *options) addGroup(group groupOptions) error {
	if group.name == "" {
		return Errorf(ErrInvalid, "an option for a group needs the group's ID or name")
	}
	o.groups = append(o.groups, group)
	return nil
}

func (o *groupOptions) add(more groupOptions) {
	o.bounds, o.price = cmp.Or(more.bounds, o.bounds), cmp.Or(more.price, o.price)
	o.autoscaling = cmp.Or(more.autoscaling, o.autoscaling)
	if o.template != nil && more.template != nil {
		more.template = new(o.template.Merge(*more.template))
	}
	o.template = cmp.Or(more.template, o.template)
}

// applySettings hands the groups their options. Client.mu is held.
func (c *Client) applySettings() {
	for _, g := range c.sorted {
		g.settings, g.ambiguous = groupOptions{}, ""
		g.changed()
	}
	for i, option := range c.opts.groups {
		matches := c.groupsCalled(c.opts.prefix + option.name)
		if len(matches) == 0 {
			matches = c.groupsCalled(option.name)
		}
		for _, g := range matches {
			switch {
			case slices.Contains(c.settingsOf[g.id], i):
			case len(matches) == 1:
				c.settingsOf[g.id] = append(c.settingsOf[g.id], i)
				slices.Sort(c.settingsOf[g.id])
			default:
				g.ambiguous = option.name
			}
			if option.matched != nil {
				option.matched.Store(true)
			}
		}
	}
	for _, g := range c.sorted {
		for _, i := range c.settingsOf[g.id] {
			g.settings.add(c.opts.groups[i])
		}
	}
	c.unmatched = slices.IndexFunc(c.opts.groups, groupOptions.unmatchedBounds)
}

func (o groupOptions) unmatchedBounds() bool { return o.matched != nil && !o.matched.Load() }

// boundsFoundElsewhere reports whether another client has since found the group of bounds
// that this one has no group for.
func (c *Client) boundsFoundElsewhere() bool {
	return c.unmatched >= 0 && !c.opts.groups[c.unmatched].unmatchedBounds()
}

// lacksBounds says why the group must not change size until a mistake in the settings is mended.
func (g *groupState) lacksBounds() string {
	if g.c.unmatched < 0 || g.settings.bounds != nil {
		return ""
	}
	at := slices.IndexFunc(g.c.opts.groups, groupOptions.unmatchedBounds)
	if at < 0 {
		return ""
	}
	return fmt.Sprintf("the bounds for %q match no group, and may be meant for this one: correct that name, or give this group bounds", g.c.opts.groups[at].name)
}

func (g *groupState) readOnly() string {
	if g.ambiguous != "" {
		return fmt.Sprintf("its settings are for %q, which names several groups: use an ID", g.ambiguous)
	}
	return g.group.ReadOnly
}

// limits returns the user's bounds or else the cloud's, within what the cloud enforces.
func (g *groupState) limits() ledger.Limits {
	b := bounds{g.reading.MinSize, g.reading.MaxSize}
	if g.settings.bounds != nil {
		b = *g.settings.bounds
	}
	if g.reading.Ceiling > 0 {
		b = bounds{min(b.min, g.reading.Ceiling), min(b.max, g.reading.Ceiling)}
	}
	limits := ledger.Limits{Min: max(b.min, g.reading.Floor), Max: max(b.max, g.reading.Floor), Floor: g.reading.Floor}
	if !g.c.traits.ParallelRemoves {
		limits.Removal = g.batchSize
	}
	return limits
}
