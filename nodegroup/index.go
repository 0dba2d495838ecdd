package nodegroup

import "slices"

// indexedNode is a node of the snapshot, with the keys that find it.
type indexedNode struct {
	group   *groupState
	node    *Node
	aliases []string
}

// earlierEntries finds a group's entries from its last snapshot. Most nodes are where they
// were, which in a large group is much quicker to see than to look up.
type earlierEntries struct {
	// left has nil in the places of those that have been taken.
	left   []*indexedNode
	places map[string]int
}

// take returns the entry of the node that is now at this place, or nil if it is new.
func (x *earlierEntries) take(at int, id string) (e *indexedNode) {
	if found := at < len(x.left) && x.left[at] != nil && x.left[at].node.ID == id; !found {
		if x.places == nil {
			x.places = make(map[string]int, max(0, len(x.left)-at))
			for i, e := range x.left {
				if e != nil {
					x.places[e.node.ID] = i
				}
			}
		}
		if at, found = x.places[id]; !found {
			return nil
		}
	}
	e, x.left[at] = x.left[at], nil
	return e
}

// index finds nodes in every group. A key may have several: clouds do not
// promise that names, or IDs made of them, are unique.
type index struct {
	byKey, byName map[string][]*indexedNode
}

func newIndex() index { return index{map[string][]*indexedNode{}, map[string][]*indexedNode{}} }

func (x index) add(e *indexedNode) {
	x.update(e, func(list []*indexedNode) []*indexedNode {
		// A node may have the same key twice.
		if len(list) > 0 && list[len(list)-1] == e {
			return list
		}
		return append(list, e)
	})
}

func (x index) remove(e *indexedNode) {
	x.update(e, func(list []*indexedNode) []*indexedNode {
		return slices.DeleteFunc(list, func(other *indexedNode) bool { return other == e })
	})
}

func (x index) update(e *indexedNode, change func([]*indexedNode) []*indexedNode) {
	apply := func(table map[string][]*indexedNode, key string) {
		if key == "" {
			return
		}
		if list := change(table[key]); len(list) > 0 {
			table[key] = list
		} else {
			delete(table, key)
		}
	}
	apply(x.byName, e.node.Name)
	apply(x.byKey, e.node.ID)
	apply(x.byKey, e.node.ProviderID)
	for _, alias := range e.aliases {
		apply(x.byKey, alias)
	}
}

// set gives e a newer node, and indexes it again if its keys changed.
func (x index) set(e *indexedNode, node *Node, aliases []string) {
	if was := e.node; was != nil {
		if was.ProviderID == node.ProviderID && was.Name == node.Name && slices.Equal(e.aliases, aliases) {
			e.node = node
			return
		}
		x.remove(e)
	}
	e.node, e.aliases = node, aliases
	x.add(e)
}

// find returns the one node that the reference and its keys point at, or nil.
func (x index) find(ref NodeRef, keys []string) (*indexedNode, *Error) {
	var found, other *indexedNode
	consider := func(list []*indexedNode) {
		for _, e := range list {
			if found == nil {
				found = e
			} else if e != found {
				other = e
			}
		}
	}
	consider(x.byKey[ref.ID])
	for _, key := range keys {
		consider(x.byKey[key])
	}
	if found == nil && ref.ID == "" && ref.ProviderID == "" && len(keys) == 0 {
		consider(x.byName[ref.Name])
	}
	if other != nil {
		return nil, Errorf(ErrInvalid, "%q fits both node %s and node %s", ref.String(), found.node.ID, other.node.ID)
	}
	return found, nil
}
