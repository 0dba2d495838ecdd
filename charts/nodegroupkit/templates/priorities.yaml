{{- with .Values.expanderPriorities }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: cluster-autoscaler-priority-expander
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "nodegroupkit.labels" $ | nindent 4 }}
  annotations: {{ toJson $.Values.priorityConfigMapAnnotations }}
data:
  priorities: |
    {{- if kindIs "string" . }}
    {{- . | nindent 4 }}
    {{- else }}
    {{- range $priority, $patterns := . }}
    {{ int $priority }}: {{ toJson $patterns }}
    {{- end }}
    {{- end }}
{{- end }}
