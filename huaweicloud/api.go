package huaweicloud

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strconv"

	"github.com/huaweicloud/huaweicloud-sdk-go-v3/core/auth/signer"
	"github.com/huaweicloud/huaweicloud-sdk-go-v3/core/request"

	"github.com/nodegroupkit/nodegroupkit/internal/lenient"
	"github.com/nodegroupkit/nodegroupkit/internal/pergroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// api sends the requests of both drivers. Of the SDK it uses only the signer. The
// SDK's clients take no context, sign before a retry's wait, fail a whole list over
// one unused field, and can reach for IAM, a metadata address and the home folder.
type api struct {
	config  Config
	http    *transport.Client
	flavors nodegroup.Catalog[flavor]
}

func newAPI(config Config, base transport.Config, limits transport.Limits) (*api, error) {
	base.Cloud, base.Limits, base.Decode, base.Sign = cloudName, limits, decodeError, config.sign
	client, err := transport.New(base)
	return &api{config: config, http: client}, err
}

func (c Config) sign(req *http.Request, body []byte) error {
	ctx := req.Context()
	accessKey, err := c.AccessKey.Reveal(ctx)
	if err != nil {
		return err
	}
	secretKey, err := c.SecretKey.Reveal(ctx)
	if err != nil {
		return err
	}
	req.Header.Set("X-Project-Id", c.ProjectID)
	if !c.SecurityToken.IsZero() {
		token, err := c.SecurityToken.Reveal(ctx)
		if err != nil {
			return err
		}
		req.Header.Set("X-Security-Token", token)
	}

	described := request.NewHttpRequestBuilder().WithMethod(req.Method).WithPath(req.URL.Path).WithBody("", string(body))
	for name := range req.Header {
		described.AddHeaderParam(name, req.Header.Get(name))
	}
	for name, values := range req.URL.Query() {
		// The signer skips a parameter of any other type.
		described.AddQueryParam(name, reflect.ValueOf(values))
	}
	headers, err := signer.Sign(described.Build(), accessKey, secretKey)
	for name, value := range headers {
		req.Header.Set(name, value)
	}
	return err
}

func (a *api) send(ctx context.Context, method, address string, body []byte) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, nodegroup.Errorf(nodegroup.ErrInvalid, "%v", err)
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := a.http.Do(req)
	if err != nil {
		return nil, err
	}
	pergroup.Answered(ctx)
	defer resp.Body.Close() //nolint:errcheck // It is in memory.
	return io.ReadAll(resp.Body)
}

// reply is a body that can tell whether it is the one that was asked for.
type reply interface{ complete() bool }

var errHollow = errors.New("the reply lacks the data that was asked for")

// decode leaves out any field of the wrong type, and lets complete judge the rest.
func decode[R reply](body []byte) (decoded R, err error) {
	if lenient.Unmarshal(body, &decoded) != nil || !decoded.complete() {
		err = errHollow
	}
	return decoded, err
}

func get[R reply](ctx context.Context, a *api, op, address string, query url.Values) (none R, _ error) {
	if len(query) > 0 {
		address += "?" + query.Encode()
	}
	body, err := a.send(transport.WithOp(ctx, op, transport.Read), http.MethodGet, address, nil)
	if err != nil {
		return none, err
	}
	return decode[R](body)
}

// write sends payload, if it is not nil, as JSON.
func (a *api) write(ctx context.Context, op string, replay transport.Replay, method, address string, payload any) (err error) {
	var body []byte
	if payload != nil {
		if body, err = json.Marshal(payload); err != nil {
			return err
		}
	}
	answer, err := a.send(transport.WithOp(ctx, op, replay), method, address, body)
	switch {
	case errors.Is(err, errUnchanged):
		return nil
	case err == nil && len(answer) > 0 && !json.Valid(answer):
		// A proxy's web page is not the cloud's acceptance.
		return errHollow
	}
	return err
}

// number is a count or size, which Huawei sends with or without quotes. One that
// cannot be read is -1, so that it never passes for 0.
type number int64

func (n *number) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	value, err := strconv.ParseInt(string(bytes.Trim(data, `"`)), 10, 32)
	if *n = number(value); err != nil {
		*n = -1
	}
	return nil //nolint:nilerr // One odd field must not fail a list.
}

// or returns n, or fallback if n is missing or unreadable.
func (n number) or(fallback int64) int64 {
	if n <= 0 {
		return fallback
	}
	return int64(n)
}

// fits refuses a size below the cloud's own count of a group's machines. That count
// comes with the group, so it shows machines that their list leaves out.
func (n number) fits(size int) error {
	if int(n) > size {
		return nodegroup.Errorf(nodegroup.ErrBusy, "the cloud counts %d machines, more than it lists", n)
	}
	return nil
}

// list is an array of a reply. It is nil only if it was missing or was no array:
// Huawei sends null for an empty one.
type list[T any] []T

func (l *list[T]) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		*l = list[T]{}
		return nil
	}
	return lenient.Unmarshal(data, (*[]T)(l))
}
