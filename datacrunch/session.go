package datacrunch

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

// session trades the credentials for an access token. It does without x/oauth2,
// which sends a form where the API documents only JSON, and quotes failed replies.
type session struct {
	endpoint
	clientID, clientSecret nodegroup.Secret

	loggingIn *semaphore.Weighted
	token     atomic.Pointer[token]
}

type token struct {
	header string
	renew  time.Time
}

func newSession(config Config, base transport.Config) (*session, error) {
	base.Decode = decodeLoginError
	client, err := transport.New(base)
	return &session{
		endpoint: endpoint{client, config.APIURL}, clientID: config.ClientID, clientSecret: config.ClientSecret, loggingIn: semaphore.NewWeighted(1),
	}, err
}

func (s *session) sign(req *http.Request, _ []byte) error {
	if err := s.loggingIn.Acquire(req.Context(), 1); err != nil {
		return err
	}
	defer s.loggingIn.Release(1)
	current := s.token.Load()
	if current == nil || !time.Now().Before(current.renew) {
		var err error
		if current, err = s.logIn(req.Context()); err != nil {
			return err
		}
		s.token.Store(current)
	}
	req.Header.Set("Authorization", current.header)
	return nil
}

// forget drops the token that was rejected, unless another caller has replaced it.
func (s *session) forget(rejected *http.Request) {
	if current := s.token.Load(); current != nil && current.header == rejected.Header.Get("Authorization") {
		s.token.CompareAndSwap(current, nil)
	}
}

func (s *session) logIn(ctx context.Context) (*token, error) {
	id, idErr := s.clientID.Reveal(ctx)
	secret, secretErr := s.clientSecret.Reveal(ctx)
	if err := errors.Join(idErr, secretErr); err != nil {
		return nil, err
	}
	began := time.Now()
	reply, err := s.do(transport.WithPriority(ctx), request{
		op: "log in", replay: transport.Read, method: http.MethodPost, path: "/oauth2/token",
		body: map[string]string{"grant_type": "client_credentials", "client_id": id, "client_secret": secret},
	})
	if sent, ok := errors.AsType[*transport.Error](err); ok && sent.Verdict == transport.Throttled {
		// The request that is being signed has a verdict of its own, which would hide this one.
		return nil, &nodegroup.Error{Kind: nodegroup.ErrThrottled, RetryAfter: sent.RetryAfter, Err: err}
	} else if err != nil {
		return nil, err
	}
	granted := struct {
		AccessToken string  `json:"access_token"`
		ExpiresIn   float64 `json:"expires_in"`
	}{ExpiresIn: time.Hour.Seconds()}
	if json.Unmarshal(reply.body, &granted) != nil || strings.TrimSpace(granted.AccessToken) == "" {
		return nil, nodegroup.Errorf(nodegroup.ErrUnavailable, "log in: the reply holds no access token")
	}
	life := time.Duration(min(granted.ExpiresIn, 86400) * float64(time.Second))
	return &token{header: "Bearer " + granted.AccessToken, renew: began.Add(life * 9 / 10)}, nil
}

// decodeLoginError does not quote the reply, which could repeat the secret.
func decodeLoginError(reply transport.Reply) (transport.Verdict, error) {
	switch reply.Status {
	case http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden:
		return transport.Final, nodegroup.Errorf(nodegroup.ErrDenied, "the client ID and secret were refused (HTTP %d)", reply.Status)
	case http.StatusNotFound:
		return transport.Final, nodegroup.Errorf(nodegroup.ErrUnavailable, "cannot log in (HTTP 404): does the API's URL end in /v1?")
	}
	return transport.ByStatus, nodegroup.Errorf(nodegroup.KindOfStatus(reply.Status), "cannot log in (HTTP %d)", reply.Status)
}
