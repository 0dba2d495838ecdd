package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
)

// httpCI is a CI system with two routes under this base URL. Put your own here.
//
//	GET  /status               {"queued": 3, "busy": ["runner-1"]}
//	POST /runners/NAME/retire  200, or 409 if it has a job
type httpCI string

func (base httpCI) call(ctx context.Context, method, path string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, string(base)+path, nil)
	if err != nil {
		return nil, err
	}
	return http.DefaultClient.Do(req)
}

func (base httpCI) status(ctx context.Context) (int, map[string]bool, error) {
	reply, err := base.call(ctx, http.MethodGet, "/status")
	if err != nil {
		return 0, nil, err
	}
	defer reply.Body.Close() //nolint:errcheck // It was only read.
	var status struct {
		Queued *int
		Busy   []string
	}
	if err := json.NewDecoder(reply.Body).Decode(&status); err != nil || reply.StatusCode != http.StatusOK || status.Queued == nil {
		return 0, nil, errors.Join(fmt.Errorf("the CI system gave no status: %s", reply.Status), err)
	}
	busy := map[string]bool{}
	for _, runner := range status.Busy {
		busy[runner] = true
	}
	return *status.Queued, busy, nil
}

func (base httpCI) retire(ctx context.Context, runner string) (bool, error) {
	reply, err := base.call(ctx, http.MethodPost, "/runners/"+url.PathEscape(runner)+"/retire")
	if err != nil {
		return false, err
	}
	defer reply.Body.Close() //nolint:errcheck // It has no body.
	if reply.StatusCode != http.StatusOK && reply.StatusCode != http.StatusConflict {
		return false, fmt.Errorf("retiring %s: %s", runner, reply.Status)
	}
	return reply.StatusCode == http.StatusOK, nil
}
