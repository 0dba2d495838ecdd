{{- if .Values.rbac.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "nodegroupkit.serviceAccount" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "nodegroupkit.labels" . | nindent 4 }}
  annotations: {{- toYaml .Values.rbac.serviceAccount.annotations | nindent 4 }}
automountServiceAccountToken: false
{{- end }}
