package datacrunch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/nodegroupkit/nodegroupkit/internal/lenient"
	"github.com/nodegroupkit/nodegroupkit/internal/paging"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/transport"
)

const (
	scriptPageSize = 100
	// bootTime is how long after its order a running machine may still want its script.
	bootTime = 10 * time.Minute
	// scriptGrace is how long no clean-up deletes a new script, since another process may
	// be about to order a machine with it. A create takes a script that no machine uses
	// only in the first half of that time, and otherwise stores a new one. So a clean-up
	// and a create never want the same script, though they know nothing of each other.
	scriptGrace = lag
)

// storedScript is a startup script in the account.
type storedScript struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Text    string `json:"script"`
	Created string `json:"created_at"`
}

func (s *storedScript) age() time.Duration { return time.Since(lenient.Time(s.Created)) }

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
func (h *handle) provideScript(ctx context.Context, nodes []nodegroup.Node) (string, error) {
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
	used, _ := h.scriptsInUse(nodes)
	for _, s := range stored {
		// One that was edited in the console is not what the configuration says.
		intact := s.Name == name && s.ID != "" && (s.Text == "" || strings.TrimSpace(s.Text) == strings.TrimSpace(text))
		if intact && (used[s.ID] || s.age() < scriptGrace/2) {
			return s.ID, nil
		}
	}
	id, err := api.scripts.create(ctx, request{op: "create script", path: "/scripts", body: map[string]string{"name": name, "script": text}})
	if sent, ok := errors.AsType[*transport.Error](err); ok {
		// No machine is in doubt, and the next try finds the script if it was made.
		sent.MaybeApplied = false
	}
	return id, err
}

// scriptsInUse returns the scripts of the machines that may yet read theirs, and that of
// the newest, which the next will share. It is not sure if such a machine's is unknown.
func (h *handle) scriptsInUse(nodes []nodegroup.Node) (used map[string]bool, sure bool) {
	used = map[string]bool{}
	var newest time.Time
	var shared string
	for _, n := range nodes {
		var script string
		if i := h.instances[n.ID]; i != nil {
			script = i.Script
		}
		running := n.State == nodegroup.StateRunning
		if arriving(n) || running && time.Since(n.Created) < bootTime {
			used[script] = true
		}
		// Every process must pick the same of two that are equally new.
		if running && script != "" && cmp.Or(n.Created.Compare(newest), cmp.Compare(script, shared)) > 0 {
			newest, shared = n.Created, script
		}
	}
	sure = !used[""]
	used[shared] = true
	return used, sure
}

func (h *handle) tidyScripts(ctx context.Context, nodes []nodegroup.Node) error {
	used, sure := h.scriptsInUse(nodes)
	if !sure {
		return nil
	}
	stored, err := h.driver.api.listScripts(ctx)
	var ids []string
	for _, s := range stored {
		if h.group.ownsScript(s.Name) && !used[s.ID] && s.age() > scriptGrace {
			ids = append(ids, s.ID)
		}
	}
	if len(ids) > 0 {
		_, err = h.driver.api.do(ctx, request{
			op: "delete scripts", replay: transport.Idempotent, method: http.MethodDelete, path: "/scripts", body: map[string][]string{"scripts": ids},
		})
	}
	return err
}
