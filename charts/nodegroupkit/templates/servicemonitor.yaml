{{- if .Values.serviceMonitor.enabled }}
{{- $monitor := .Values.serviceMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "nodegroupkit.fullname" . | quote }}
  namespace: {{ $monitor.namespace | default .Release.Namespace | quote }}
  labels: {{- merge (include "nodegroupkit.labels" . | fromYaml) ($monitor.selector | default dict) | toYaml | nindent 4 }}
  annotations: {{- toYaml $monitor.annotations | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "nodegroupkit.selector" . | nindent 6 }}
  namespaceSelector:
    matchNames: [{{ quote .Release.Namespace }}]
  endpoints:
    {{- range list .Values.service.portName "server-http" }}
    - port: {{ quote . }}
      interval: {{ quote $monitor.interval }}
      relabelings: {{ $monitor.relabelings | default list | toJson }}
      metricRelabelings: {{ $monitor.metricRelabelings | default list | toJson }}
    {{- end }}
{{- end }}
