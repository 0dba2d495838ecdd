package nodegroup

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"time"
)

// lookEvery is how often Wait and Watch read the snapshot. How often the cloud
// is read is the client's matter.
const lookEvery = 250 * time.Millisecond

// Wait returns the group's nodes once all of them are running, or one has failed.
// Then the error is [ErrNoCapacity], [ErrQuota] or [ErrUnavailable], with the
// cloud's reason. It waits out failed reads that may pass, and only reads.
//
// To wait for the nodes of one growth, whatever has become of others, use [WaitOrder].
func Wait(ctx context.Context, client NodeGroupClient, group string) ([]Node, error) {
	return waitUntil(ctx, group, func() ([]Node, error) { return currentNodes(ctx, client, group) }, func([]Node) error { return nil })
}

// waitUntil reads nodes until none is in motion, one has failed, or check refuses them.
func waitUntil(ctx context.Context, group string, read func() ([]Node, error), check func([]Node) error) ([]Node, error) {
	fail := func(err error) error {
		failure := classify(err)
		failure.Op, failure.Group = "wait for", group
		return failure
	}
	for {
		nodes, err := read()
		if err != nil && (lasting(err) || ctx.Err() != nil) {
			return nil, err
		}
		if at := slices.IndexFunc(nodes, func(n Node) bool { return n.State == StateFailed }); at >= 0 {
			return nodes, fail(nodes[at].Failure.Err())
		}
		if err == nil {
			if refusal := check(nodes); refusal != nil {
				return nodes, fail(refusal)
			}
			if !slices.ContainsFunc(nodes, func(n Node) bool { return n.State.inMotion() }) {
				return nodes, nil
			}
		}
		if ended := sleep(ctx, pauseAfter(err)); ended != nil {
			message := "the group has not settled"
			if err != nil {
				message += ", or cannot be read: " + err.Error()
			}
			return nodes, fail(&Error{Kind: ErrBusy, Message: message, Err: ended})
		}
	}
}

// currentNodes is Nodes, but fails if they are only what was last seen before an outage.
func currentNodes(ctx context.Context, client NodeGroupClient, name string) ([]Node, error) {
	nodes, err := client.Nodes(ctx, name)
	if err != nil {
		return nil, err
	}
	group, err := client.Group(ctx, name)
	if err = cmp.Or(err, group.Err); err != nil {
		return nil, err
	}
	return nodes, nil
}

func pauseAfter(err error) time.Duration {
	if err != nil {
		return max(5*time.Second, classify(err).RetryAfter)
	}
	return lookEvery
}

// Event is a change of a group, or of one of its nodes.
type Event struct {
	Type  EventType `json:"type"`
	Group Group     `json:"group,omitzero"`
	// Node is zero if the event is about the group itself.
	Node Node `json:"node,omitzero"`
}

// EventType says what happened.
type EventType string

// The types of event.
const (
	EventAdded   EventType = "added"
	EventChanged EventType = "changed"
	EventRemoved EventType = "removed"
	// EventSynced comes once, after all that was there at first. It has no group.
	EventSynced EventType = "synced"
)

// Watch yields every group and node as added, then [EventSynced], and then their changes,
// until ctx ends. A failed read is yielded as an error, and the watch goes on. A change
// that is undone between two refreshes is not seen. It only reads.
func Watch(ctx context.Context, client NodeGroupClient) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		var before map[string]sighting
		for {
			now, err := look(ctx, client, before)
			if ctx.Err() != nil || err != nil && !yield(Event{}, err) {
				return
			}
			if now != nil {
				events := changes(before, now)
				if before == nil {
					events = append(events, Event{Type: EventSynced})
				}
				for _, event := range events {
					if !yield(event, nil) {
						return
					}
				}
				before = now
			}
			if sleep(ctx, pauseAfter(err)) != nil {
				return
			}
		}
	}
}

type sighting struct {
	group Group
	nodes []Node
}

// look reads every group. One whose nodes cannot be read keeps those it had before.
func look(ctx context.Context, client NodeGroupClient, before map[string]sighting) (_ map[string]sighting, failure error) {
	groups, err := client.Groups(ctx)
	if err != nil {
		return nil, err
	}
	seen := make(map[string]sighting, len(groups))
	for _, group := range groups {
		nodes, err := client.Nodes(ctx, group.ID)
		if errors.Is(err, ErrNotFound) {
			continue
		} else if err != nil {
			nodes = before[group.ID].nodes
		}
		failure = cmp.Or(failure, err, group.Err)
		seen[group.ID] = sighting{group, nodes}
	}
	return seen, failure
}

func changes(before, now map[string]sighting) (events []Event) {
	for _, id := range slices.Sorted(maps.Keys(now)) {
		was, known := before[id]
		if group := now[id].group; !known {
			events = append(events, Event{Type: EventAdded, Group: group})
		} else if !sameGroup(was.group, group) {
			events = append(events, Event{Type: EventChanged, Group: group})
		}
		events = append(events, nodeChanges(now[id].group, was.nodes, now[id].nodes)...)
	}
	for _, id := range slices.Sorted(maps.Keys(before)) {
		if _, known := now[id]; !known {
			events = append(events, nodeChanges(before[id].group, before[id].nodes, nil)...)
			events = append(events, Event{Type: EventRemoved, Group: before[id].group})
		}
	}
	return events
}

func sameGroup(a, b Group) bool {
	return a.Name == b.Name && a.MinSize == b.MinSize && a.MaxSize == b.MaxSize && a.TargetSize == b.TargetSize &&
		a.Autoscaled == b.Autoscaled && a.Withheld == b.Withheld &&
		a.ReadOnly == b.ReadOnly && a.CannotGrow == b.CannotGrow && a.CannotShrink == b.CannotShrink
}

func nodeChanges(group Group, before, now []Node) (events []Event) {
	left := make(map[string]*Node, len(before))
	for i := range before {
		left[before[i].ID] = &before[i]
	}
	for _, node := range now {
		was := left[node.ID]
		delete(left, node.ID)
		if was == nil {
			events = append(events, Event{EventAdded, group, node.clone()})
		} else if was.State != node.State || was.ProviderID != node.ProviderID || was.Failure.Message != node.Failure.Message || !slices.Equal(was.Addresses, node.Addresses) {
			events = append(events, Event{EventChanged, group, node.clone()})
		}
	}
	for _, node := range before {
		if left[node.ID] != nil {
			events = append(events, Event{EventRemoved, group, node})
		}
	}
	return events
}
