{{- if .Values.service.create }}
{{- $service := .Values.service }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "nodegroupkit.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "nodegroupkit.labels" . | fromYaml) ($service.labels | default dict) | toYaml | nindent 4 }}
  annotations: {{ toJson $service.annotations }}
spec:
  selector: {{ $service.selector | default (include "nodegroupkit.selector" . | fromYaml) | toJson }}
  {{- range $key := list "type" "clusterIP" "externalIPs" "loadBalancerIP" "loadBalancerSourceRanges" }}
  {{- with get $service $key }}
  {{ $key }}: {{ toJson . }}
  {{- end }}
  {{- end }}
  # Metrics matter most when the pod is not ready.
  publishNotReadyAddresses: true
  ports:
    - {name: {{ quote $service.portName }}, port: {{ int $service.servicePort }}, targetPort: 8085}
    - {name: server-http, port: 8087}
{{- end }}
