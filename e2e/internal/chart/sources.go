package chart

import (
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// SyncVolumes writes the mounted Secrets and ConfigMaps as they are now.
func (p *Pod) SyncVolumes() {
	p.t.Helper()
	for _, container := range []corev1.Container{p.Server, p.Autoscaler} {
		localizer := p.localizer(container)
		for _, mount := range container.VolumeMounts {
			require.Empty(p.t, mount.SubPath, "a kubelet never updates a subPath")
			dir := p.directory(container, mount)
			require.NoError(p.t, os.MkdirAll(dir, 0o700))
			i := slices.IndexFunc(p.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == mount.Name })
			for name, content := range p.files(p.Spec.Volumes[i]) {
				draft := filepath.Join(dir, "..draft")
				require.NoError(p.t, os.WriteFile(draft, []byte(localizer.Replace(content)), 0o600))
				require.NoError(p.t, os.Rename(draft, filepath.Join(dir, name)))
			}
		}
	}
}

func (p *Pod) files(volume corev1.Volume) map[string]string {
	switch {
	case volume.Secret != nil:
		return p.pick(p.secret(volume.Secret.SecretName), volume.Secret.Items)
	case volume.ConfigMap != nil:
		return p.pick(p.configMap(volume.ConfigMap.Name), volume.ConfigMap.Items)
	}
	require.NotNil(p.t, volume.Projected, "volume %s is of a kind that is not simulated", volume.Name)
	files := map[string]string{}
	for _, source := range volume.Projected.Sources {
		switch {
		case source.Secret != nil:
			maps.Copy(files, p.pick(p.secret(source.Secret.Name), source.Secret.Items))
		case source.ConfigMap != nil:
			maps.Copy(files, p.pick(p.configMap(source.ConfigMap.Name), source.ConfigMap.Items))
		case source.ServiceAccountToken != nil:
			files[source.ServiceAccountToken.Path] = p.cluster.Token(p.t, p.Namespace, p.Spec.ServiceAccountName)
		}
	}
	return files
}

func (p *Pod) pick(data map[string]string, items []corev1.KeyToPath) map[string]string {
	if len(items) == 0 {
		return data
	}
	files := map[string]string{}
	for _, item := range items {
		files[item.Path] = p.value(data, item.Key)
	}
	return files
}

func (p *Pod) environment(container corev1.Container) map[string]string {
	env := map[string]string{}
	for _, source := range container.EnvFrom {
		if source.SecretRef != nil {
			maps.Copy(env, p.secret(source.SecretRef.Name))
		} else {
			maps.Copy(env, p.configMap(source.ConfigMapRef.Name))
		}
	}
	for _, variable := range container.Env {
		switch from := variable.ValueFrom; {
		case from == nil:
			env[variable.Name] = variable.Value
		case from.SecretKeyRef != nil:
			env[variable.Name] = p.value(p.secret(from.SecretKeyRef.Name), from.SecretKeyRef.Key)
		default:
			env[variable.Name] = p.value(p.configMap(from.ConfigMapKeyRef.Name), from.ConfigMapKeyRef.Key)
		}
	}
	return env
}

func (p *Pod) value(data map[string]string, key string) string {
	require.Contains(p.t, data, key, "the pod would not start")
	return data[key]
}

func (p *Pod) secret(name string) map[string]string {
	secret, err := p.cluster.Client.CoreV1().Secrets(p.Namespace).Get(p.t.Context(), name, metav1.GetOptions{})
	require.NoError(p.t, err)
	data := map[string]string{}
	for key, value := range secret.Data {
		data[key] = string(value)
	}
	return data
}

func (p *Pod) configMap(name string) map[string]string {
	configMap, err := p.cluster.Client.CoreV1().ConfigMaps(p.Namespace).Get(p.t.Context(), name, metav1.GetOptions{})
	require.NoError(p.t, err)
	return configMap.Data
}
