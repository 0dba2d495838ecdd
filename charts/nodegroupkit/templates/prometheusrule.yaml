{{- $rule := .Values.prometheusRule }}
{{- if or $rule.enabled .Values.alerts.enabled }}
{{- $name := include "nodegroupkit.fullname" . }}
{{- $groups := dict }}
{{- if $rule.enabled }}
{{- $_ := set $groups $name (tpl (toYaml $rule.rules) . | fromYamlArray) }}
{{- end }}
{{- if .Values.alerts.enabled }}
{{- $_ := set $groups (printf "%s-alerts" $name) (include "nodegroupkit.alerts" . | fromJsonArray) }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ quote $name }}
  namespace: {{ $rule.namespace | default .Release.Namespace | quote }}
  labels: {{- merge dict ($rule.additionalLabels | default dict) (include "nodegroupkit.labels" . | fromYaml) | toYaml | nindent 4 }}
spec:
  groups:
    {{- range $group, $rules := $groups }}
    - name: {{ quote $group }}
      {{- with $rule.interval }}
      interval: {{ quote . }}
      {{- end }}
      rules: {{- toYaml $rules | nindent 8 }}
    {{- end }}
{{- end }}
