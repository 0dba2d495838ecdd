package transport

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"
)

// slowSigning is the most that signing may delay an Overwrite.
const slowSigning = 2 * time.Second

// attempt is a signed request that the limiter has let through.
type attempt struct {
	req    *http.Request
	ticket ticket
	waited time.Duration
}

// prepare does all that comes before the network, so its errors mean "not sent".
func (c *call) prepare(template *http.Request) (attempt, *Error) {
	ctx := template.Context()
	c.op.announce()
	if err := ctx.Err(); err != nil {
		return attempt{}, &Error{Verdict: Final, Err: err}
	}
	queued := time.Now()
	ticket, failure := c.Limiter.admit(ctx, c.op)
	if failure != nil {
		return attempt{}, failure
	}
	admitted := time.Now()

	req := template.Clone(ctx)
	setUserAgent(req.Header, c.UserAgent)
	if c.Sign != nil {
		// Signing can fetch a token, and much can change meanwhile.
		setBody(req, c.body)
		if err := c.Sign(req, c.body); err != nil {
			return attempt{}, &Error{Verdict: Final, Err: fmt.Errorf("signing the request: %w", scrub(err, req))}
		}
		c.op.announce()
		if failure := c.op.askGate(); failure != nil {
			return attempt{}, failure
		}
		if c.op.replay == Overwrite && time.Since(admitted) > slowSigning {
			return attempt{}, staleError()
		}
	}
	setBody(req, c.body)
	if err := checkHeader(req.Header); err != nil {
		return attempt{}, &Error{Verdict: Final, Err: err}
	}
	if err := ctx.Err(); err != nil {
		return attempt{}, &Error{Verdict: Final, Err: err}
	}
	return attempt{req: req, ticket: ticket, waited: admitted.Sub(queued)}, nil
}

// setBody sets no GetBody, which would let net/http resend by itself.
func setBody(req *http.Request, body []byte) {
	req.Body, req.ContentLength = http.NoBody, int64(len(body))
	if len(body) > 0 {
		req.Body = io.NopCloser(bytes.NewReader(body))
	}
}

// checkHeader catches a token read with its newline. net/http refuses that too,
// but with an error that cannot be told from a lost reply.
func checkHeader(header http.Header) error {
	isControl := func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }
	for name, values := range header {
		for _, value := range values {
			if strings.ContainsFunc(value, isControl) {
				return fmt.Errorf("the %s header holds a control character, such as a newline", name)
			}
		}
	}
	return nil
}

// send makes the attempt, and tells the limiter and the observers how it went.
func (c *call) send(a attempt) (*http.Response, *Error) {
	c.attempts++
	if sending, ok := a.req.Context().Value(sendingKey{}).(func()); ok {
		sending()
	}
	start := time.Now()
	exchange := c.exchange(a.req)
	report := Attempt{Cloud: c.Cloud, Op: c.op.name, Number: c.attempts, Duration: time.Since(start), Waited: a.waited}
	if exchange.resp != nil {
		report.Status = exchange.resp.StatusCode
	}

	failure := c.judge(a.req, exchange)
	report.Failed = failure != nil
	report.Throttled = report.Failed && failure.Verdict == Throttled
	if report.Throttled {
		failure.RetryAfter = c.Limiter.refused(a.ticket, failure.RetryAfter)
	} else if exchange.resp != nil {
		c.Limiter.accepted(a.ticket)
	}
	if failure == nil || failure.Verdict == Final && exchange.resp != nil {
		c.Limiter.budget.refill()
	}
	if report.Failed && failure.Verdict == Rejected {
		c.rejections++
		failure.Retryable = c.rejections == 1
		if c.Reauth != nil {
			c.Reauth(a.req)
		}
	}

	c.Logger.LogAttrs(a.req.Context(), slog.LevelDebug, "cloud request",
		slog.String("cloud", report.Cloud), slog.String("op", report.Op), slog.Int("attempt", report.Number),
		slog.Int("status", report.Status), slog.Bool("failed", report.Failed),
		slog.Duration("duration", report.Duration), slog.Duration("waited", report.Waited))
	if c.Observe != nil {
		c.Observe(report)
	}
	if failure != nil {
		return nil, failure
	}
	exchange.resp.Body = io.NopCloser(bytes.NewReader(exchange.body))
	return exchange.resp, nil
}
