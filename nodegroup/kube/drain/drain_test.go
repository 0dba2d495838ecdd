package drain_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/kube/drain"
)

// run runs a test on a cluster whose Node has one pod, web.
func run(t *testing.T, name string, test func(*testing.T, *cluster)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(t, newCluster(t, pod("web", "ReplicaSet"))) })
	})
}

// at has change happen during the first request after that time has passed.
func (c *cluster) at(wait time.Duration, change func()) {
	due := time.Now().Add(wait)
	c.after = func(*http.Request) error {
		if !time.Now().Before(due) {
			c.after = nil
			change()
		}
		return nil
	}
}

func TestWhichPodsGo(t *testing.T) {
	run(t, "all but those that belong to the Node or have finished", func(t *testing.T, c *cluster) {
		mirror, done := pod("mirror", ""), pod("done", "")
		mirror.Annotations, done.Status.Phase = map[string]string{corev1.MirrorPodAnnotationKey: "x"}, corev1.PodSucceeded
		c.pods = append(c.pods, pod("daemon", "DaemonSet"), mirror, done)
		require.NoError(t, c.drain(drain.Options{}))
		assert.Equal(t, []string{"cordon", "evict web"}, c.writes)
		assert.Len(t, c.pods, 3, "it waits until web has gone")
	})
	run(t, "one with no controller only by force", func(t *testing.T, c *cluster) {
		c.pods = append(c.pods, pod("bare", ""))
		err := c.drain(drain.Options{})
		require.ErrorIs(t, err, nodegroup.ErrWouldRemoveNodes)
		require.ErrorContains(t, err, "ns/bare")
		pods, dryErr := c.drainer(drain.Options{}).Pods(t.Context(), c.machine)
		assert.Equal(t, err, dryErr)
		assert.Equal(t, []drain.Pod{{Namespace: "ns", Name: "web", UID: "web"}, {Namespace: "ns", Name: "bare", UID: "bare", NoController: true}}, pods)
		assert.Empty(t, c.writes)

		require.NoError(t, c.drain(drain.Options{Force: true}))
		assert.Empty(t, c.pods)
	})
	run(t, "one that is bound just after the cordon", func(t *testing.T, c *cluster) {
		c.at(time.Second, func() { c.pods = append(c.pods, pod("late", "Job")) })
		require.NoError(t, c.drain(drain.Options{}))
		assert.Empty(t, c.pods)
	})
	run(t, "one that keeps coming back does not hold it up", func(t *testing.T, c *cluster) {
		c.after = func(r *http.Request) error {
			if r.Method == http.MethodPost {
				next := pod("web", "StatefulSet")
				next.UID = types.UID(fmt.Sprint("web-", len(c.writes)))
				c.pods = []corev1.Pod{next}
			}
			return nil
		}
		require.NoError(t, c.drain(drain.Options{}))
		assert.Equal(t, []string{"cordon", "evict web", "evict web-2"}, c.writes)
	})
	run(t, "none from a Node that has only the machine's name", func(t *testing.T, c *cluster) {
		for _, providerID := range []string{"", "other://1"} {
			c.node.Name, c.node.Spec.ProviderID = c.machine.Name, providerID
			require.NoError(t, c.drain(drain.Options{}))
		}
		assert.Empty(t, c.writes)
	})
}

func TestWaiting(t *testing.T) {
	run(t, "a budget holds only its own pod, until it allows", func(t *testing.T, c *cluster) {
		c.pods, c.refuse["web"] = append(c.pods, pod("free", "Job")), budgetRefusal()
		c.at(time.Minute, func() { clear(c.refuse) })
		var progress []string
		require.NoError(t, c.drain(drain.Options{Progress: func(_ nodegroup.Node, pods []drain.Pod) { progress = append(progress, fmt.Sprint(pods)) }}))
		const held = "ns/web (The disruption budget web needs 2 healthy pods and has 2 currently)"
		assert.Equal(t, []string{
			"[" + held + " ns/free]", "[" + held + " ns/free (terminating)]", "[" + held + "]", "[ns/web]", "[ns/web (terminating)]", "[]",
		}, progress)
	})
	run(t, "an unready Node has only the grace period", func(t *testing.T, c *cluster) {
		c.node.Status.Conditions[0].Status = corev1.ConditionUnknown
		began := time.Now()
		require.NoError(t, c.drain(drain.Options{}))
		assert.Equal(t, gracePeriod+time.Second, time.Since(began))
		assert.Len(t, c.pods, 1)
	})
	run(t, "a ready Node must confirm the end", func(t *testing.T, c *cluster) {
		c.pods[0].Finalizers = []string{"example.com/stuck"}
		require.ErrorContains(t, c.drain(drain.Options{}), "ns/web (terminating)")
	})
	run(t, "lost replies are outlasted", func(t *testing.T, c *cluster) {
		requests := 0
		c.after = func(r *http.Request) error {
			if requests++; r.Method != http.MethodGet || requests%5 == 1 {
				return errors.New("connection lost")
			}
			return nil
		}
		require.NoError(t, c.drain(drain.Options{}))
		assert.Equal(t, []string{"cordon", "evict web"}, c.writes)
	})
}

func TestGivingUp(t *testing.T) {
	run(t, "at the timeout", func(t *testing.T, c *cluster) {
		c.refuse["web"] = budgetRefusal()
		err := c.drain(drain.Options{Timeout: time.Minute})
		require.ErrorIs(t, err, nodegroup.ErrBusy)
		require.ErrorContains(t, err, "The disruption budget web")
		assert.Equal(t, []string{"cordon", "uncordon"}, c.writes)
	})
	run(t, "when cancelled during the cordon", func(t *testing.T, c *cluster) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		c.after = func(r *http.Request) error {
			if r.Method == http.MethodPatch && ctx.Err() == nil {
				cancel()
				return io.ErrUnexpectedEOF
			}
			return nil
		}
		require.ErrorIs(t, c.drainer(drain.Options{}).Drain(ctx, c.machine), context.Canceled)
		assert.Equal(t, []string{"cordon", "uncordon"}, c.writes)
	})
	run(t, "when denied, with another's cordon left", func(t *testing.T, c *cluster) {
		c.cordon(true, "kubectl")
		c.refuse["web"] = apierrors.NewForbidden(corev1.Resource("pods"), "web", errors.New("no right"))
		require.ErrorIs(t, c.drain(drain.Options{}), nodegroup.ErrDenied)
		assert.Empty(t, c.writes)
	})
	run(t, "when someone uncordons", func(t *testing.T, c *cluster) {
		c.at(time.Second, func() { c.cordon(false, "kubectl") })
		require.ErrorContains(t, c.drain(drain.Options{}), "someone has uncordoned")
	})
	run(t, "when another Node takes the name", func(t *testing.T, c *cluster) {
		c.at(time.Second, func() { c.node.UID, c.pods = "another", []corev1.Pod{pod("theirs", "Job")} })
		require.ErrorContains(t, c.drain(drain.Options{}), "registered anew")
		assert.Equal(t, []string{"cordon", "evict web"}, c.writes)
	})
	run(t, "a cluster that is down is not one without the Node", func(t *testing.T, c *cluster) {
		c.after = func(*http.Request) error { return errors.New("no route") }
		require.ErrorIs(t, c.drain(drain.Options{}), nodegroup.ErrUnavailable)
	})
	run(t, "a cordon that cannot be lifted is reported", func(t *testing.T, c *cluster) {
		c.at(time.Second, func() { c.after = func(*http.Request) error { return errors.New("no route") } })
		require.ErrorContains(t, c.drain(drain.Options{}), "may still be cordoned")
		c.after = nil
		require.NoError(t, c.drainer(drain.Options{}).Uncordon(t.Context(), c.machine))
		assert.False(t, c.node.Spec.Unschedulable)
	})
}

func TestBeforeDelete(t *testing.T) {
	run(t, "nothing is drained for a machine that never joins", func(t *testing.T, c *cluster) {
		_, err := nodegroup.Replace(t.Context(), c.client, "g", c.machine.Ref(), c.drainer(drain.Options{}).BeforeDelete)
		require.ErrorContains(t, err, "no Node has the provider ID")
		assert.Empty(t, c.writes)
	})
	for name, lost := range map[string]bool{"the old machine goes after its drain": false, "it stays if the new Node is lost meanwhile": true} {
		run(t, name, func(t *testing.T, c *cluster) {
			_, err := nodegroup.Replace(t.Context(), c.client, "g", c.machine.Ref(), func(ctx context.Context, old, fresh nodegroup.Node) error {
				c.others = []corev1.Node{*kube.Node("fresh", nodegroup.Template{})}
				c.others[0].Spec.ProviderID = fresh.ProviderID
				if lost {
					c.at(time.Second, func() { c.others[0].Status.Conditions[0].Status = corev1.ConditionUnknown })
				}
				return c.drainer(drain.Options{}).BeforeDelete(ctx, old, fresh)
			})
			assert.Equal(t, lost, err != nil, err)
			assert.Equal(t, lost, !c.node.Spec.Unschedulable)
			assert.Empty(t, c.pods)
		})
	}
	run(t, "a Node is waited for until it is ready", func(t *testing.T, c *cluster) {
		c.node.Status.Conditions[0].Status = corev1.ConditionFalse
		c.at(time.Minute, func() { c.node.Status.Conditions[0].Status = corev1.ConditionTrue })
		began := time.Now()
		require.NoError(t, c.drainer(drain.Options{}).WaitReady(t.Context(), c.machine))
		assert.Greater(t, time.Since(began), time.Minute)
	})
}
