package cli

import (
	"bufio"
	"context"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli/screen"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// confirm shows the nodes, and fails unless the person answers yes.
func (a *app) confirm(ctx context.Context, nodes []nodegroup.Node, question string) error {
	// The question names the group. Without that column, a line fits the terminal.
	nodeTable(a.errOut, listed{nodes: nodes})
	a.errOut.Line()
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
