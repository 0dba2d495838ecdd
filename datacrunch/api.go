package datacrunch

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/google/uuid"

	"github.com/nodegroupkit/nodegroupkit/internal/lenient"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

type api struct {
	endpoint
	// These differ only in what they make of an error reply.
	orders, deletes, scripts endpoint
	session                  *session
}

type endpoint struct {
	client *transport.Client
	url    string
}

func newAPI(config Config, base transport.Config) (_ *api, err error) {
	base.Cloud = cloudName
	if base.Limiter == nil {
		// Logging in shares it, and so keeps to a pause too.
		if base.Limiter, err = transport.NewLimiter(limits); err != nil {
			return nil, err
		}
	}
	session, err := newSession(config, base)
	if err != nil {
		return nil, err
	}
	base.Sign, base.Reauth = session.sign, session.forget
	with := func(decode func(transport.Reply) (transport.Verdict, error)) endpoint {
		base.Decode = decode
		// It fails only on settings, with which the session's client has been made already.
		client, _ := transport.New(base)
		return endpoint{client, config.APIURL}
	}
	return &api{with(decodeError), with(decodeOrderError), with(decodeDeleteError), with(decodeScriptError), session}, nil
}

type request struct {
	op           string
	replay       transport.Replay
	method, path string
	// body, if not nil, is sent as JSON.
	body any
}

type reply struct {
	status int
	header http.Header
	body   []byte
}

func (e endpoint) do(ctx context.Context, r request) (reply, error) {
	var body bytes.Buffer
	req, err := http.NewRequestWithContext(transport.WithOp(ctx, r.op, r.replay), r.method, e.url+r.path, nil)
	if err == nil && r.body != nil {
		err = json.NewEncoder(&body).Encode(r.body)
		req.Body = io.NopCloser(&body)
		req.Header.Set("Content-Type", "application/json")
	}
	if err != nil {
		return reply{}, &nodegroup.Error{Kind: nodegroup.ErrInvalid, Err: err}
	}
	resp, err := e.client.Do(req)
	if err != nil {
		return reply{}, err
	}
	defer resp.Body.Close() //nolint:errcheck // It is in memory.
	content, err := io.ReadAll(resp.Body)
	return reply{resp.StatusCode, resp.Header, content}, err
}

// list reads a bare array. The result is never nil.
func list[T any](ctx context.Context, a *api, op, path string) ([]T, http.Header, error) {
	reply, err := a.do(ctx, request{op: op, replay: transport.Read, method: http.MethodGet, path: path})
	if err != nil {
		return nil, nil, err
	}
	var items []T
	if lenient.Unmarshal(reply.body, &items) != nil || items == nil {
		return nil, nil, nodegroup.Errorf(nodegroup.ErrUnavailable, "%s: the reply is not a list", op)
	}
	return items, reply.header, nil
}

// create returns the new object's ID.
func (e endpoint) create(ctx context.Context, r request) (string, error) {
	r.method, r.replay = http.MethodPost, transport.Once
	reply, err := e.do(ctx, r)
	if err != nil {
		return "", err
	}
	if id := parseID(reply.body); id != "" {
		return id, nil
	}
	return "", &transport.Error{Op: r.op, Status: reply.status, Verdict: transport.Ambiguous, MaybeApplied: true, Retryable: true, Err: errors.New("the reply holds no ID")}
}

// parseID takes a UUID that is bare, quoted, or the "id" of an object.
func parseID(body []byte) string {
	var object struct{ ID string }
	if json.Unmarshal(body, &object) != nil {
		object.ID = strings.Trim(string(body), "\" \r\n")
	}
	id, err := uuid.Parse(object.ID)
	if err != nil {
		return ""
	}
	return id.String()
}

// inDoubt reports whether a failed write may have been applied.
func inDoubt(err error) bool {
	sent, ok := errors.AsType[*transport.Error](err)
	return ok && sent.MaybeApplied
}
