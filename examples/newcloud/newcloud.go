// Package newcloud is a whole driver for a made-up cloud, written with the exported
// API alone. Copy it to add a cloud; docs/new-cloud.md explains the steps.
//
// The made-up API:
//
//	GET  /clusters/{cluster}/pools  {"pools": [pool]}
//	GET  /pools/{id}                {"pool": pool}
//	POST /pools/{id}/size           {"size": 3}
//	POST /pools/{id}/remove         {"servers": [id]}, which also lowers the size
package newcloud

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// lag is how long this cloud's lists may trail a write.
const lag = 5 * time.Second

// New returns a client for the pools of one cluster.
func New(endpoint, cluster string, token nodegroup.Secret, opts ...nodegroup.Option) (*nodegroup.Client, error) {
	return nodegroup.New(func(config transport.Config) (nodegroup.Driver, error) {
		config.Cloud, config.Limits, config.Decode = "newcloud", transport.Limits{Rate: 10}, decodeError
		config.Sign = func(req *http.Request, _ []byte) error {
			value, err := token.Reveal(req.Context())
			req.Header.Set("Authorization", "Bearer "+value)
			return err
		}
		client, err := transport.New(config)
		return &driver{client, endpoint, cluster}, err
	}, opts...)
}

func decodeError(reply transport.Reply) (transport.Verdict, error) {
	var body struct{ Code, Message string }
	_ = json.Unmarshal(reply.Body, &body) // A gateway's errors are not JSON.
	err := &nodegroup.Error{Kind: nodegroup.KindOfStatus(reply.Status), Code: body.Code, Message: body.Message}
	if body.Code == "sold_out" {
		// It comes as a 503, but nothing was applied and a retry will not help.
		err.Kind = nodegroup.ErrNoCapacity
		return transport.Final, err
	}
	return transport.ByStatus, err
}

type driver struct {
	http              *transport.Client
	endpoint, cluster string
}

func (*driver) Traits() nodegroup.Traits {
	return nodegroup.Traits{Cloud: "newcloud", Lag: lag, BatchSize: 50}
}

// body is what any request or reply holds.
type body struct {
	Pools   []pool   `json:"pools,omitempty"`
	Pool    *pool    `json:"pool,omitempty"`
	Size    *int     `json:"size,omitempty"`
	Servers []string `json:"servers,omitempty"`
}

func (d *driver) call(ctx context.Context, method, path string, request *body) (reply body, err error) {
	var payload []byte
	if request != nil {
		if payload, err = json.Marshal(request); err != nil {
			return body{}, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, d.endpoint+path, bytes.NewReader(payload))
	if err != nil {
		return body{}, err
	}
	response, err := d.http.Do(req)
	if err != nil {
		return body{}, err
	}
	defer response.Body.Close() //nolint:errcheck // It is in memory.
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil {
		return body{}, err
	}
	return reply, nil
}

var errEmpty = errors.New("the reply is empty")

func (d *driver) List(ctx context.Context, _ nodegroup.Hints) ([]nodegroup.Reading, error) {
	reply, err := d.call(transport.WithOp(ctx, "list pools", transport.Read), http.MethodGet, "/clusters/"+url.PathEscape(d.cluster)+"/pools", nil)
	if err != nil {
		return nil, err
	}
	if reply.Pools == nil {
		return nil, errEmpty
	}
	readings := make([]nodegroup.Reading, len(reply.Pools))
	for i, p := range reply.Pools {
		readings[i] = d.reading(p)
	}
	return readings, nil
}
