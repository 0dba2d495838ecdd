package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cli/screen"
	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cluster"
	"github.com/nodegroupkit/nodegroupkit/config"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// subject is the group that a command is about.
type subject struct {
	nodegroup.Group
	// client has every cloud in which the name was looked for, and cloud only the group's own.
	client, cloud config.Client
	// source, cluster and arg are how the user named it.
	source  config.Source
	cluster cluster.Flags
	arg     string
}

// command returns a command line about the group, ready to paste.
func (s subject) command(verb string, more ...string) string {
	words := append([]string{"nodegroupctl", verb, s.arg}, more...)
	for _, flag := range [][2]string{
		{"--config", s.source.File}, {"--cloud", s.source.Cloud}, {"--cloud-config", s.source.CloudConfig},
		{"--kubeconfig", s.cluster.Kubeconfig}, {"--context", s.cluster.Context},
	} {
		if flag[1] != "" {
			words = append(words, flag[:]...)
		}
	}
	for _, bounds := range s.source.Nodes {
		words = append(words, "--nodes", bounds)
	}
	if s.cluster.NoCluster {
		words = append(words, "--no-cluster")
	}
	return shellescape.QuoteCommand(words)
}

// with returns the group with these of its nodes.
func (s subject) with(nodes []nodegroup.Node) listed { return listed{s.Group, nodes, s.client} }

// named puts the group's name in an error from a call that used its ID.
func (s subject) named(err error) error {
	if typed, ok := errors.AsType[*nodegroup.Error](err); ok && typed.Group != "" {
		typed.Group = s.Name
	}
	return err
}

// find looks a group up. A cloud whose prefix rules it out is not asked.
func (a *app) find(ctx context.Context, name string, access access, opts ...nodegroup.Option) (subject, error) {
	clouds, err := a.load()
	if err != nil {
		return subject{}, err
	}
	clouds = slices.DeleteFunc(clouds, func(c config.Cloud) bool { return !strings.HasPrefix(name, c.Prefix) })
	if len(clouds) == 0 {
		return subject{}, failf(exitNotFound, "no group %q: it lacks its cloud's prefix, which 'nodegroupctl groups' shows", name)
	}
	connected, err := a.connect(clouds, access, opts...)
	if err != nil {
		return subject{}, err
	}
	defer a.errOut.Progress(screen.Plain.Of("Reading the cloud and the journal")).Stop()
	group, err := connected.client.Group(ctx, name)
	found := connected.subject(group.ID)
	found.Group, found.arg = group, name
	return found, err
}
