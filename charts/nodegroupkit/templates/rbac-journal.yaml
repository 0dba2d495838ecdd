{{- if .Values.rbac.create }}
{{- $name := printf "%s-journal" (include "nodegroupkit.fullname" .) }}
# The server creates the ConfigMap itself, so that no upgrade or rollback loses a pending write.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ quote $name }}
  namespace: kube-system
  labels: {{- include "nodegroupkit.labels" . | nindent 4 }}
  annotations: {{ toJson $.Values.rbac.annotations }}
rules:
  # It creates by server-side apply, which can be limited to a name.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [nodegroupkit-journal]
    verbs: [get, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ quote $name }}
  namespace: kube-system
  labels: {{- include "nodegroupkit.labels" . | nindent 4 }}
  annotations: {{ toJson $.Values.rbac.annotations }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $name }}}
subjects:
  - kind: ServiceAccount
    name: {{ include "nodegroupkit.serviceAccount" . | quote }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
