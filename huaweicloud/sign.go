package huaweicloud

import (
	"net/http"
	"reflect"

	"github.com/huaweicloud/huaweicloud-sdk-go-v3/core/auth/signer"
	"github.com/huaweicloud/huaweicloud-sdk-go-v3/core/request"
)

// sign adds the credentials to one attempt at a service of the region.
func (c Config) sign(req *http.Request, body []byte) error {
	req.Header.Set("X-Project-Id", c.ProjectID)
	return c.signWithKey(req, body)
}

// signGlobal is sign for a service of the whole account.
func (c Config) signGlobal(req *http.Request, body []byte) error {
	if c.DomainID != "" {
		req.Header.Set("X-Domain-Id", c.DomainID)
	}
	return c.signWithKey(req, body)
}

func (c Config) signWithKey(req *http.Request, body []byte) error {
	ctx := req.Context()
	accessKey, err := c.AccessKey.Reveal(ctx)
	if err != nil {
		return err
	}
	secretKey, err := c.SecretKey.Reveal(ctx)
	if err != nil {
		return err
	}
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
