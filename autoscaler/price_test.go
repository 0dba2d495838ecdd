package autoscaler_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
	"github.com/nodegroupkit/nodegroupkit/nodegroup/fake"
)

func priced(name string, perHour float64, currency string) fake.Group {
	return fake.Group{Name: name, Size: 1, MaxSize: 3, Price: nodegroup.Price{PerHour: perHour, Currency: currency}}
}

func (c core) twoHoursOf(node *corev1.Node) (float64, error) {
	return c.NodePrice(c.t.Context(), node, time.Now(), time.Now().Add(2*time.Hour))
}

func model(group string) *corev1.Node {
	return kubeNode("template-node-for-"+group+"-5577006791947779410", "")
}

func TestNodePrice(t *testing.T) {
	bubble(t, "finds the group of a model, a template or a live node", func(t *testing.T) {
		_, client := fakeCloud(t, fake.Config{Groups: []fake.Group{priced("a", 1, "EUR"), priced("a-1", 2, "EUR"), priced("free", 0, "")}})
		c := start(t, client)
		template, err := c.TemplateNode(t.Context(), "a-1")
		require.NoError(t, err)
		for node, want := range map[*corev1.Node]float64{model("a"): 2, model("a-1"): 4, template: 4, nodeOf(c.instances("a")[0]): 2} {
			price, err := c.twoHoursOf(node)
			require.NoError(t, err)
			assert.InDelta(t, want, price, 1e-9, node.Name)
		}
		for node, want := range map[*corev1.Node]error{model("free"): errors.ErrUnsupported, model("b"): nodegroup.ErrNotFound, {}: nodegroup.ErrNotFound} {
			_, err := c.twoHoursOf(node)
			require.ErrorIs(t, err, want)
		}
		_, err = c.NodePrice(t.Context(), model("a"), time.Now(), time.Now().Add(-time.Hour))
		require.ErrorIs(t, err, nodegroup.ErrInvalid)
		_, err = start(t, plain{client}).twoHoursOf(model("a"))
		require.ErrorIs(t, err, errors.ErrUnsupported)
	})
	bubble(t, "stays in one currency", func(t *testing.T) {
		_, euros := fakeCloud(t, fake.Config{Name: "euros", Groups: []fake.Group{priced("e", 1, "EUR")}})
		late, dollars := fakeCloud(t, fake.Config{Name: "dollars", Groups: []fake.Group{priced("d1", 1, "USD"), priced("d2", 1, "USD")}})
		for range 4 {
			late.FailNext(fake.OpList, nodegroup.ErrUnavailable)
		}
		c := start(t, join(t, euros, dollars))
		require.NotContains(t, c.bounds(), "d1")
		_, err := c.twoHoursOf(model("e"))
		require.NoError(t, err)

		c.run(time.Minute)
		_, err = c.twoHoursOf(model("e"))
		require.NoError(t, err)
		_, err = c.twoHoursOf(model("d1"))
		require.ErrorIs(t, err, errors.ErrUnsupported)
		require.ErrorContains(t, err, "configure its price in EUR")
	})
}

func TestPodPrice(t *testing.T) {
	container := func(name corev1.ResourceName, amount string) corev1.Container {
		return corev1.Container{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{name: resource.MustParse(amount)}}}
	}
	sidecar := container("cpu", "500m")
	sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	gpus := priced("gpus", 10, "EUR")
	gpus.Template.Capacity.GPUs = 4
	for name, test := range map[string]struct {
		spec corev1.PodSpec
		want float64
	}{
		"half the CPUs of the cheapest": {corev1.PodSpec{Containers: []corev1.Container{container("cpu", "1"), container("memory", "1Gi")}}, 0.5},
		"a quarter of the GPUs":         {corev1.PodSpec{Containers: []corev1.Container{container("nvidia.com/gpu", "1")}}, 2.5},
		"a sidecar counts":              {corev1.PodSpec{InitContainers: []corev1.Container{sidecar, container("cpu", "2")}}, 0.25},
		"no requests":                   {corev1.PodSpec{}, 0},
	} {
		bubble(t, name, func(t *testing.T) {
			_, client := fakeCloud(t, fake.Config{Groups: []fake.Group{priced("cheap", 1, "EUR"), gpus, priced("dollars", 0.1, "USD"), priced("free", 0, "")}})
			price := start(t, client).PodPrice(t.Context(), &corev1.Pod{Spec: test.spec}, time.Now(), time.Now().Add(time.Hour))
			assert.InDelta(t, test.want, price, 1e-9)
		})
	}
}
