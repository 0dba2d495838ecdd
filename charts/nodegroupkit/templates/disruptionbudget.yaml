{{- with .Values.podDisruptionBudget }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "nodegroupkit.metadata" $ | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "nodegroupkit.selector" $ | nindent 6 }}
  {{- if hasKey . "minAvailable" }}
  minAvailable: {{ .minAvailable }}
  {{- else }}
  maxUnavailable: {{ .maxUnavailable }}
  {{- end }}
  unhealthyPodEvictionPolicy: AlwaysAllow
{{- end }}
