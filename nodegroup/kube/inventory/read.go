package inventory

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/nodegroupkit/nodegroupkit/internal/kube/core"
)

const (
	// The table that kubectl shows has a line for a pod, where the pod itself has kilobytes.
	asTable     = "application/json;as=Table;v=v1;g=meta.k8s.io"
	podsPerPage = "5000"
	unfinished  = "status.phase!=Succeeded,status.phase!=Failed"
)

// Reader reads one cluster. It is safe for concurrent use.
type Reader struct{ api *core.Client }

// NewReader sends nothing.
func NewReader(config *rest.Config) (*Reader, error) {
	api, err := core.New(config)
	if err != nil {
		return nil, err
	}
	return &Reader{api}, nil
}

// Check asks for one Node, which tells a cluster that is silent from one that is only large.
// It returns when ctx ends, even if a kubeconfig's login plugin has not.
func (r *Reader) Check(ctx context.Context) error {
	answer := make(chan error, 1)
	go func() { answer <- r.api.Get().Resource("nodes").Param("limit", "1").Do(ctx).Error() }()
	var err error
	select {
	case err = <-answer:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return r.api.Failure("the Nodes", err)
	}
	return nil
}

// Nodes returns all the Nodes, without their images and managed fields.
func (r *Reader) Nodes(ctx context.Context) ([]corev1.Node, error) { return r.api.Nodes(ctx) }

// PodCounts returns how many pods that have not finished each Node has, by its name.
func (r *Reader) PodCounts(ctx context.Context) (map[string]int, error) {
	counts := map[string]int{}
	for next := ""; ; {
		var page metav1.Table
		body, err := r.api.Get().Resource("pods").SetHeader("Accept", asTable).Param("includeObject", string(metav1.IncludeNone)).
			Param("fieldSelector", unfinished).Param("limit", podsPerPage).Param("continue", next).Do(ctx).Raw()
		if err == nil {
			err = json.Unmarshal(body, &page)
		}
		if err == nil {
			err = countPods(page, counts)
		}
		if err != nil {
			return nil, r.api.Failure("the pods", err)
		}
		if next = page.Continue; next == "" {
			return counts, nil
		}
	}
}

func countPods(page metav1.Table, counts map[string]int) error {
	column := slices.IndexFunc(page.ColumnDefinitions, func(c metav1.TableColumnDefinition) bool { return c.Name == "Node" })
	if column < 0 || slices.ContainsFunc(page.Rows, func(row metav1.TableRow) bool { return len(row.Cells) <= column }) {
		return errors.New("the reply is not a table of pods")
	}
	for _, row := range page.Rows {
		if node, ok := row.Cells[column].(string); ok && node != "<none>" {
			counts[node]++
		}
	}
	return nil
}
