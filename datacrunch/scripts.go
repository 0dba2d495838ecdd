package datacrunch

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/nodegroupkit/nodegroupkit/internal/paging"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

const scriptPageSize = 100

// storedScript is a startup script in the account.
type storedScript struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Text    string `json:"script"`
	Created string `json:"created_at"`
}

func (a *api) listScripts(ctx context.Context) ([]storedScript, error) {
	fetch := func(ctx context.Context, page, size int) ([]storedScript, int, error) {
		scripts, header, err := list[storedScript](ctx, a, "list scripts", fmt.Sprintf("/scripts?page=%d&pageSize=%d", page+1, size))
		// Without the header this page passes for all, which at worst costs a second script.
		total, _ := strconv.Atoi(header.Get("X-Total-Count"))
		return scripts, total, err
	}
	// A script that a list misses is at worst stored twice, or deleted later.
	return paging.Numbered[storedScript]{PageSize: scriptPageSize, ID: func(s storedScript) string { return s.ID }, Fetch: fetch}.Read(ctx)
}

// provideScript returns the ID of the group's script as it reads now, and stores it
// if the account lacks it. It is "" for a group with no script.
func (h *handle) provideScript(ctx context.Context) (string, error) {
	text, err := h.group.startupScript(ctx)
	if err != nil {
		return "", nodegroup.Errorf(nodegroup.ErrInvalid, "script: %v", err)
	} else if text == "" {
		return "", nil
	}
	api := h.driver.api
	// A secret too short to be real would be found in any script.
	if secret, _ := api.session.clientSecret.Reveal(ctx); len(secret) >= 16 && strings.Contains(text, secret) {
		return "", nodegroup.Errorf(nodegroup.ErrInvalid, "script: it holds the API's client secret, which every node and every user of the project could read")
	}
	stored, err := api.listScripts(ctx)
	if err != nil {
		return "", err
	}
	name := h.group.scriptName(text)
	for _, s := range stored {
		// One that was edited in the console is not what the configuration says.
		if s.Name == name && s.ID != "" && (s.Text == "" || strings.TrimSpace(s.Text) == strings.TrimSpace(text)) {
			return s.ID, nil
		}
	}
	id, err := api.create(ctx, request{op: "create script", path: "/scripts", body: map[string]string{"name": name, "script": text}})
	if sent, ok := errors.AsType[*transport.Error](err); ok {
		// No machine is in doubt, and the next try finds the script if it was made.
		sent.MaybeApplied = false
	}
	return id, err
}
