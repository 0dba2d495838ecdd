package cli

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli/screen"
	"github.com/nodegroupkit/nodegroupkit/config"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

type eventOutput struct {
	Time time.Time `json:"time"`
	nodegroup.Event
}

func (a *app) watchCommand() *cobra.Command {
	var interval time.Duration
	cmd := &cobra.Command{
		Use:   "watch",
		Short: "Print every group and node, and then each change",
		Long: `Print every group and node, and then each change, until interrupted. It only reads.
A cloud that fails is reported and tried again. With -o json each event is one line.`,
		Example: `  nodegroupctl --cloud scaleway watch
  nodegroupctl --config clouds.yaml watch -o json | jq 'select(.node.state == "failed")'`,
		Args: takes(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if interval < time.Second {
				return usagef("--interval must be at least 1s")
			}
			clients, err := a.connectEach(giveUpSoon, nodegroup.WithSnapshotAge(interval, interval))
			if err != nil {
				return err
			}
			all, err := a.survey(cmd.Context(), clients)
			if all == nil {
				return err
			}
			return a.watch(cmd.Context(), clients, widthsFor(all))
		},
	}
	cmd.Flags().DurationVar(&interval, "interval", 5*time.Second, "how often to read the cloud")
	return cmd
}

// watch prints events until ctx ends, or nothing takes them any more.
func (a *app) watch(ctx context.Context, clients []config.Client, widths eventWidths) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var watchers sync.WaitGroup
	var printing sync.Mutex
	for _, client := range clients {
		watchers.Go(func() {
			for event, err := range nodegroup.Watch(ctx, client) {
				if event.Type == nodegroup.EventSynced {
					// Each cloud has a watch of its own, so it would say nothing of the whole.
					continue
				}
				printing.Lock()
				if err == nil {
					err = a.printEvent(eventOutput{time.Now(), event}, &widths)
				}
				if err != nil {
					a.printError(err)
				}
				if printing.Unlock(); a.out.Err() != nil {
					stop()
				}
			}
		})
	}
	watchers.Wait()
	return nil
}

// eventWidths are the widths of the columns of names. They only grow.
type eventWidths struct{ group, node int }

func (w *eventWidths) fit(group nodegroup.Group, node nodegroup.Node) {
	w.group, w.node = max(w.group, len(group.Name)), max(w.node, len(nameOf(node)))
}

func widthsFor(all []listed) (widths eventWidths) {
	for _, each := range all {
		widths.fit(each.group, nodegroup.Node{})
		for _, node := range each.nodes {
			widths.fit(each.group, node)
		}
	}
	return widths
}

func (a *app) printEvent(event eventOutput, widths *eventWidths) error {
	if !a.format.isTable() {
		encoded, err := json.Marshal(event)
		if err != nil {
			return err
		}
		if a.format == formatYAML {
			a.out.Linef("---")
		}
		return a.printEncoded(encoded)
	}
	g, node := event.Group, event.Node
	widths.fit(g, node)
	subject, state, note := nameOf(node), toneOf(node.State).Of(string(node.State)), screen.Bad.Of(why(node.Failure))
	if node.ID == "" {
		subject, state, note = "-", screen.Strong.Sprintf("target %d (%d to %d)", g.TargetSize, g.MinSize, g.MaxSize), screen.Warn.Of(obstacles(g))
	}
	if event.Type == nodegroup.EventRemoved {
		state, note = screen.Muted.Of("gone"), screen.Span{}
	}
	if note.Text != "" {
		note.Text = "  " + note.Text
	}
	a.out.Line(screen.Muted.Sprintf("%s  %-7s  ", event.Time.Format(time.TimeOnly), event.Type),
		screen.Plain.Sprintf("%-*s  %-*s  ", widths.group, g.Name, widths.node, subject), state, note)
	return nil
}
