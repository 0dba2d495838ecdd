package nodegroup

import (
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// Option configures a [Client]. Where one names a group, it takes an ID, an
// alias or a name, and stays with that group through a rename. Groups that share
// such a name become read-only.
type Option func(*options) error

type options struct {
	transport             transport.Config
	settledAge, movingAge time.Duration
	observer              Observer
	exchange              exchange
	groups                []groupOptions
	journal               Journal
	prefix                string
}

// WithBounds sets a group's minimum and maximum, within the limits that the
// cloud enforces, and marks it as [Group.Autoscaled].
//
// While no group has had that name, the groups without bounds of their own can neither
// grow nor shrink, since the bounds may be meant for one of them. If several clients are
// given the same Option, a group of any of them will do.
func WithBounds(group string, minSize, maxSize int) Option {
	matched := new(atomic.Bool)
	return func(o *options) error {
		if minSize < 0 || maxSize < minSize {
			return Errorf(ErrInvalid, "bounds %d to %d of group %q: need 0 <= minimum <= maximum", minSize, maxSize, group)
		}
		return o.addGroup(groupOptions{name: group, bounds: &bounds{minSize, maxSize}, matched: matched})
	}
}

// WithTemplate overrides a group's template with the fields that are not zero.
// Labels, taints and extended resources merge by key.
func WithTemplate(group string, override Template) Option {
	override = Template{}.Merge(override)
	return func(o *options) error {
		if override.Capacity.negative() || override.Reserved.negative() || override.GPUMemory < 0 {
			return Errorf(ErrInvalid, "template of group %q: a resource is negative", group)
		}
		return o.addGroup(groupOptions{name: group, template: &override})
	}
}

// WithPrefix puts a prefix before the IDs, aliases and names of the client's groups,
// in results, errors, logs and metrics alike. Options name a group with or without it.
func WithPrefix(prefix string) Option {
	return func(o *options) error { o.prefix = prefix; return nil }
}

// WithSnapshotAge sets how old the snapshot may get when all is settled
// (default 60 s), and while anything is in motion (default 5 s).
func WithSnapshotAge(settled, inMotion time.Duration) Option {
	return func(o *options) error {
		if inMotion <= 0 || settled < inMotion {
			return Errorf(ErrInvalid, "snapshot ages %s and %s: need 0 < in motion <= settled", settled, inMotion)
		}
		o.settledAge, o.movingAge = settled, inMotion
		return nil
	}
}

// WithRetry sets the retry policy. Zero fields keep their defaults.
func WithRetry(policy transport.Policy) Option {
	return func(o *options) error { o.transport.Retry = policy; return nil }
}

// WithLimiter replaces the cloud's default rate limit. Clients of one account
// should share one limiter.
func WithLimiter(limiter *transport.Limiter) Option {
	return func(o *options) error { o.transport.Limiter = limiter; return nil }
}

// WithHTTPClient sends requests through the client's Transport.
func WithHTTPClient(client *http.Client) Option {
	return func(o *options) error { o.transport.HTTPClient = client; return nil }
}

// WithLogger sets the logger. By default nothing is logged.
func WithLogger(log *slog.Logger) Option {
	return func(o *options) error { o.transport.Logger = log; return nil }
}

// WithUserAgent sets the User-Agent header.
func WithUserAgent(userAgent string) Option {
	return func(o *options) error { o.transport.UserAgent = userAgent; return nil }
}
