package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli/screen"
	"github.com/nodegroupkit/nodegroupkit/config"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

var (
	// giveUpSoon has a cloud that is down reported while the person is still looking.
	giveUpSoon = nodegroup.WithRetry(transport.Policy{Attempts: 5, CallTimeout: 30 * time.Second})
	// readOnce suits a command that reads and ends: all that it shows is from one list.
	readOnce = []nodegroup.Option{giveUpSoon, nodegroup.WithSnapshotAge(time.Hour, time.Hour)}
)

const configVariable = "NODEGROUPKIT_CONFIG"

// configSource is what the flags name, or else the environment.
func (a *app) configSource() config.Source {
	source := a.source
	if source.File == "" && source.Cloud == "" && source.CloudConfig == "" {
		source.File = os.Getenv(configVariable)
	}
	return source
}

func (a *app) load() (_ []config.Cloud, err error) {
	source := a.configSource()
	if a.clouds == nil {
		a.clouds, err = config.Load(source)
	}
	switch {
	case err != nil && source.File != a.source.File:
		return nil, advise(err, "The file is named by %s.", configVariable)
	case err != nil && source.File == "" && source.Cloud == "":
		return nil, advise(err, "With no account, try 'nodegroupctl demo' or 'nodegroupctl simulate --help'.")
	}
	return slices.Clone(a.clouds), err
}

// connectEach returns a client for each cloud alone, so that none waits for another
// and each failure is seen.
func (a *app) connectEach(opts ...nodegroup.Option) ([]config.Client, error) {
	clouds, err := a.load()
	if err != nil {
		return nil, err
	}
	connected, err := a.connect(clouds, reading, opts...)
	clients := make([]config.Client, len(connected.each))
	for i, client := range connected.each {
		clients[i] = client
	}
	return clients, err
}

// listed is a group with its nodes.
type listed struct {
	group  nodegroup.Group
	nodes  []nodegroup.Node
	client config.Client
}

// survey lists each cloud once. Beside the errors of those that failed it returns
// the groups of the others, which are nil only if no cloud answered.
func (a *app) survey(ctx context.Context, clients []config.Client) ([]listed, error) {
	defer a.errOut.Progress(screen.Plain.Of("Reading the cloud and the journal")).Stop()
	lists, errs := make([][]listed, len(clients)), make([]error, len(clients))
	var reads sync.WaitGroup
	for i, client := range clients {
		reads.Go(func() {
			if lists[i], errs[i] = list(ctx, client); errs[i] != nil && len(clients) > 1 {
				errs[i] = fmt.Errorf("clouds[%d]: %w", i, errs[i])
			}
		})
	}
	reads.Wait()
	if !slices.Contains(errs, nil) {
		return nil, errors.Join(errs...)
	}
	return append([]listed{}, slices.Concat(lists...)...), errors.Join(errs...)
}

func list(ctx context.Context, client config.Client) ([]listed, error) {
	if err := client.Refresh(ctx); err != nil {
		return nil, err
	}
	groups, err := client.Groups(ctx)
	if err != nil {
		return nil, err
	}
	all := make([]listed, len(groups))
	for i, group := range groups {
		all[i].group, all[i].client = group, client
		if all[i].nodes, err = client.Nodes(ctx, group.ID); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// read returns the one group that args name, or else is survey of all the clouds.
func (a *app) read(ctx context.Context, args []string) ([]listed, error) {
	if len(args) == 0 {
		clients, err := a.connectEach(readOnce...)
		if err != nil {
			return nil, err
		}
		return a.survey(ctx, clients)
	}
	group, err := a.find(ctx, args[0], reading, readOnce...)
	if err != nil {
		return nil, err
	}
	nodes, err := group.client.Nodes(ctx, group.ID)
	if err != nil {
		return nil, err
	}
	return []listed{group.with(nodes)}, nil
}
