// Package sdkcall runs the generated calls of a vendor's SDK over our transport.
//
// The SDK builds the request and decodes the reply. This package makes up for the
// ways in which generated code breaks our rules: it sends requests of its own, fails
// a whole list over one odd field, and cannot tell a missing number from 0.
package sdkcall

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// maxReread is the largest reply that is read again after the SDK, which is slow. That is
// thousands of machines. A larger one has only what the SDK made of it, and says no zeros.
const maxReread = 4 << 20

var errUnasked = errors.New("not sent: the SDK made this request by itself")

// HTTPClient returns the client to give an SDK. It sends only the requests of [Do].
// Others, such as Scaleway's for /metadata, would ignore the caller's context.
func HTTPClient(client *transport.Client) *http.Client {
	return &http.Client{Transport: recorder{client}}
}

type (
	recorder struct{ client *transport.Client }
	replyKey struct{}
)

func (r recorder) RoundTrip(req *http.Request) (*http.Response, error) {
	reply, asked := req.Context().Value(replyKey{}).(*Reply)
	if !asked {
		return nil, errUnasked
	}
	resp, err := r.client.Do(req)
	if reply.asked, reply.err = true, err; err != nil {
		return nil, err
	}
	reply.Header = resp.Header
	body, err := io.ReadAll(resp.Body)
	if resp.Body = io.NopCloser(bytes.NewReader(body)); len(body) <= maxReread {
		reply.body = body
	}
	return resp, err
}

// Do runs one generated call, which must use the context that it is given. If the
// cloud answered with success, there is a result: what could not be decoded is zero in
// it, so the caller must check that it has what was asked for.
func Do[T any](ctx context.Context, op string, replay transport.Replay, call func(context.Context) (*T, error)) (T, *Reply, error) {
	var result T
	reply := &Reply{}
	decoded, err := call(context.WithValue(transport.WithOp(ctx, op, replay), replyKey{}, reply))
	switch {
	case reply.err != nil:
		// The SDK's own error would add the URL.
		return result, reply, reply.err
	case err == nil:
		return *decoded, reply, nil
	case !reply.asked:
		return result, reply, &nodegroup.Error{Kind: nodegroup.ErrInvalid, Err: err}
	}
	return salvage[T](reply.body), reply, nil
}

// Reply is what the cloud sent. It is not safe for concurrent use.
type Reply struct {
	Header http.Header

	asked bool
	body  []byte
	err   error
	// zeros is filled when it is first needed.
	zeros map[field]bool
}

type field struct{ objectID, name string }

// SaysZero reports whether the object with that "id" has the number 0 under that name.
// In a generated type, a number that was missing or could not be read is 0 too.
func (r *Reply) SaysZero(objectID, name string) bool {
	if r.zeros == nil {
		r.zeros = map[field]bool{}
		var document any
		_ = json.Unmarshal(r.body, &document) // What is not JSON says nothing.
		r.findZeros(document)
	}
	return r.zeros[field{objectID, name}]
}

func (r *Reply) findZeros(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			r.findZeros(item)
		}
	case map[string]any:
		id, _ := value["id"].(string)
		for name, member := range value {
			if member == 0.0 {
				r.zeros[field{id, name}] = true
			}
			r.findZeros(member)
		}
	}
}

// Value returns what an optional field of a generated type points to, or else zero.
func Value[T any](optional *T) (value T) {
	if optional != nil {
		return *optional
	}
	return value
}
