{{/* The volume that Kubernetes would mount in every container, under the given name. */}}
{{- define "nodegroupkit.tokenVolume" -}}
- name: {{ . }}
  projected:
    sources:
      - serviceAccountToken: {path: token}
      - configMap:
          name: kube-root-ca.crt
          items: [{key: ca.crt, path: ca.crt}]
      - downwardAPI:
          items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]
{{- end }}
