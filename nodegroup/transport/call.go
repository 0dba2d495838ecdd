package transport

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

// call is one Do: its attempts, and the choice of whether to make another.
type call struct {
	*Config
	base http.RoundTripper
	op   operation
	body []byte

	attempts     int
	rejections   int
	maybeApplied bool
	last         *Error        // the latest failure
	again        bool          // whether to retry it
	wait         time.Duration // and after how long
}

// run takes only the loop from retryablehttp. Its inner client sees a 2xx or an
// error and so never a redirect, and its own errors, which hold the URL, are
// dropped. As call has no CloseIdleConnections, a failure leaves the pool alone.
func (c *call) run(req *http.Request) (*http.Response, *Error) {
	req.Body, req.GetBody, req.RequestURI = nil, nil, ""
	loop := &retryablehttp.Client{
		HTTPClient: &http.Client{Transport: c},
		RetryMax:   c.Retry.Attempts - 1,
		CheckRetry: func(context.Context, *http.Response, error) (bool, error) { return c.again, nil },
		Backoff:    func(_, _ time.Duration, _ int, _ *http.Response) time.Duration { return c.wait },
	}
	resp, err := loop.Do(&retryablehttp.Request{Request: req})
	if err == nil {
		return resp, nil
	}
	failure := c.last
	if err := req.Context().Err(); err != nil {
		failure.stoppedBy(err)
	}
	failure.Op, failure.MaybeApplied = c.op.name, c.maybeApplied
	return nil, failure
}

// RoundTrip makes one attempt, and plans the next if it fails.
func (c *call) RoundTrip(template *http.Request) (*http.Response, error) {
	ctx := template.Context()
	c.again = false
	attempt, failure := c.prepare(template)
	if failure != nil {
		c.recordUnsent(ctx, failure)
		return nil, failure
	}
	resp, failure := c.send(attempt)
	if failure == nil {
		return resp, nil
	}
	c.maybeApplied = c.maybeApplied || failure.MaybeApplied
	// An attempt cut short by the context says less than the failure before it.
	if interrupted := ctx.Err() != nil && failure.Status == 0; !interrupted || c.last == nil {
		c.last = failure
	}
	c.wait, c.again = c.plan(ctx, failure)
	return nil, failure
}

// recordUnsent keeps the cloud's last word if only time ran out.
func (c *call) recordUnsent(ctx context.Context, failure *Error) {
	switch {
	case c.last != nil && errors.Is(failure, errNoTurn):
		c.last.Verdict, c.last.Retryable, c.last.RetryAfter = Throttled, true, failure.RetryAfter
		c.last.stoppedBy(errNoTurn)
	case c.last == nil || ctx.Err() == nil:
		c.last = failure
	}
}

func (c *call) plan(ctx context.Context, failure *Error) (wait time.Duration, again bool) {
	switch {
	case !failure.Retryable, c.op.replay == Overwrite, failure.MaybeApplied && !c.op.replayable():
		return 0, false
	case c.attempts >= c.Retry.Attempts, ctx.Err() != nil:
		return 0, false
	}
	wait = failure.RetryAfter
	if failure.Verdict != Rejected {
		wait = max(wait, c.Retry.Backoff(c.attempts))
	}
	if wait > c.Retry.MaxWait || !fitsDeadline(ctx, wait) {
		return 0, false
	}
	// Throttled retries are free, because the limiter already holds them back.
	return wait, failure.Verdict != Ambiguous || c.Limiter.budget.spend()
}
