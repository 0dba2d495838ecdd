// Package transport sends a cloud's HTTP requests under a rate limit, and
// retries those that are safe to retry. A [Client] is an [http.RoundTripper]
// and has a Do method, so an SDK can use it in place of its own HTTP client.
//
// # Retry rules
//
// An operation declares with [WithOp] whether it can be replayed. That and the
// way an attempt failed decide whether it is sent again:
//
//	Failure                                  Read  Idempotent  Once  Overwrite
//	never sent (dial, handshake)             yes   yes         yes   no
//	Throttled (429)                          yes   yes         yes   no
//	Rejected (401)                           once  once        once  no
//	Ambiguous (408, 5xx, timeout, cut off)   yes   yes         no    no
//	Final, untrusted certificate             no    no          no    no
//	redirect, oversized reply                no    no          no    no
//
// [Config.Decode] can overrule the status with the cloud's own error code.
// Every failed call returns an [*Error], which says whether a write may have
// been applied. This table is part of the compatibility promise; the default
// numbers and the pacing below are not.
//
// Retries wait for [Policy.Backoff], or for Retry-After if that is longer. A
// wait beyond [Policy.MaxWait] or the deadline is not begun: the call returns
// its last failure at once. Retries after network and server failures draw on
// a budget that answered requests refill, so a long outage stops them.
//
// # Rate limits
//
// Every attempt passes a [Limiter], and is signed after its wait. Writes, and
// reads marked with [WithPriority], go ahead of other reads. A Throttled reply
// pauses every caller of the limiter and lowers its rate, which then recovers.
//
// # Secrets
//
// Redirects are never followed. The package puts no URL, header or body in a
// log or an error, and blanks the request's credentials out of a failed reply
// before it is decoded.
package transport
