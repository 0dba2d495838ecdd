package inventory

import (
	"cmp"
	"iter"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube"
)

func anyOf(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile("^(" + strings.Join(patterns, "|") + ")$")
}

// ignoredLabels say nothing of a group's next node.
var ignoredLabels = anyOf(
	// One Node's own.
	`.*/hostname`, `rke\.cattle\.io/machine`, `k8s\.scaleway\.com/node`, `(k3s|rke2)\.io/(in|ex)ternal-ip`,
	// Set by controllers as they work.
	`node\.kubernetes\.io/exclude-from-external-load-balancers`, `(.*\.)?cluster-autoscaler\.kubernetes\.io/.*`,
	`plan\.upgrade\.cattle\.io/.*`, `nvidia\.com/(gfd\.timestamp|gpu-driver-upgrade-state|mig\.config\.state)`,
	`nodegroupkit\.test/simulation`,
	// These follow from the labels that have replaced them; see [kube.Node].
	`beta\.kubernetes\.io/(os|arch)`,
)

// ignoredTaints come and go in a Node's life.
var ignoredTaints = anyOf(
	// Conditions, a cordon, and the wait for a cloud controller.
	`node\.kubernetes\.io/.*`, `node\.cloudprovider\.kubernetes\.io/.*`, `node\.cluster\.x-k8s\.io/.*`,
	// The autoscaler's own, and those that it is told are passing.
	`ToBeDeletedByClusterAutoscaler`, `DeletionCandidateOfClusterAutoscaler`, `(.*\.)?cluster-autoscaler\.kubernetes\.io/.*`,
	// The wait for a network or storage agent, such as Cilium, and a reboot.
	`.*/agent-not-ready`, `weave\.works/kured-node-reboot`,
)

func (c *Comparison) compareLabels(template nodegroup.Template, machines []Machine, gpuLabel string) {
	promised := withoutKeys(template.Labels, ignoredLabels.MatchString)
	actual := make([]map[string]string, len(machines))
	for i, machine := range machines {
		actual[i] = withoutKeys(machine.Registered.Labels, func(key string) bool {
			_, inTemplate := promised[key]
			return ignoredLabels.MatchString(key) || !inTemplate && machine.isCalled(machine.Registered.Labels[key])
		})
	}
	override := map[string]string{}
	for key, from := range mismatches(promised, actual) {
		d := Difference{Kind: KindLabel, Name: key, Template: shown(promised, key)}
		if from >= 0 {
			d.Nodes = shown(actual[from], key)
		}
		// The autoscaler's model of a GPU node gets this label anyway, and one that is lacking is reported apart.
		if key == gpuLabel && (d.Lacking() && template.Capacity.GPUs > 0 || d.Template == "" && d.Nodes == "true") {
			continue
		}
		if c.Differences = append(c.Differences, d); from >= 0 {
			override[key] = actual[from][key]
		}
	}
	// An override of a label stands for its older name too, which may have been right.
	for current, older := range olderLabels {
		if _, set := override[older]; override[current] != "" && !set && promised[older] != "" {
			override[older] = promised[older]
		}
	}
	if len(override) > 0 {
		c.Override.Labels, c.Override.OS, c.Override.Arch = override, override[corev1.LabelOSStable], override[corev1.LabelArchStable]
	}
}

var olderLabels = map[string]string{
	corev1.LabelInstanceTypeStable: corev1.LabelInstanceType,
	corev1.LabelTopologyRegion:     corev1.LabelFailureDomainBetaRegion,
	corev1.LabelTopologyZone:       corev1.LabelFailureDomainBetaZone,
}

// isCalled reports whether a label's value names this very machine. In a group of one, that is
// the only way to tell a label of the Node from one of the group.
func (m Machine) isCalled(value string) bool {
	names := []string{m.ID, m.Name, m.Registered.Name, m.Registered.Labels[corev1.LabelHostname], path.Base(m.Registered.Spec.ProviderID)}
	for _, address := range m.Registered.Status.Addresses {
		names = append(names, address.Address)
	}
	return value != "" && slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, value) })
}

func (c *Comparison) compareTaints(template nodegroup.Template, machines []Machine) {
	promised := taintsByKey(kube.Node("", template))
	actual := make([]map[string]string, len(machines))
	for i, machine := range machines {
		actual[i] = taintsByKey(machine.Registered)
	}
	for key, from := range mismatches(promised, actual) {
		d := Difference{Kind: KindTaint, Name: key, Template: promised[key]}
		if from >= 0 {
			d.Nodes = actual[from][key]
			for _, taint := range machines[from].Registered.Spec.Taints {
				if taint.Key == key {
					c.Override.Taints = append(c.Override.Taints, nodegroup.Taint{Key: key, Value: taint.Value, Effect: string(taint.Effect)})
				}
			}
		}
		c.Differences = append(c.Differences, d)
	}
}

// taintsByKey joins the taints that share a key, since an override replaces those together.
func taintsByKey(node *corev1.Node) map[string]string {
	byKey := map[string]string{}
	for _, taint := range slices.SortedFunc(slices.Values(node.Spec.Taints), func(a, b corev1.Taint) int { return cmp.Compare(a.Effect, b.Effect) }) {
		text := strings.TrimPrefix(taint.Value+":"+string(taint.Effect), ":")
		byKey[taint.Key] = strings.TrimPrefix(byKey[taint.Key]+","+text, ",")
	}
	return withoutKeys(byKey, ignoredTaints.MatchString)
}

// mismatches yields, in order, each key that the template has wrong, with the index of the first
// Node that has it, or -1. The template is right if any Node bears it out, as in a group that spans
// zones, or whose older Nodes are from before a change. It need have only what all Nodes agree on.
func mismatches(template map[string]string, nodes []map[string]string) iter.Seq2[string, int] {
	all := maps.Clone(nodes[0])
	maps.Copy(all, template)
	return func(yield func(string, int) bool) {
		for _, key := range slices.Sorted(maps.Keys(all)) {
			agreeing, first := 0, -1
			for i, node := range slices.Backward(nodes) {
				if value, has := node[key]; has {
					if first = i; value == all[key] {
						agreeing++
					}
				}
			}
			_, promised := template[key]
			if wrong := promised && agreeing == 0 || !promised && agreeing == len(nodes); wrong && !yield(key, first) {
				return
			}
		}
	}
}

func withoutKeys(all map[string]string, drop func(string) bool) map[string]string {
	kept := map[string]string{}
	for key, value := range all {
		if !drop(key) {
			kept[key] = value
		}
	}
	return kept
}

// shown tells a label that is empty from one that is absent.
func shown(labels map[string]string, key string) string {
	if value, has := labels[key]; has {
		return cmp.Or(value, `""`)
	}
	return ""
}
