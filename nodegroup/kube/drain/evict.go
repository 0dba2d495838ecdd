package drain

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodegroupkit/nodegroupkit/internal/kube/core"
	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// evictEvery is how often a pod that is held is tried again.
const evictEvery = 5 * time.Second

// eviction sees off the pods that a cordoned Node has at its first round.
type eviction struct {
	*Drainer
	machine nodegroup.Node
	node    *corev1.Node

	// attempts has an entry for each of those pods. It is nil until they have been listed.
	attempts map[types.UID]attempt
	reported []Pod
}

// attempt is the last try to evict a pod, or zero.
type attempt struct {
	at   time.Time
	held string
}

// round evicts the pods that are due. It fails with ErrBusy while any remain.
func (e *eviction) round(ctx context.Context) error {
	pods, err := e.remaining(ctx)
	if err != nil {
		return err
	}
	for i := range pods {
		pod := &pods[i]
		if pod.Terminating {
			continue
		}
		if time.Since(e.attempts[pod.UID].at) >= evictEvery {
			held, err := e.evict(ctx, *pod)
			if err != nil {
				return err
			}
			e.attempts[pod.UID] = attempt{time.Now(), held}
		}
		pod.Held = e.attempts[pod.UID].held
	}
	if e.options.Progress != nil && !slices.Equal(pods, e.reported) {
		e.reported = pods
		e.options.Progress(e.machine, slices.Clone(pods))
	}
	if len(pods) > 0 {
		return &nodegroup.Error{Kind: nodegroup.ErrBusy, Message: "the Node " + e.node.Name + " still has the pods " + describe(pods), Err: ErrPodsRemain}
	}
	return nil
}

func (e *eviction) remaining(ctx context.Context) ([]Pod, error) {
	node, err := e.reread(ctx, e.node)
	switch {
	case err != nil:
		return nil, err
	case node == nil:
		// Its pods may run on, as on a Node that is not ready.
		node = &corev1.Node{ObjectMeta: e.node.ObjectMeta}
	case !node.Spec.Unschedulable:
		return nil, uncordoned(node)
	}
	pods, err := e.podsOn(ctx, node)
	if err != nil {
		return nil, err
	}
	if e.attempts == nil {
		e.attempts = map[types.UID]attempt{}
		for _, pod := range pods {
			e.attempts[pod.UID] = attempt{}
		}
	}
	pods = slices.DeleteFunc(pods, func(p Pod) bool {
		_, known := e.attempts[p.UID]
		return !known
	})
	return pods, e.refusal(node, pods)
}

func uncordoned(node *corev1.Node) error {
	return nodegroup.Errorf(nodegroup.ErrWouldRemoveNodes, "someone has uncordoned the Node %s during its drain", node.Name)
}

// evict asks once. If that is worth another try, held says why it failed.
func (d *Drainer) evict(ctx context.Context, pod Pod) (held string, _ error) {
	body, err := json.Marshal(policyv1.Eviction{
		TypeMeta:   metav1.TypeMeta{APIVersion: policyv1.SchemeGroupVersion.String(), Kind: "Eviction"},
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		// A StatefulSet's next pod has the same name, on another Node.
		DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}},
	})
	if err != nil {
		return "", err
	}
	// client-go would wait out a 429 by itself, and hold up the other pods.
	err = d.api.Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
		MaxRetries(0).SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body).Do(ctx).Error()
	if err == nil || core.IsGone(err) {
		return "", nil
	}
	if budget, found := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); found {
		return budget.Message, nil
	}
	// A namespace that is being deleted forbids evictions, and ends its pods itself.
	denied := apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
	if denied || ctx.Err() != nil {
		return "", d.api.Failure("the pod "+pod.String(), err)
	}
	return err.Error(), nil
}
