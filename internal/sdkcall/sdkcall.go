// Package sdkcall runs the generated calls of a vendor's SDK over our transport.
//
// The SDK builds the request, and its generated type holds the reply. But the SDK is shown
// only the reply's headers, and this package fills in the body. Left to itself, generated
// code fails a whole list over one odd field, reads a missing size as 0, panics on null,
// and takes an empty reply for a result.
package sdkcall

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/internal/paging"
	"github.com/nodegroupkit/nodegroupkit/internal/pergroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

var (
	errUnasked    = errors.New("not sent: the SDK made this request by itself")
	errIncomplete = errors.New("the reply lacks the data that was asked for")
)

// Transport is the [http.RoundTripper] to give an SDK. It sends only the requests of [Do].
// Others, such as Scaleway's for /metadata, would ignore the caller's context.
type Transport struct {
	Client *transport.Client
	Format Format
}

// exchange is how [Transport] tells [Do] what became of its request.
type exchange struct {
	// format is nil if the SDK made no request.
	format *Format
	body   bytes.Buffer
	err    error
}

type exchangeKey struct{}

// RoundTrip keeps the reply's body for [Do], and gives the SDK an empty object in its place.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	x, asked := req.Context().Value(exchangeKey{}).(*exchange)
	if !asked {
		return nil, errUnasked
	}
	// No escaping keeps such an ID from making the path that of something else.
	if segments := strings.Split(req.URL.Path, "/"); slices.Contains(segments, ".") || slices.Contains(segments, "..") {
		return nil, errors.New("an ID cannot be part of a URL")
	}
	resp, err := t.Client.Do(req)
	if x.format, x.err = &t.Format, err; err != nil {
		return nil, err
	}
	defer resp.Body.Close() //nolint:errcheck // It is in memory.
	_, x.err = io.Copy(&x.body, resp.Body)
	header := http.Header{}
	maps.Copy(header, resp.Header)
	header.Set("Content-Type", "application/json")
	return &http.Response{StatusCode: http.StatusOK, Header: header, ContentLength: -1, Body: io.NopCloser(strings.NewReader("{}"))}, x.err
}

// Do runs one generated call, which must send its request with the context that it is given.
// An odd field costs only itself, as [Format] describes, so complete must say whether the
// result has what was asked for. The result is zero beside an error.
func Do[T any](ctx context.Context, op string, replay transport.Replay, call func(context.Context) (*T, error), complete func(*T) bool) (none T, _ error) {
	var x exchange
	result, err := call(context.WithValue(transport.WithOp(ctx, op, replay), exchangeKey{}, &x))
	switch {
	case x.format == nil:
		return none, &nodegroup.Error{Kind: nodegroup.ErrInvalid, Err: err}
	case x.err != nil:
		// The SDK's own error would add the URL.
		return none, withDoubt(x.err, replay)
	case err != nil:
		// The SDK could not read a header.
		result = new(T)
	}
	pergroup.Answered(ctx)
	if err = x.format.decode(x.body.Bytes(), result, paging.Work(ctx)); err == nil && !complete(result) {
		err = errIncomplete
	}
	switch {
	case err == nil:
		return *result, nil
	case replay == transport.Read:
		return none, nodegroup.Errorf(nodegroup.ErrUnavailable, "%s: %v", op, err)
	}
	return none, nodegroup.Errorf(nodegroup.ErrOutcomeUnknown, "%s: %v", op, err)
}

// withDoubt marks a write that may have been applied, though the driver took the reply's
// words for a refusal. A gateway cannot know what the API did. And a shortage is no reason
// to refuse a removal: in a server error it is about some later step.
func withDoubt(err error, replay transport.Replay) error {
	if sent, ok := errors.AsType[*transport.Error](err); ok && replay != transport.Read && sent.Status >= http.StatusInternalServerError {
		gateway := sent.Status == http.StatusBadGateway || sent.Status == http.StatusGatewayTimeout
		shortage := errors.Is(err, nodegroup.ErrQuota) || errors.Is(err, nodegroup.ErrNoCapacity)
		sent.MaybeApplied = sent.MaybeApplied || gateway || shortage && replay == transport.Once
	}
	return err
}

// Value returns what an optional field of a generated type points to, or else zero.
func Value[T any](optional *T) (value T) {
	if optional != nil {
		return *optional
	}
	return value
}
