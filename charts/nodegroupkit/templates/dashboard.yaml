{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ printf "%s-dashboard" (include "nodegroupkit.fullname" .) | quote }}
  namespace: {{ .Values.dashboard.namespace | default .Release.Namespace | quote }}
  labels: {{- merge (include "nodegroupkit.labels" . | fromYaml) (.Values.dashboard.labels | default dict) | toYaml | nindent 4 }}
  annotations: {{ toJson .Values.dashboard.annotations }}
data:
  nodegroupkit.json: | {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
