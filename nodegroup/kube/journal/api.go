package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/nodegroupkit/nodegroupkit/internal/kube/core"
)

const (
	namespace    = "kube-system"
	name         = "nodegroupkit-journal"
	theConfigMap = "the ConfigMap " + namespace + "/" + name

	fieldManager = "nodegroupkit"
)

// errCreatedByAnother is retried like any other change to the ConfigMap.
var errCreatedByAnother = apierrors.NewConflict(corev1.Resource("configmaps"), name, errors.New("another writer created it"))

// configMap is the journal at one moment. The zero value is one that does not exist.
type configMap struct {
	resourceVersion string
	data            entries
}

func (c *configMap) exists() bool { return c.resourceVersion != "" }

// api is the few requests that the journal makes.
type api struct{ *core.Client }

func onConfigMap(ctx context.Context, request *rest.Request) (*configMap, error) {
	var reply corev1.ConfigMap
	if err := request.Namespace(namespace).Resource("configmaps").Name(name).Do(ctx).Into(&reply); err != nil {
		return nil, err
	}
	if reply.ResourceVersion == "" {
		return nil, errors.New("the reply is not a ConfigMap")
	}
	return &configMap{reply.ResourceVersion, reply.Data}, nil
}

func (a *api) get(ctx context.Context) (*configMap, error) {
	current, err := onConfigMap(ctx, a.Get())
	if core.IsGone(err) {
		return &configMap{}, nil
	}
	return current, err
}

// applyEmpty creates the ConfigMap, and leaves one that exists as it is. Unlike a
// POST it has the name in its path, so a Role can allow it for that name alone.
func (a *api) applyEmpty() *rest.Request {
	return a.Patch(types.ApplyPatchType).Param("fieldManager", fieldManager).
		Body(fmt.Appendf(nil, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":%q}}`, name))
}

func (a *api) create(ctx context.Context) (*configMap, error) {
	return onConfigMap(ctx, a.applyEmpty())
}

func (a *api) mayWrite(ctx context.Context) error {
	return a.applyEmpty().Param("dryRun", metav1.DryRunAll).Namespace(namespace).Resource("configmaps").Name(name).Do(ctx).Error()
}

// patch sends what differs, on condition that the ConfigMap is as it was read.
func (a *api) patch(ctx context.Context, read *configMap, next entries) (*configMap, error) {
	var patch struct {
		Metadata struct {
			ResourceVersion string `json:"resourceVersion"`
		} `json:"metadata"`
		// A nil value deletes its key.
		Data map[string]*string `json:"data"`
	}
	patch.Metadata.ResourceVersion, patch.Data = read.resourceVersion, map[string]*string{}
	for key := range read.data {
		if _, kept := next[key]; !kept {
			patch.Data[key] = nil
		}
	}
	for key, value := range next {
		if read.data[key] != value {
			patch.Data[key] = &value
		}
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	return onConfigMap(ctx, a.Patch(types.MergePatchType).Param("fieldManager", fieldManager).Body(body))
}

// hasNode reports whether any Node's provider ID matches.
func (a *api) hasNode(ctx context.Context, matches func(providerID string) bool) (bool, error) {
	for page, err := range a.NodePages(ctx) {
		if err != nil {
			return false, err
		}
		for i := range page {
			if matches(page[i].Spec.ProviderID) {
				return true, nil
			}
		}
	}
	return false, nil
}
