// Package journal is a [nodegroup.Journal] in the ConfigMap
// kube-system/nodegroupkit-journal, where every writer of a cluster's groups finds it.
//
// [New] takes a cluster that the program knows. [Select] finds one as kubectl does,
// and uses it for the clouds whose machines it has. See docs/journal.md.
package journal

import (
	"context"
	"fmt"
	"sync/atomic"
	"unicode/utf8"

	"k8s.io/client-go/rest"

	"github.com/nodegroupkit/nodegroupkit/internal/kube/core"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/internal/envelope"
)

// Journal keeps each entry under a key of the ConfigMap, which the first Save creates.
// It needs the verbs get, create and patch on that one name.
type Journal struct {
	api   *api
	loads batcher[load]
	saves batcher[save]
	// latest is the ConfigMap as some recent reply showed it. A Save tries it first,
	// and the API server refuses the patch if it is old.
	latest atomic.Pointer[configMap]
}

// New returns the journal of a cluster. It sends nothing.
func New(config *rest.Config) (*Journal, error) {
	client, err := core.New(config)
	if err != nil {
		return nil, err
	}
	j := &Journal{api: &api{client}}
	j.loads.run, j.saves.run = j.loadAll, j.saveAll
	return j, nil
}

// load is a call of Load.
type load struct {
	from *configMap
	err  error
}

// Load implements [nodegroup.Journal]. Concurrent calls share one request, which
// begins after the last of them.
func (j *Journal) Load(ctx context.Context, key string) ([]byte, string, error) {
	var call load
	if err := j.loads.do(ctx, &call); err != nil {
		return nil, "", j.api.Failure(theConfigMap, err)
	} else if call.err != nil {
		return nil, "", call.err
	}
	entry, err := j.entry(call.from.data, key)
	return entry.Data, entry.Version, err
}

func (j *Journal) loadAll(ctx context.Context, calls []*load) {
	current, err := j.get(ctx)
	for _, call := range calls {
		call.from, call.err = current, err
	}
}

func (j *Journal) get(ctx context.Context) (*configMap, error) {
	current, err := j.api.get(ctx)
	if err != nil {
		return nil, j.api.Failure(theConfigMap, err)
	}
	j.latest.Store(current)
	return current, nil
}

func (j *Journal) entry(data entries, key string) (envelope.Envelope, error) {
	stored, found := data[envelope.Name(key)]
	if !found {
		return envelope.Envelope{}, nil
	}
	entry, err := envelope.Decode([]byte(stored))
	if err != nil {
		return entry, envelope.Unreadable(key, err, j.ResetHint(key))
	}
	return entry, nil
}

// Save implements [nodegroup.Journal]. Concurrent calls share one request. It fails
// with [nodegroup.ErrUnavailable] if pending writes have filled the ConfigMap.
func (j *Journal) Save(ctx context.Context, key string, data []byte, version string) (string, error) {
	if !utf8.Valid(data) {
		return "", nodegroup.Errorf(nodegroup.ErrInvalid, "a ConfigMap holds only text, and the entry %q is not UTF-8", key)
	}
	// The call may go on after ctx has ended, so it must not share the caller's memory.
	call := save{entry: envelope.New(key, append([]byte(nil), data...)), replaces: version}
	if err := j.saves.do(ctx, &call); err != nil {
		return "", j.api.Failure(theConfigMap, err)
	} else if call.err != nil {
		return "", call.err
	}
	return call.entry.Version, nil
}

// Check finds out whether the journal may be read and written, and changes nothing.
// If not, it fails with [nodegroup.ErrDenied].
func (j *Journal) Check(ctx context.Context) error {
	if _, err := j.get(ctx); err != nil {
		return err
	}
	if err := j.api.mayWrite(ctx); err != nil {
		return j.api.Failure(theConfigMap, err)
	}
	return nil
}

// ResetHint tells a person how to delete the entry.
func (j *Journal) ResetHint(key string) string {
	return fmt.Sprintf(`run kubectl --namespace %s patch configmap %s --type merge --patch '{"data":{"%s":null}}'`, namespace, name, envelope.Name(key))
}
