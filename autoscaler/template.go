package autoscaler

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube"
)

// The tries to get a missing template are spaced out ever more. An empty group cannot grow
// without one, so its tries stay closer.
const (
	firstTemplateRetry = 30 * time.Second
	emptyTemplateRetry = 2 * time.Minute
	lastTemplateRetry  = time.Hour
)

// model is what is known of a group's new nodes.
type model struct {
	// template is the last good one, and templateErr why there has been none.
	template    *nodegroup.Template
	templateErr error
	fetching    *task
	fetched     time.Time
	retryAfter  time.Duration
	// unlabelled and unpriced are set once the lack of a GPU label or price has been logged.
	unlabelled, unpriced bool
}

// shapeless reports whether the autoscaler has neither a template nor a live node to
// go by. Up to version 1.34, one such group fails the scale-up of every group.
func (g *group) shapeless() bool {
	return g.templateErr != nil && g.target() == 0 && g.running == 0
}

// TemplateNode returns the Node that a new machine of the group would register. It is
// never empty: if its size is unknown, the error is [errors.ErrUnsupported].
func (a *Adapter) TemplateNode(ctx context.Context, group string) (*corev1.Node, error) {
	g, err := a.group(ctx, group)
	if err != nil {
		return nil, err
	}
	template, err := a.template(ctx, g)
	if err != nil {
		return nil, err
	}
	node := kube.Node(modelPrefix+g.knownAs+"-0", template)
	if label := a.GPULabel(ctx); template.Capacity.GPUs > 0 && node.Labels[label] == "" {
		node.Labels[label] = gpuLabelValue(label, template)
	}
	return node, nil
}

// template returns the group's template, or else the last good one: the autoscaler needs
// one in every loop. Only the first is worth holding up a loop for.
func (a *Adapter) template(ctx context.Context, g *group) (nodegroup.Template, error) {
	a.mu.Lock()
	last, missing, unreadable := g.template, g.templateErr, g.seen.Err != nil
	a.mu.Unlock()
	limit := longPatience
	switch {
	case missing != nil:
		// prefetchTemplate tries again.
		return nodegroup.Template{}, missing
	case last != nil && unreadable:
		return *last, nil
	case last != nil:
		limit = patience
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return a.fetchTemplate(ctx, g)
}

func (a *Adapter) fetchTemplate(ctx context.Context, g *group) (nodegroup.Template, error) {
	template, err := a.client.Template(ctx, g.id)
	if err == nil && (template.Capacity.MilliCPU <= 0 || template.Capacity.Memory <= 0) {
		err = nodegroup.Errorf(errors.ErrUnsupported, "the template of group %s has no CPU or memory", g.id)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case err == nil:
		g.template, g.templateErr = &template, nil
	case g.template == nil:
		if g.templateErr == nil && a.life.Err() == nil {
			a.log.Warn("a group has no template, and is left out while it is empty", "group", g.id, "groupName", g.name.Load(), "error", err)
		}
		g.templateErr = err
		return nodegroup.Template{}, err
	}
	return *g.template, nil
}

// prefetchTemplate gets a missing template before the autoscaler asks, and returns that task if
// it has just started it. a.mu is held.
func (a *Adapter) prefetchTemplate(g *group) *task {
	if g.shapeless() {
		g.retryAfter = min(g.retryAfter, emptyTemplateRetry)
	}
	if g.template != nil || g.fetching.running() || time.Since(g.fetched) < g.retryAfter {
		return nil
	}
	g.fetched, g.retryAfter = time.Now(), min(max(2*g.retryAfter, firstTemplateRetry), lastTemplateRetry)
	g.fetching = a.start(&a.reads, func(ctx context.Context) {
		// The group keeps the result.
		_, _ = a.fetchTemplate(ctx, g)
	})
	return g.fetching
}
