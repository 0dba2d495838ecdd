package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"
)

// Config describes how to talk to one cloud. Every field is optional, and its
// functions are called concurrently.
type Config struct {
	// Cloud names the cloud in logs and in each Attempt.
	Cloud string
	// HTTPClient lends its Transport; nothing else of it is used or changed.
	// The default is a clone of http.DefaultTransport, so it honours
	// HTTPS_PROXY and NO_PROXY.
	HTTPClient *http.Client

	// Limiter can be shared between the clients of one account.
	Limiter *Limiter
	// Limits are used if Limiter is nil.
	Limits Limits
	Retry  Policy

	// Logger gets a debug record for each attempt. The default is silence.
	Logger *slog.Logger
	// Observe is called after each attempt that was handed to the network.
	Observe func(Attempt)
	// UserAgent is set before Sign, unless the request's Authorization already
	// lists User-Agent as signed. The default is DefaultUserAgent().
	UserAgent string

	// Sign adds credentials to each attempt's own copy of the request, after
	// the limiter wait. It must not change body. Its error ends the call.
	Sign func(req *http.Request, body []byte) error
	// Reauth is given each Rejected request, so that it can drop the cached
	// credential if that is the one the request carried.
	Reauth func(rejected *http.Request)
	// Decode turns a reply that is neither 2xx nor 3xx into a verdict and the
	// cloud's own error. If that error has a method RetryDelay() time.Duration,
	// the result counts as a Retry-After.
	Decode func(Reply) (Verdict, error)
}

// Attempt describes one request on the wire.
type Attempt struct {
	Cloud, Op string
	Number    int           // from 1
	Status    int           // 0 if there was no reply
	Duration  time.Duration // from sending to the reply's last byte
	Waited    time.Duration // in the limiter
	Throttled bool
	Failed    bool
}

// Client sends requests by the package's rules. It is safe for concurrent use.
type Client struct {
	config Config
	base   http.RoundTripper
}

// New returns a client. It sends nothing and starts nothing.
func New(config Config) (*Client, error) {
	if p := config.Retry; p.Attempts < 0 || min(p.MinWait, p.MaxWait, p.AttemptTimeout, p.CallTimeout) < 0 {
		return nil, fmt.Errorf("retry policy must not be negative: %+v", p)
	}
	if config.Limiter == nil {
		limiter, err := NewLimiter(config.Limits)
		if err != nil {
			return nil, err
		}
		config.Limiter = limiter
	}
	if config.Limiter.account == nil {
		return nil, errors.New("a Limiter must be made with NewLimiter")
	}
	config.Retry = config.Retry.WithDefaults()
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	config.UserAgent = cmp.Or(config.UserAgent, DefaultUserAgent())

	if config.HTTPClient != nil && config.HTTPClient.Transport != nil {
		return &Client{config: config, base: config.HTTPClient.Transport}, nil
	}
	return &Client{config: config, base: defaultTransport()}, nil
}

func defaultTransport() *http.Transport {
	base := &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: 90 * time.Second}
	if standard, ok := http.DefaultTransport.(*http.Transport); ok {
		base = standard.Clone()
	}
	base.MaxIdleConnsPerHost = 64
	// Without pings, every retry would go down the same dead HTTP/2 connection.
	base.HTTP2 = &http.HTTP2Config{SendPingTimeout: 15 * time.Second, PingTimeout: 10 * time.Second}
	return base
}

// Do sends req and returns a 2xx response whose body is already in memory, or
// else an [*Error]. It reads and closes req.Body, and changes nothing in req.
func (c *Client) Do(req *http.Request) (*http.Response, error) {
	body, err := requestBody(req)
	op := operationOf(req, body)
	if err != nil {
		return nil, &Error{Op: op.name, Verdict: Final, Err: fmt.Errorf("reading the request: %w", err)}
	}
	if req.URL == nil || req.URL.Host == "" || req.URL.Scheme != "https" && req.URL.Scheme != "http" {
		return nil, &Error{Op: op.name, Verdict: Final, Err: errors.New("the URL must start with http:// or https:// and a host")}
	}
	ctx, cancel := context.WithTimeout(req.Context(), c.config.Retry.CallTimeout)
	defer cancel()
	call := &call{Config: &c.config, base: c.base, op: op, body: body}
	resp, failure := call.run(req.WithContext(ctx))
	if failure != nil {
		return nil, failure
	}
	resp.Request = req
	return resp, nil
}

// RoundTrip is Do, for use as an [http.Client]'s Transport.
func (c *Client) RoundTrip(req *http.Request) (*http.Response, error) { return c.Do(req) }

func requestBody(req *http.Request) ([]byte, error) {
	if req.Body == nil {
		return nil, nil
	}
	return readAndClose(req.Body)
}
