package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/filejournal"
)

const (
	// readTimeout is how long a program that only reads waits for the cluster, and
	// leaveOutFor how long it then does without.
	readTimeout = 2 * time.Second
	leaveOutFor = time.Minute
)

// Options says how [Select] finds a cluster. The zero value looks where kubectl does:
// at KUBECONFIG, in the home folder, and in the pod.
type Options struct {
	// Kubeconfig and Context name the cluster, like kubectl's flags.
	Kubeconfig, Context string
	// Required takes the cluster that is found as if it had been named.
	Required bool
	// NoCluster looks for none. It cannot be set with any of the above.
	NoCluster bool
	// ForReading suits a program that changes no group: if the cluster fails, or is
	// silent for 2 s, Load goes on without it and logs a warning.
	ForReading bool
	// Advice is added to the cluster's errors, to say how to do without it.
	Advice string
	// Logger gets the warnings. The default is [slog.Default].
	Logger *slog.Logger
	// WrapTransport, if set, wraps what sends the requests to the cluster.
	WrapTransport func(http.RoundTripper) http.RoundTripper
}

// Selector is a [nodegroup.Journal] that keeps each cloud's entries either in the
// cluster or in [filejournal.Default].
//
// A cluster that was named, or is the pod's own, has the entries of every cloud. A
// kubeconfig's current cluster may be any. It has a cloud's entries if it has one of
// them already, or if one of its Nodes has the provider ID of one of the cloud's
// machines. While that cannot be told, Save fails: two journals for one group are as
// bad as none. A group with no entry in the cluster begins with its local one.
type Selector struct {
	options Options
	local   nodegroup.Journal
	// cluster is nil if there is none, or if unusable says why it cannot be asked.
	cluster  *Journal
	unusable error
	// forAll says that the cluster has the entries of every cloud.
	forAll bool

	mu      sync.Mutex
	clients []nodegroup.Snapshotter
	// keys holds those that have been loaded, which are the clients' groups.
	keys map[string]bool
	// inCluster holds the clouds that are known to belong to the cluster.
	inCluster map[string]bool
	// notFoundAt is when none of a cloud's machines was last found among the Nodes.
	notFoundAt map[string]time.Time
	// leftOut is the last failure of a Load for reading, and leftOutAt its time.
	leftOut   error
	leftOutAt time.Time
}

// Select returns a journal for clients, each of which must then be given to
// [Selector.Add]. It sends nothing. It fails if a named cluster cannot be found.
func Select(options Options) (*Selector, error) {
	options.Logger = cmp.Or(options.Logger, slog.Default())
	s := &Selector{
		options: options, local: filejournal.Default(options.Logger),
		keys: map[string]bool{}, inCluster: map[string]bool{}, notFoundAt: map[string]time.Time{},
	}
	named := options.Kubeconfig != "" || options.Context != "" || options.Required
	if options.NoCluster && named {
		return nil, nodegroup.Errorf(nodegroup.ErrInvalid, "a cluster is both asked for and ruled out")
	} else if options.NoCluster {
		return s, nil
	}
	cluster, inPod, err := find(options)
	switch {
	case named && err != nil:
		return nil, err
	case named && cluster == nil:
		return nil, nodegroup.Errorf(nodegroup.ErrInvalid, "there is no cluster for the journal: no kubeconfig has a current context, and there is no pod's token")
	}
	s.cluster, s.unusable, s.forAll = cluster, err, cluster != nil && (named || inPod)
	return s, nil
}

// Add tells the selector of a client that uses it, so that it can look for that
// client's machines among the Nodes.
func (s *Selector) Add(client nodegroup.Snapshotter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clients = append(s.clients, client)
}

// InCluster reports whether the entries of a cloud, such as "scaleway", are known to be in the cluster.
func (s *Selector) InCluster(cloud string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.forAll || s.inCluster[cloud]
}

// Check is [Journal.Check] for the cluster. If there is none, it fails with
// [nodegroup.ErrNotFound].
func (s *Selector) Check(ctx context.Context) error {
	switch {
	case s.noCluster():
		return nodegroup.Errorf(nodegroup.ErrNotFound, "there is no cluster for the journal")
	case s.unusable != nil:
		return s.advise(s.unusable)
	}
	return s.cluster.Check(ctx)
}

func (s *Selector) noCluster() bool { return s.cluster == nil && s.unusable == nil }

// cloudOf relies on a client's keys, which all begin with the cloud's name.
func cloudOf(key string) string {
	cloud, _, _ := strings.Cut(key, "/")
	return cloud
}

// Load implements [nodegroup.Journal].
func (s *Selector) Load(ctx context.Context, key string) ([]byte, string, error) {
	if s.noCluster() {
		return s.local.Load(ctx, key)
	}
	s.mu.Lock()
	s.keys[key] = true
	s.mu.Unlock()
	data, version, err := s.loadFromCluster(ctx, key)
	switch inCluster := s.InCluster(cloudOf(key)); {
	case inCluster && err == nil && version == "":
		data, version = s.carryOver(ctx, key)
		return data, version, nil
	case inCluster && (err == nil || errors.Is(err, nodegroup.ErrInvalid)):
		return data, version, err
	case err == nil, s.options.ForReading:
		// If the cloud turns out to be the cluster's, a Save with this version conflicts.
	case inCluster || !errors.Is(err, nodegroup.ErrDenied):
		return nil, "", s.advise(err)
	}
	// A cluster that denies its journal may be a stranger's. Save finds that out.
	return s.local.Load(ctx, key)
}

// carriedOver begins the version of an entry that is in the files, and is to be saved in the cluster.
const carriedOver = "files:"

// carryOver returns the local entry of a group that has none in the cluster. A cloud's first
// machines are ordered before the cluster can be recognised, and their order must not be lost.
func (s *Selector) carryOver(ctx context.Context, key string) (data []byte, version string) {
	data, version, err := s.local.Load(ctx, key)
	if err != nil || version == "" {
		return nil, ""
	}
	return data, carriedOver + version
}

// loadFromCluster also notes that a cloud is the cluster's if the entry is there.
func (s *Selector) loadFromCluster(ctx context.Context, key string) (data []byte, version string, err error) {
	if err := s.LeftOut(); err != nil {
		return nil, "", err
	}
	if err = s.unusable; err == nil {
		limited, cancel := s.limit(ctx)
		defer cancel()
		data, version, err = s.cluster.Load(limited, key)
		// An entry that cannot be read is there too.
		if version != "" || errors.Is(err, nodegroup.ErrInvalid) {
			s.markInCluster(cloudOf(key))
			return data, version, err
		}
	}
	// A client's list has a limit as short as ours, so it may be ctx that ran out.
	if err != nil && s.options.ForReading && !errors.Is(ctx.Err(), context.Canceled) {
		s.leaveOut(err)
	}
	return nil, "", err
}

// Save implements [nodegroup.Journal].
func (s *Selector) Save(ctx context.Context, key string, data []byte, version string) (string, error) {
	if s.noCluster() {
		return s.local.Save(ctx, key, data, version)
	}
	if err := cmp.Or(s.unusable, s.LeftOut()); err != nil {
		return "", s.advise(err)
	}
	ctx, cancel := s.limit(ctx)
	defer cancel()
	if inCluster, err := s.belongsToCluster(ctx, cloudOf(key)); err != nil {
		return "", s.advise(err)
	} else if !inCluster {
		return s.local.Save(ctx, key, data, version)
	}
	if strings.HasPrefix(version, carriedOver) {
		version = ""
	}
	version, err := s.cluster.Save(ctx, key, data, version)
	return version, s.advise(err)
}

// ResetHint tells a person how to delete the entry.
func (s *Selector) ResetHint(key string) string {
	if s.InCluster(cloudOf(key)) {
		return s.cluster.ResetHint(key)
	}
	return s.local.(interface{ ResetHint(string) string }).ResetHint(key)
}

func (s *Selector) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	if s.options.ForReading {
		return context.WithTimeout(ctx, readTimeout)
	}
	return ctx, func() {}
}

func (s *Selector) leaveOut(cause error) {
	s.mu.Lock()
	first := s.leftOut == nil
	s.leftOut, s.leftOutAt = cause, time.Now()
	s.mu.Unlock()
	if first {
		s.options.Logger.Warn("going on without the cluster's journal, so other writers' pending changes may not show", "error", s.advise(cause))
	}
}

// LeftOut returns why a Load for reading has gone on without the cluster in the last minute, or nil.
func (s *Selector) LeftOut() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.leftOutAt) < leaveOutFor {
		return s.leftOut
	}
	return nil
}

func (s *Selector) advise(err error) error {
	typed, ok := errors.AsType[*nodegroup.Error](err)
	if !ok || s.options.Advice == "" {
		return err
	}
	// The error may be shared with other calls.
	advised := *typed
	if advised.Err != nil {
		advised.Err = fmt.Errorf("%w (%s)", advised.Err, s.options.Advice)
	} else {
		advised.Message += " (" + s.options.Advice + ")"
	}
	return &advised
}
