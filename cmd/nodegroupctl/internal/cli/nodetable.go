package cli

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli/screen"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube/inventory"
)

// stateGone is what the table says of a Node whose machine has gone.
const stateGone nodegroup.State = "gone"

func nodeOutputs(all ...listed) []nodeOutput {
	nodes := []nodeOutput{}
	for _, each := range all {
		for _, node := range each.nodes {
			nodes = append(nodes, nodeOutput{Node: node, groupName: each.group.Name})
		}
	}
	return nodes
}

// nodeTable shows nodes as the cloud has them.
func nodeTable(out *screen.Screen, all ...listed) { printNodes(out, nodeOutputs(all...), nil, false) }

func printNodes(out *screen.Screen, nodes []nodeOutput, orphans []*corev1.Node, wide bool) {
	for _, node := range orphans {
		nodes = append(nodes, nodeOutput{
			Node:       nodegroup.Node{Name: node.Name, State: stateGone, ProviderID: node.Spec.ProviderID, Created: node.CreationTimestamp.Time},
			Kubernetes: kubernetesOutput{Status: inventory.StatusNotReady, Cordoned: node.Spec.Unschedulable},
		})
	}
	joined := slices.ContainsFunc(nodes, func(node nodeOutput) bool { return node.Kubernetes.Status != "" })
	header := []string{"NAME", "GROUP", "STATE", "KUBERNETES", "PODS", "AGE", "ADDRESS", "NODE", "ID"}
	if wide {
		header = append(header, "PROVIDER ID", "ZONE", "SPOT", "PRICE")
	}
	rows := make([][]screen.Span, len(nodes))
	for i, node := range nodes {
		// A slot's ID would mean nothing to the next command. Beside the cluster's columns, an ID
		// does not fit 80 columns, and is shown only if there is no name to use.
		if isSlotID(node.ID) && node.Name == "" || joined && !wide && node.Name != "" {
			node.ID = ""
		}
		if rows[i] = nodeCells(node); wide {
			rows[i] = append(rows[i], wideCells(node.Node)...)
		}
		rows[i] = append(rows[i], screen.Bad.Of(why(node.Failure)))
	}
	out.Table(append(header, "FAILURE"), rows)
}

func nodeCells(node nodeOutput) []screen.Span {
	var age, address, pods, nodeName string
	if !node.Created.IsZero() {
		age = duration.HumanDuration(max(time.Since(node.Created), 0))
	}
	if len(node.Addresses) > 0 {
		address = node.Addresses[0].String()
	}
	kubernetes := node.Kubernetes
	status := screen.Bad.Of(string(kubernetes.Status))
	if kubernetes.Cordoned {
		status = screen.Warn.Of(status.Text + ", cordoned")
	} else if kubernetes.Status == inventory.StatusReady {
		status.Tone = screen.Good
	}
	if kubernetes.Pods != nil {
		pods = strconv.Itoa(*kubernetes.Pods)
	}
	if kubernetes.Name != node.Name {
		nodeName = kubernetes.Name
	}
	return []screen.Span{
		screen.Strong.Of(cmp.Or(node.Name, "-")), screen.Plain.Of(node.groupName), toneOf(node.State).Of(string(node.State)),
		status, screen.Plain.Of(pods), screen.Plain.Of(age), screen.Plain.Of(address), screen.Plain.Of(nodeName), screen.Muted.Of(node.ID),
	}
}

func wideCells(node nodegroup.Node) []screen.Span {
	var spot, price string
	if node.Spot {
		spot = "yes"
	}
	if node.Price.Currency != "" {
		price = decimal(node.Price.PerHour, 6) + " " + node.Price.Currency + "/h"
	}
	return []screen.Span{screen.Muted.Of(node.ProviderID), screen.Plain.Of(node.Zone), screen.Plain.Of(spot), screen.Plain.Of(price)}
}
