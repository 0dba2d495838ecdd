package datacrunch

import (
	"cmp"
	"context"
	"net/url"
	"slices"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

type tag struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

func (i *instance) tag(key string) string {
	for _, tag := range i.Tags {
		if tag.Key == key {
			return tag.Value
		}
	}
	return ""
}

// garbled is true if the tags are missing or in a shape that we do not know. An empty list is neither.
func (i *instance) garbled() bool {
	return i.Tags == nil || slices.ContainsFunc(i.Tags, func(t tag) bool {
		return t.Key == "" || t.Value == "" && (t.Key == clusterTag || t.Key == groupTag)
	})
}

// taggedWith is the path of the list of one cluster's instances.
func taggedWith(cluster string) string {
	return "/instances?tag=" + url.QueryEscape(clusterTag+"="+cluster)
}

// checkTags fails for a listed instance that may be a member, though its tags do not say
// so. Left out, it would be bought again and again, past any maximum.
func (d *driver) checkTags(ctx context.Context, i *instance) error {
	switch {
	case i.discontinued(), i.ID == "" && i.Hostname == "", i.tag(clusterTag) != "" && i.tag(groupTag) != "":
		return nil
	case i.garbled():
		// To adopt, we list the whole project, which has others' instances too.
		if d.adopt && i.Description != description {
			return nil
		}
	case d.adopt, i.tag(clusterTag) != "":
		return nil
	default:
		// Either the list hides the tag by which it was filtered, or it was not filtered.
		if ignored, err := d.filterIgnored(ctx); ignored || err != nil {
			return err
		}
	}
	return nodegroup.Errorf(nodegroup.ErrUnavailable, "instance %s may be the cluster's, but the list does not show its tags %s and %s",
		cmp.Or(i.Hostname, i.ID), clusterTag, groupTag)
}

// filterIgnored asks for the instances of a cluster that cannot exist.
func (d *driver) filterIgnored(ctx context.Context) (bool, error) {
	if d.unfiltered.Load() {
		return true, nil
	}
	// No cluster's name begins with a hyphen.
	instances, _, err := list[instance](ctx, d.api, "list instances", taggedWith("-none"))
	if len(instances) > 0 {
		d.unfiltered.Store(true)
	}
	return len(instances) > 0, err
}
