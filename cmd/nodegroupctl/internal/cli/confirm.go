package cli

import (
	"bufio"
	"context"
	"slices"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli/screen"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube/inventory"
)

// confirm shows the nodes, and fails unless the person answers yes.
func (a *app) confirm(ctx context.Context, r *removal, question string) error {
	// The question names the group. Without that column and the addresses, a line fits the terminal.
	outputs := nodeOutputs(listed{nodes: r.nodes})
	for i := range outputs {
		out := &outputs[i]
		at := slices.IndexFunc(r.view.Machines, func(m inventory.Machine) bool { return m.ID == out.ID })
		if at >= 0 && r.view.Related {
			out.Kubernetes = kubernetesOutputOf(r.view.Machines[at])
		}
		out.Addresses = nil
	}
	printNodes(a.errOut, outputs, nil, false)
	a.errOut.Line()
	return a.ask(ctx, question)
}

// ask fails unless the person answers yes.
func (a *app) ask(ctx context.Context, question string) error {
	a.errOut.Prompt(screen.Strong.Of(question), screen.Plain.Of(" [y/N] "))

	// A read of a terminal cannot be cancelled, so it is left behind on an interrupt.
	answers := make(chan string, 1)
	go func() {
		line, err := bufio.NewReader(a.stdin).ReadString('\n')
		if err != nil {
			a.errOut.Line()
			line = ""
		}
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		a.errOut.Line()
		return ctx.Err()
	case answer := <-answers:
		if answer != "y" && answer != "yes" {
			return failf(exitRefused, "not confirmed")
		}
		return nil
	}
}
