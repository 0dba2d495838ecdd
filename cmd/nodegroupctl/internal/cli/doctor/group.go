package doctor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/nodegroupkit/nodegroupkit/internal/checkup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

const (
	boundsFix = "Give bounds with --nodes MIN:MAX:NAME, or minSize and maxSize under groups in the file."
	// rehearsalTime bounds a dry run, which would wait for a busy group.
	rehearsalTime = 10 * time.Second
)

// groupExam is the examination of one group.
type groupExam struct {
	report
	nodegroup.Group
	client *nodegroup.Client
	page   string
}

func (e *exam) examineGroup(ctx context.Context, group nodegroup.Group) report {
	g := groupExam{report{cloud: e.cloud, group: e.Prefix + group.Name}, group, e.client, e.page()}
	if group.Err != nil {
		// Every other check would say the same.
		g.reportUnreadable()
		return g.report
	}
	g.checkBounds()
	if g.checkSettings(e.checkup.Settings) {
		g.checkChanges(ctx)
	}
	g.checkFailures(ctx)
	template, templateErr := e.client.Template(ctx, group.ID)
	g.checkZero(templateErr)
	g.checkPrice(ctx)
	g.checkLeftovers(e.checkup.Volumes)
	if e.machines != nil {
		g.checkProviderIDs(e.machines[group.ID])
		g.checkTemplate(e, e.machines[group.ID], template, templateErr)
	}
	return g.report
}

func (g *groupExam) reportUnreadable() {
	check, fix := "reach", "Run doctor again in a minute. If it lasts, look at the group in the cloud's console."
	if errors.Is(g.Err, nodegroup.ErrDenied) {
		check, fix = "permissions", "Grant the permissions in "+g.page+" for this group too."
	}
	g.add(Fault, check, fix, "its nodes cannot be read, so it can neither grow nor shrink: %s", cause(g.Err))
}

// severity is a fault for a group that an autoscaler depends on.
func (g *groupExam) severity() Status {
	if g.Autoscaled {
		return Fault
	}
	return Warning
}

func (g *groupExam) checkBounds() {
	switch {
	case g.TargetSize < g.MinSize || g.TargetSize > g.MaxSize:
		g.add(Warning, "bounds", "Resize the group, delete nodes, or change the bounds.", "the target of %d is outside %d to %d", g.TargetSize, g.MinSize, g.MaxSize)
	case g.MinSize == g.MaxSize && g.ReadOnly == "":
		g.add(Warning, "bounds", boundsFix, "fixed at %d, so it can neither grow nor shrink", g.MinSize)
	case g.Withheld != "":
		g.add(Note, "bounds", "", "%d to %d, target %d; not offered to the autoscaler: %s", g.MinSize, g.MaxSize, g.TargetSize, g.Withheld)
	case !g.Autoscaled:
		g.add(Note, "bounds", "", "%d to %d, target %d; not offered to the autoscaler unless given bounds", g.MinSize, g.MaxSize, g.TargetSize)
	default:
		g.ok("bounds", "%d to %d, target %d", g.MinSize, g.MaxSize, g.TargetSize)
	}
}

// checkSettings reports whether an order can work, as far as the driver has found.
func (g *groupExam) checkSettings(settings []checkup.Setting) (usable bool) {
	usable = true
	var right []string
	for _, s := range settings {
		switch {
		case s.Group != g.ID:
		case s.Err != nil:
			g.add(Warning, "settings", "Run doctor again in a minute.", "%s cannot be checked: %s", s.Name, cause(s.Err))
		case s.Fault != "":
			usable = false
			g.add(Fault, "settings", s.Fix, "%s", s.Fault)
		default:
			right = append(right, s.Name)
		}
	}
	if len(right) > 0 {
		g.ok("settings", "the cloud has its %s", strings.Join(right, ", "))
	}
	return usable
}

func (g *groupExam) checkChanges(ctx context.Context) {
	fix := "If that does not pass by itself, remove the cause; see " + g.page + "."
	switch {
	case g.ReadOnly != "":
		g.add(g.severity(), "changes", "Remove the cause, or leave the group out of the configuration; see "+g.page+".", "read-only: %s", g.ReadOnly)
	case g.CannotGrow == "" && g.CannotShrink == "":
		g.rehearse(ctx)
	case g.CannotGrow == g.CannotShrink:
		g.add(Warning, "changes", fix, "cannot change: %s", g.CannotGrow)
	default:
		for _, obstacle := range [][2]string{{"grow", g.CannotGrow}, {"lose nodes", g.CannotShrink}} {
			if obstacle[1] != "" {
				g.add(Warning, "changes", fix, "cannot %s: %s", obstacle[0], obstacle[1])
			}
		}
	}
}

// rehearse makes the reads that precede a write, which may need other permissions than a list.
func (g *groupExam) rehearse(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, rehearsalTime)
	defer cancel()
	switch _, err := g.client.Resize(ctx, g.ID, nodegroup.To(g.TargetSize), nodegroup.DryRun()); {
	case err == nil:
		g.ok("changes", "nothing stands in the way")
	case errors.Is(err, nodegroup.ErrDenied):
		g.add(Fault, "permissions", "Grant the permissions in "+g.page+".", "the read that precedes a write fails: %s", cause(err))
	default:
		g.add(Warning, "changes", "Run doctor again in a minute.", "a dry run fails: %s", cause(err))
	}
}

func (g *groupExam) checkFailures(ctx context.Context) {
	nodes, err := g.client.Nodes(ctx, g.ID)
	if err != nil {
		g.add(Fault, "nodes", "Run doctor again in a minute.", "%s", cause(err))
		return
	}
	failed := slices.DeleteFunc(nodes, func(n nodegroup.Node) bool { return n.State != nodegroup.StateFailed })
	if len(failed) == 0 {
		return
	}
	why := failed[0].Failure
	g.add(Warning, "nodes", "They count toward the target. Give them up with 'nodegroupctl resize "+shellescape.Quote(g.group)+" --to N', or delete them by name.",
		"%d failed to come up (%s): %s", len(failed), why.Reason, cmp.Or(why.Message, why.Code))
}

// checkZero takes the failure to get the template, or nil.
func (g *groupExam) checkZero(err error) {
	const check = "from zero"
	fix := "Set template.capacity (cpu and memory) for the group in the file"
	if errors.Is(err, nodegroup.ErrDenied) {
		fix += ", or grant the permissions in " + g.page
	}
	switch {
	case err != nil && g.MinSize == 0:
		g.add(g.severity(), check, fix+".", "once empty, an autoscaler cannot grow it: %s", cause(err))
	case err != nil:
		g.add(Warning, check, fix+".", "there is no template: %s", cause(err))
	case g.MinSize > 0:
		g.ok(check, "the template is known, but the minimum is %d", g.MinSize)
	default:
		g.ok(check, "the template is known, and the minimum is 0")
	}
}

func (g *groupExam) checkPrice(ctx context.Context) {
	switch price, err := g.client.Price(ctx, g.ID); {
	case err == nil:
		g.ok("price", "%.6g %s an hour", price.PerHour, price.Currency)
	case errors.Is(err, errors.ErrUnsupported):
		g.add(Note, "price", "", "unknown, which matters only for buying by price: %s", cause(err))
	default:
		g.add(Warning, "price", "Set price for the group in the file, or check the permissions in "+g.page+".", "%s", cause(err))
	}
}

// checkLeftovers lists the volumes that clean-up leaves alone, since a user may want their data.
func (g *groupExam) checkLeftovers(volumes []checkup.Volume) {
	for _, v := range volumes {
		switch {
		case v.Group != g.ID:
		case v.Trashed:
			g.add(Note, "volumes", "", "%s (%d GB, %s) is in the trash, where it holds storage quota", v.Name, v.GB, v.ID)
		default:
			g.add(Warning, "volumes", "Delete it in the cloud's console, or rename it if you mean to keep it.", "%s (%d GB, %s) has no machine, and is billed", v.Name, v.GB, v.ID)
		}
	}
}
