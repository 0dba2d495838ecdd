// Package serve is the command that serves node groups to Cluster Autoscaler.
package serve

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nodegroupkit/nodegroupkit/cmd/nodegroupctl/internal/cluster"
	"github.com/nodegroupkit/nodegroupkit/config"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/metrics"
)

type flags struct {
	listen, httpListen string
	tls                tlsFiles
	gpuLabel, logLevel string
	priorityRules      []string
	cluster            *cluster.Flags
	requireCluster     bool
}

// Command returns the serve command. Source is called once the flags are parsed.
// When the command's context ends, it stops after answering the calls under way.
func Command(source func() config.Source, clusterFlags *cluster.Flags) *cobra.Command {
	f := flags{cluster: clusterFlags}
	command := &cobra.Command{
		Use:   "serve",
		Short: "Serve the groups to Cluster Autoscaler over gRPC",
		Long: `Serve the groups to a Cluster Autoscaler that runs with --cloud-provider=externalgrpc.

Whoever can call the service can delete machines, so any address but loopback needs
mutual TLS. The cloud is polled only while an autoscaler calls. The configuration is
read again when its file changes, and at SIGHUP.`,
		Example: `  nodegroupctl --cloud scaleway serve
  nodegroupctl --config clouds.yaml serve --listen :8086 --tls-cert tls.crt --tls-key tls.key --tls-client-ca ca.crt`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			// From here on, so that a SIGHUP during a slow start does not end the process.
			hangups := make(chan os.Signal, 1)
			signal.Notify(hangups, syscall.SIGHUP)
			defer signal.Stop(hangups)
			s, err := f.server(command, source())
			if err != nil {
				return err
			}
			s.hangups = hangups
			return s.listenAndServe(command.Context(), f.listen, f.httpListen)
		},
	}
	set := command.Flags()
	set.StringVar(&f.listen, "listen", "127.0.0.1:8086", "`address` of the gRPC service; any but loopback needs the --tls flags")
	set.StringVar(&f.httpListen, "http-listen", "127.0.0.1:8087", "`address` of /healthz, /readyz and /metrics")
	set.StringVar(&f.tls.cert, "tls-cert", "", "PEM `file` with the server's certificate")
	set.StringVar(&f.tls.key, "tls-key", "", "PEM `file` with the server's key")
	set.StringVar(&f.tls.clientCA, "tls-client-ca", "", "PEM `file` with the authorities that sign the autoscaler's certificate")
	set.StringVar(&f.gpuLabel, "gpu-label", "", "`label` that GPU nodes register with (default: the cloud's own, or nvidia.com/gpu.present)")
	set.StringArrayVar(&f.priorityRules, "priority-rule", nil, "`regexp` of the priority expander, so that it can match a group's name; repeat for each")
	set.StringVar(&f.logLevel, "log-level", "info", "`level` of the log: debug, info, warn or error")
	set.BoolVar(&f.requireCluster, "require-cluster-journal", false, "fail if there is no cluster or it denies its journal, rather than keep a local one")
	return command
}

// check reports everything that is wrong with the flags, and returns the log level.
func (f *flags) check() (level slog.Level, _ error) {
	errs := []error{f.tls.check(), checkListen(f.listen, f.tls.given())}
	if _, _, err := net.SplitHostPort(f.httpListen); err != nil {
		errs = append(errs, fmt.Errorf("--http-listen: %w", err))
	}
	if level.UnmarshalText([]byte(f.logLevel)) != nil {
		errs = append(errs, fmt.Errorf("--log-level %q: use debug, info, warn or error", f.logLevel))
	}
	if problems := validation.IsQualifiedName(f.gpuLabel); f.gpuLabel != "" && len(problems) > 0 {
		errs = append(errs, fmt.Errorf("--gpu-label %q is not a label's key: %s", f.gpuLabel, strings.Join(problems, "; ")))
	}
	return level, errors.Join(errs...)
}

// checkListen refuses an address that strangers could reach without a certificate.
func checkListen(address string, mutualTLS bool) error {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	if !mutualTLS && host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return fmt.Errorf("--listen %q is not loopback, and whoever reaches it can delete machines: give --tls-cert, --tls-key and --tls-client-ca", address)
	}
	return nil
}

// invalid marks a mistake in the flags, which has an exit status of its own.
func invalid(err error) error { return &nodegroup.Error{Kind: nodegroup.ErrInvalid, Err: err} }

// server makes the server that the flags describe. It asks only the cluster, and listens nowhere.
func (f *flags) server(command *cobra.Command, source config.Source) (*server, error) {
	level, err := f.check()
	if err != nil {
		return nil, invalid(err)
	}
	s := &server{log: slog.New(slog.NewJSONHandler(command.ErrOrStderr(), &slog.HandlerOptions{Level: level})), activity: metrics.NewActivity()}
	for _, text := range f.priorityRules {
		rule, err := regexp.Compile(text)
		if err != nil {
			return nil, invalid(fmt.Errorf("--priority-rule: %w", err))
		}
		s.priorityRules = append(s.priorityRules, rule)
	}
	if f.tls.given() {
		if s.tls, err = f.tls.reloading(s.log); err != nil {
			return nil, invalid(err)
		}
	}
	source.FollowNodes, s.loaded = true, contentOf(pathOf(source))
	clouds, err := config.Load(source)
	if err != nil {
		return nil, err
	}
	options := f.cluster.Options(clouds, f.requireCluster)
	options.Logger = s.log
	if s.journal, err = chooseJournal(command.Context(), options); err != nil {
		return nil, err
	}
	shared := connector{log: s.log, observer: s.activity.Observer(), options: []nodegroup.Option{nodegroup.WithJournal(s.journal)}}
	if s.reloader, err = newReloader(shared, source, clouds); err != nil {
		return nil, err
	}
	s.journal.Add(s.reloader.clients)
	// The autoscaler asks for the label once, so it must not depend on which clouds answer.
	if s.gpuLabel = f.gpuLabel; s.gpuLabel == "" {
		s.gpuLabel = defaultGPULabel(clouds)
		s.reloader.defaultGPULabel = s.gpuLabel
	}
	return s, nil
}
