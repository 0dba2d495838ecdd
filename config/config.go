// Package config makes clients from a configuration file, or from the environment,
// cloud-config file and --nodes values of a cloud's Cluster Autoscaler provider.
//
// It links every cloud's SDK. A program for one cloud can call that cloud's package
// instead. The formats are described in docs/configuration.md.
package config

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/filejournal"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/multi"
)

// Source says where the configuration is: in File, or else with Cloud's provider.
type Source struct {
	// File is the path of a file in this project's format.
	File string
	// Cloud is one of [CloudNames], and CloudConfig the optional path of its
	// provider's cloud-config file.
	Cloud, CloudConfig string
	// Nodes holds values of --nodes, such as "1:10:workers". With a File of several
	// clouds they are refused, since they name no cloud.
	Nodes []string
	// FollowNodes lets an Exoscale client that is given no cluster manage the pools
	// of the nodes that it is asked to locate, as the autoscaler's provider does.
	FollowNodes bool
	// Followed, if set, is asked as such a client is made. It returns the IDs of the pools
	// that an earlier client with the same prefix has found.
	Followed func(prefix string) []string

	// prefix is that of the entry that is being read.
	prefix            string
	ignoreEnvironment bool
}

// Client is what [Open] returns: one cloud's client, or several as one. It is
// always a [nodegroup.Snapshotter], [nodegroup.Quoter], [nodegroup.Historian] and
// [nodegroup.GroupRefresher] too.
type Client interface {
	nodegroup.NodeGroupClient
	nodegroup.Pricer
	// Run is [nodegroup.Client.Run].
	Run(ctx context.Context)
}

// Cloud is one configured cloud.
type Cloud struct {
	// Name is one of [CloudNames].
	Name string
	// Prefix goes before the IDs and names of its groups.
	Prefix string
	// Groups holds the names that the configuration has settings for.
	Groups []string
	// IgnoreEnvironment says that the file takes nothing from the environment, which
	// includes the user's kubeconfig.
	IgnoreEnvironment bool

	connect connector
	opts    []nodegroup.Option
	// templates has each key of the file's groups, with its override or zero.
	templates map[string]nodegroup.Template
	// digest stands for all that a file says of the cloud. It is empty for a provider's settings.
	digest string
}

// Same reports whether both are from files that say the same of the cloud. The files that
// those name, and the environment, are not compared.
func (c Cloud) Same(other Cloud) bool { return c.digest != "" && c.digest == other.digest }

// Connect returns a client of this cloud alone, without the prefix and with its
// journal in memory. It sends nothing. The options go after the configuration's own.
func (c Cloud) Connect(opts ...nodegroup.Option) (*nodegroup.Client, error) {
	return c.connect(slices.Concat(c.opts, opts)...)
}

// Load reads the configuration. Its errors are [nodegroup.ErrInvalid].
func Load(source Source) ([]Cloud, error) {
	switch {
	case source.File != "" && (source.Cloud != "" || source.CloudConfig != ""):
		return nil, invalid("give a configuration file, or a cloud and its cloud-config, but not both")
	case source.File != "":
		return loadFile(source)
	case source.Cloud == "":
		return nil, invalid("give a configuration file (--config) or a cloud (--cloud)")
	}
	kind, err := kindNamed(source.Cloud)
	if err != nil {
		return nil, err
	}
	cloud, err := kind.fromProvider(source)
	if err != nil {
		return nil, err
	}
	cloud.Name = kind.name
	return []Cloud{cloud}, nil
}

// Open is [Load], then [Join].
func Open(source Source, opts ...nodegroup.Option) (Client, error) {
	clouds, err := Load(source)
	if err != nil {
		return nil, err
	}
	return Join(clouds, opts...)
}

// Join returns one client for all the clouds. It sends nothing.
//
// Unless an option sets another, the journal is [filejournal.Default], which warns
// through [slog.Default] if it has no folder.
func Join(clouds []Cloud, opts ...nodegroup.Option) (Client, error) {
	files := nodegroup.WithJournal(filejournal.Default(slog.Default()))
	members := make([]multi.Member, len(clouds))
	var errs []error
	for i, cloud := range clouds {
		// Every cloud gets the same values, so that bounds need match a group of only one.
		client, err := cloud.Connect(append([]nodegroup.Option{files, nodegroup.WithPrefix(cloud.Prefix)}, opts...)...)
		if err == nil && len(clouds) == 1 {
			return client, nil
		}
		members[i], errs = multi.Member{Client: client}, append(errs, err)
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	joined, err := multi.New(members...)
	if err != nil {
		return nil, err
	}
	return joined, nil
}

func invalid(format string, args ...any) error {
	err := nodegroup.Errorf(nodegroup.ErrInvalid, format, args...)
	err.Op = "configuration"
	return err
}
