package autoscaler

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube"
)

// priceList is what the price expander is answered from.
type priceList struct {
	// currency is chosen once, so that no two answers are ever in different ones.
	currency string
	// shapes holds every group's price for the current loop, once one is asked for.
	shapes map[string]shape
}

// shape is what one node of a group costs and offers.
type shape struct {
	price    nodegroup.Price
	unpriced error
	capacity corev1.ResourceList
}

// NodePrice returns what the node costs from start to end. It may be a real Node, or
// one that the autoscaler simulates for a group.
//
// All prices are in the currency that most groups had when the first was asked for. A
// price in another, like an unknown one, is [errors.ErrUnsupported].
func (a *Adapter) NodePrice(ctx context.Context, node *corev1.Node, start, end time.Time) (float64, error) {
	if end.Before(start) {
		return 0, nodegroup.Errorf(nodegroup.ErrInvalid, "the period ends before it starts")
	}
	shapes, err := a.shapes(ctx)
	if err != nil {
		return 0, err
	}
	id := a.modelled(node)
	if id == "" {
		behind, err := a.machineBehind(node)
		if err != nil {
			return 0, err
		}
		id = behind.group
	}
	shape, known := shapes[id]
	if !known {
		return 0, nodegroup.Errorf(nodegroup.ErrNotFound, "node %q is of no group that is offered to the autoscaler", node.Name)
	}
	if shape.unpriced != nil {
		return 0, shape.unpriced
	}
	return shape.price.PerHour * end.Sub(start).Hours(), nil
}

// modelled returns the ID of the group that the node simulates, if it does. One ID
// may be the start of another, so the longest wins.
func (a *Adapter) modelled(node *corev1.Node) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	name, is := strings.CutPrefix(node.Name, modelPrefix)
	for end := strings.LastIndexByte(name, '-'); is && end > 0; end = strings.LastIndexByte(name[:end], '-') {
		if g := a.known[name[:end]]; g != nil {
			return g.id
		}
	}
	return ""
}

// PodPrice returns the least that the pod's share of any group's node costs from start
// to end. It is 0 if that is unknown, because an error would rule out every group.
func (a *Adapter) PodPrice(ctx context.Context, pod *corev1.Pod, start, end time.Time) float64 {
	// Without prices, NodePrice fails and says why.
	shapes, _ := a.shapes(ctx)
	requests := podRequests(pod)
	var prices []float64
	for _, shape := range shapes {
		if share, offered := shape.share(requests); offered && shape.unpriced == nil {
			prices = append(prices, share*shape.price.PerHour)
		}
	}
	if len(prices) == 0 {
		return 0
	}
	return slices.Min(prices) * max(0, end.Sub(start).Hours())
}

// share returns the largest part of the node that one of the requests takes.
func (s shape) share(requests map[corev1.ResourceName]float64) (share float64, offered bool) {
	for name, amount := range requests {
		capacity, has := s.capacity[name]
		if !has {
			return 0, false
		}
		share = max(share, amount/capacity.AsApproximateFloat64())
	}
	return share, true
}

// podRequests adds up what the pod's lasting containers ask of the resources that set a price.
func podRequests(pod *corev1.Pod) map[corev1.ResourceName]float64 {
	sidecars := slices.DeleteFunc(slices.Clone(pod.Spec.InitContainers), func(c corev1.Container) bool { return c.RestartPolicy == nil })
	requests := map[corev1.ResourceName]float64{}
	for _, container := range slices.Concat(pod.Spec.Containers, sidecars) {
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, kube.ResourceGPU} {
			if amount := container.Resources.Requests[name]; amount.Sign() > 0 {
				requests[name] += amount.AsApproximateFloat64()
			}
		}
	}
	return requests
}

// shapes returns the shape of each group. The map is shared, and never changed.
func (a *Adapter) shapes(ctx context.Context) (map[string]shape, error) {
	if a.pricer == nil {
		return nil, nodegroup.Errorf(errors.ErrUnsupported, "the client has no prices")
	}
	if err := a.ensureListed(ctx); err != nil {
		return nil, err
	}
	a.mu.Lock()
	shapes := a.prices.shapes
	if shapes != nil {
		a.mu.Unlock()
		return shapes, nil
	}
	groups := a.all()
	a.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, longPatience)
	defer cancel()
	found := make([]shape, len(groups))
	var lookups sync.WaitGroup
	for i, g := range groups {
		lookups.Go(func() {
			found[i].price, found[i].unpriced = a.pricer.Price(ctx, g.id)
			if template, err := a.template(ctx, g); err == nil {
				found[i].capacity = kube.ResourceList(template.Capacity)
			}
		})
	}
	lookups.Wait()

	a.mu.Lock()
	defer a.mu.Unlock()
	a.prices.currency = cmp.Or(a.prices.currency, commonCurrency(found))
	shapes = make(map[string]shape, len(groups))
	for i, shape := range found {
		g := groups[i]
		if shape.unpriced == nil && shape.price.Currency != a.prices.currency {
			shape.unpriced = nodegroup.Errorf(errors.ErrUnsupported,
				"group %s is priced in %s and others in %s: configure its price in %[3]s", g.id, shape.price.Currency, a.prices.currency)
		}
		if shape.unpriced != nil && !g.unpriced {
			a.log.Warn("the price expander will pass over a group", "group", g.id, "groupName", g.name.Load(), "error", shape.unpriced)
		}
		shapes[g.id], g.unpriced = shape, shape.unpriced != nil
	}
	a.prices.shapes = shapes
	return shapes, nil
}

// commonCurrency returns the currency of most shapes; of equals, the first by name.
func commonCurrency(shapes []shape) (common string) {
	counts := map[string]int{}
	for _, shape := range shapes {
		if shape.unpriced == nil {
			counts[shape.price.Currency]++
		}
	}
	for _, currency := range slices.Sorted(maps.Keys(counts)) {
		if counts[currency] > counts[common] {
			common = currency
		}
	}
	return common
}
