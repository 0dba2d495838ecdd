package rancher

import (
	"slices"
	"time"
)

// finishWithin is how long after its mark an absorbed deletion is still carried out.
// Later the node may have been put back to work, so it is spared.
const finishWithin = 15 * time.Minute

// census sorts a pool's Machines by what a change of quantity would do to them. A
// MachineSet with too many takes those that are deleting, then marked ones, and then
// makes its own choice.
type census struct {
	// surplus is how many Machines that are not deleting exceed the quantity.
	surplus int
	// rolling says that there are two MachineSets. Then Cluster API picks which of
	// them shrinks, whatever the marks.
	rolling bool

	// Each marked Machine that is not deleting is in one of these.
	//
	// paid holds ours for which the quantity was lowered, and covered any others
	// that the surplus will take all the same.
	paid, covered []*machine
	// awaited holds ours whose writer may yet lower the quantity, and stale the rest
	// of ours.
	awaited, stale []*machine
	// foreign holds other writers' marks that no surplus accounts for.
	foreign []*machine

	// restore, if not 0, is how far the quantity must go back up. The last removal was
	// of Machines that had not booted, Rancher has yet to act on it, and one has booted.
	restore int
}

func takeCensus(machines []machine, quantity int, now time.Time) census {
	c := census{surplus: -quantity}
	sets := map[string]bool{}
	var marked []*machine
	for i := range machines {
		m := &machines[i]
		// A rollout whose new Machines keep failing may have only a deleting one to show.
		if !m.deleting() || !m.mayHaveRun() {
			sets[m.Metadata.Labels.Set] = true
		}
		if m.deleting() {
			continue
		}
		c.surplus++
		if _, has := m.Metadata.Annotations[markKey]; has {
			marked = append(marked, m)
		}
	}
	c.rolling = len(sets) > 1

	// lapsed holds ours that were paid for, but that we may no longer delete. Those of
	// the last removal are in booted or unbooted, if that was its reason.
	var lapsed, booted, unbooted []*machine
	for _, m := range marked {
		mark, ours := parseMark(m.Metadata.Annotations[markKey])
		conditional := mark.reason == reasonUnbooted && quantity == mark.quantity
		switch {
		case !ours:
			c.foreign = append(c.foreign, m)
		case quantity <= mark.quantity && now.Before(mark.until.Add(finishWithin)) && mark.allowsDeleting(m):
			if c.paid = append(c.paid, m); conditional {
				unbooted = append(unbooted, m)
			}
		case conditional && !m.unbooted():
			booted = append(booted, m)
		case quantity <= mark.quantity:
			lapsed = append(lapsed, m)
		case now.Before(mark.until):
			c.awaited = append(c.awaited, m)
		default:
			c.stale = append(c.stale, m)
		}
	}
	if !c.cover(lapsed) {
		c.stale = append(c.stale, lapsed...)
	}
	c.stale = append(c.stale, booted...)
	if len(booted) > 0 && c.unaccounted() > 0 && !c.rolling {
		// Without the mark, the surplus would take the oldest Machine instead.
		c.restore = min(len(booted), c.unaccounted()) + len(unbooted)
		return c
	}
	if c.cover(c.foreign) {
		c.foreign = nil
		if c.cover(slices.Concat(c.awaited, c.stale)) {
			c.awaited, c.stale = nil, nil
		}
	}
	return c
}

// cover counts the Machines as covered if the surplus is enough for them all.
func (c *census) cover(marked []*machine) bool {
	// A rollout's surplus is its surge, which takes no marked Machine.
	if c.rolling || c.unaccounted() < len(marked) {
		return false
	}
	c.covered = append(c.covered, marked...)
	return true
}

// going returns the Machines that are as good as deleting.
func (c *census) going() []*machine { return slices.Concat(c.paid, c.covered) }

// unaccounted is the part of the surplus that no mark answers for.
func (c *census) unaccounted() int { return c.surplus - len(c.paid) - len(c.covered) }

// absorbed says that the lower quantity will not take every paid Machine, because it
// went to an empty place or to a Machine that was deleting anyway.
func (c *census) absorbed() bool { return len(c.paid) > 0 && (c.rolling || c.surplus < len(c.paid)) }

// clearable returns the stale marks, unless they may be what keeps a surplus from
// taking an unmarked Machine.
func (c *census) clearable() []*machine {
	if c.unaccounted() > 0 {
		return nil
	}
	return c.stale
}

func (c *census) untidy() bool { return c.restore > 0 || c.absorbed() || len(c.clearable()) > 0 }
