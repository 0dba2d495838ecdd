{{- if .Values.vpa.enabled }}
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata: {{- include "nodegroupkit.metadata" . | nindent 2 }}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "nodegroupkit.fullname" . | quote }}}
  updatePolicy: {updateMode: {{ quote .Values.vpa.updateMode }}}
  {{- with .Values.vpa.recommender }}
  recommenders: [{name: {{ quote . }}}]
  {{- end }}
  resourcePolicy:
    containerPolicies:
      - {{ merge (dict "containerName" "cluster-autoscaler") (.Values.vpa.containerPolicy | default dict) | toJson }}
      # The policy's bounds are the autoscaler's, so the server keeps server.resources.
      - {containerName: server, mode: "Off"}
{{- end }}
