package ledger

import (
	"cmp"
	"slices"
)

func (p *planner) planResize(wish *Wish) {
	if w := p.blocksResize(wish); w != nil {
		if p.mayResend(w, wish) {
			p.resend(w, wish)
		} else {
			wish.wait(p.waitForAnswer(w, wish, wish.share.write == w.ID))
		}
		return
	}

	lost := p.slotsToOrderAgain(wish)
	if len(lost) > 0 && !wish.DryRun {
		p.dismiss(wish, lost)
		return
	}
	// What is missing now, another caller has given up. That must not be bought again.
	if wish.Verb == ResizeBy && p.wasGivenUp(wish.lost.write) {
		wish.Moved, wish.lost = wish.Moved+wish.lost.count, share{}
	}

	size := p.size() - len(lost)
	delta := wish.Size - wish.Moved
	switch wish.Verb {
	case ResizeTo:
		delta = wish.Size - size
	case FillOrder:
		has := p.nodesOf(func(s slot) bool { return s.For == wish.Order }) - len(lost)
		delta, wish.Held = max(0, wish.Size-has), has-wish.Moved
	default:
	}
	if wish.Moved == 0 || wish.Verb == ResizeTo {
		wish.From = size - wish.Moved
	}
	// A change that somebody else has begun may still move the target.
	sizeIsSure := p.reading.Pending == "" || p.decidingWrite() != nil
	earlier := p.waitForEarlierWrites(wish)
	switch {
	case wish.Verb != ResizeBy && len(p.plan.Senders) > 0:
		// What it takes depends on how the write in this plan ends.
		wish.wait(p.nextPlan())
	case delta == 0 && sizeIsSure:
		wish.Done = true
	case delta > 0 && p.reading.CannotGrow != "":
		wish.refuse(CannotGrow, "%s", p.reading.CannotGrow)
	case earlier.isSet():
		wish.wait(earlier)
	case delta > 0:
		p.planGrowth(wish, size+p.awaitedWithoutSlot(), delta)
	case delta < 0:
		p.planShrink(wish, -delta)
	default:
		wish.wait(poll(p.reading.Pending))
	}
}

// blocksResize returns an unanswered write that the wish must know the end of, or nil.
func (p *planner) blocksResize(wish *Wish) *Write {
	if wish.share.write != "" {
		return p.write(wish.share.write)
	}
	if !p.traits.Groupless || wish.Verb != ResizeBy || wish.Size < 0 {
		return p.unansweredWrite
	}
	// More machines can be ordered meanwhile, as long as they can be told apart.
	if at := slices.IndexFunc(p.writes, func(w Write) bool { return w.nameless() }); at >= 0 {
		return &p.writes[at]
	}
	return nil
}

// mayResend reports whether a growth whose reply was lost can be sent again for the wish.
func (p *planner) mayResend(w *Write, wish *Wish) bool {
	// The same size twice is the same change, so whoever wants that size need not wait.
	wantsSame := wish.share.write == w.ID || wish.Verb == ResizeTo && wish.Size == p.size() ||
		wish.Verb == FillOrder && slices.ContainsFunc(p.slots, func(s slot) bool { return s.Order == w.ID && s.For == wish.Order })
	isLostSize := w.Kind == Grow && w.State == Unknown && !p.traits.Groupless
	unchanged := p.reading.Target == w.From && p.reading.Pending == "" && !p.waitToGrow(w.To).isSet()
	allowed := !wish.DryRun && !wish.Stopped && p.reading.CannotGrow == "" && w.To <= p.limits.Max
	return wantsSame && isLostSize && unchanged && allowed && (len(p.plan.Senders) == 0 || p.plan.Write.ID == w.ID)
}

func (p *planner) resend(w *Write, wish *Wish) {
	p.plan.Write, p.plan.Senders, p.exclusive = *w, append(p.plan.Senders, p.current), true
	p.plan.Write.Resends, p.plan.Write.earlier = w.Resends+1, w
	if wish.share.write == "" {
		// The machines are the first caller's, so this one has none of them.
		wish.From, wish.share = p.size()-wish.Moved, share{write: w.ID}
	}
}

// slotsToOrderAgain returns the failed slots of growths that never arrived, if the wish
// repeats them: it is their own, or it names their order or a size that includes them.
func (p *planner) slotsToOrderAgain(wish *Wish) (lost []Node) {
	repeatsAll := wish.Verb == ResizeTo && wish.Size >= p.size() && wish.Size <= p.limits.Max && p.reading.CannotGrow == ""
	repeatsOrder := wish.Verb == FillOrder && p.reading.CannotGrow == ""
	if !repeatsAll && !repeatsOrder && wish.lost.write == "" {
		return nil
	}
	for i := range p.slots {
		s := &p.slots[i]
		own := repeatsOrder && s.For == wish.Order || s.Order == wish.lost.write && len(lost) < wish.lost.count
		if s.Uncounted && s.Failure == failureLost && (repeatsAll || own) {
			lost = append(lost, p.slotNode(s))
		}
	}
	return lost
}

// dismiss takes failed slots away, so that the wish can order them anew in the next plan.
func (p *planner) dismiss(wish *Wish, slots []Node) {
	slots = slots[:min(len(slots), maxNodesInWrite)]
	if len(p.plan.Senders) > 0 {
		wish.wait(p.nextPlan())
	} else if p.join(wish, Dismiss, false) {
		for _, node := range slots {
			p.takeAway(node)
		}
		wish.lost.count = max(0, wish.lost.count-len(slots))
		p.plan.Write.Reorders, p.exclusive = true, true
	}
}

// wasGivenUp reports whether a caller has had a slot of this growth dismissed for good.
func (p *planner) wasGivenUp(order string) bool {
	return slices.ContainsFunc(p.writes, func(w Write) bool {
		return !w.Reorders && slices.ContainsFunc(w.Slots, func(id string) bool { return orderOf(id) == order })
	})
}

// planGrowth orders n machines for a group of this size.
func (p *planner) planGrowth(wish *Wish, size, n int) {
	w := &p.plan.Write
	merged := 0
	if w.Kind == Grow {
		merged = w.To - w.From
	}
	switch wait := p.waitToGrow(p.target + n); {
	case size+n > p.limits.Max:
		wish.refuse(OutOfBounds, "%d is above the maximum of %d", size+n, p.limits.Max)
	case wish.Verb == FillOrder && p.nodesOf(func(s slot) bool { return s.Named })+n > maxNamedNodes:
		wish.refuse(OutOfBounds, "a group's named orders can have at most %d nodes", maxNamedNodes)
	case wish.DryRun:
		wish.Moved, wish.Done = wish.Moved+n, true
	case wait.isSet():
		wish.wait(wait)
	case merged > 0 && size+merged+n > p.limits.Max:
		wish.wait(p.nextPlan())
	case p.join(wish, Grow, false):
		if wish.Moved == 0 {
			wish.From += merged
		}
		wish.share, wish.lost = share{write: w.ID, first: merged, count: n, grows: true}, share{}
		w.To, w.portions = w.To+n, append(w.portions, portion{wish.Order, wish.Verb == FillOrder, n})
	}
}

// planShrink lowers the size by n without touching a machine that may have run. Each write
// takes nodes of one kind, so it may need several.
func (p *planner) planShrink(wish *Wish, n int) {
	size := p.size()
	if size-n < 0 || size-n < p.limits.Min && !wish.IgnoreMinimum {
		wish.refuse(OutOfBounds, "%d is below the minimum of %d", size-n, p.limits.Min)
		return
	}
	spare := p.expendable()
	if n > len(spare) {
		wish.refuse(WouldRemoveNodes, "%d of its %d nodes may have run, and can only be deleted by name", size-len(spare), size)
		return
	}
	spare = spare[:n]
	if p.refusesLowerTarget(wish, count(spare, func(node Node) bool { return kindFor(node) != Dismiss })) {
		return
	}
	kind := kindFor(spare[0])
	switch wait := p.waitToTakeAway(spare[0], wish, Wait{}); {
	case wish.DryRun:
		wish.Moved, wish.Done = wish.Moved-n, true
	case wait.isSet():
		wish.wait(wait)
	case len(p.plan.Senders) > 0:
		wish.wait(p.nextPlan())
	case p.join(wish, kind, kind == Remove):
		for _, node := range spare {
			if kindFor(node) == kind && !p.full() && !p.waitToTakeAway(node, wish, Wait{}).isSet() {
				p.takeAway(node)
			}
		}
		wish.share, p.exclusive = share{write: p.plan.Write.ID, count: len(p.inWrite)}, true
	}
}

// expendable returns the nodes that a lower size may cost, in the order to give them up:
// slots before machines, failed before hopeful, new before old, and held places last.
func (p *planner) expendable() []Node {
	if p.spare != nil {
		return p.spare
	}
	var spare []Node
	for i := range slices.Backward(p.slots) {
		if node := p.slotNode(&p.slots[i]); node.NeverBooted && node.Protected == "" {
			spare = append(spare, node)
		}
	}
	rank := func(node Node) int {
		rank := 2 * slices.Index([]Kind{Dismiss, Shrink, Remove}, kindFor(node))
		if node.Phase != PhaseFailed {
			rank++
		}
		return rank
	}
	slices.SortStableFunc(spare, func(a, b Node) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), b.Created.Compare(a.Created)) })

	var free, held []Node
	emptySlots := 0
	for _, node := range spare {
		if kindFor(node) == Shrink {
			if emptySlots++; emptySlots > p.spareSlots {
				held = append(held, node)
				continue
			}
		}
		free = append(free, node)
	}
	p.spare = slices.Concat(free, held)
	return p.spare
}

// refusesLowerTarget ends the wish, and says so, if the cloud's own target cannot drop by n.
func (p *planner) refusesLowerTarget(wish *Wish, n int) bool {
	switch {
	case n == 0:
	case p.reading.CannotShrink != "":
		wish.refuse(Busy, "%s", p.reading.CannotShrink)
	case p.limits.Floor > 0 && p.target-n < p.limits.Floor && p.surplus() == "":
		wish.refuse(OutOfBounds, "%d is below the minimum of %d that the cloud enforces", p.target-n, p.limits.Floor)
	}
	return wish.Done
}
