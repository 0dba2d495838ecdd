{{/* The rules of files/alerts.yaml for this release, as a JSON list. */}}
{{- define "nodegroupkit.alerts" -}}
{{- $alerts := .Values.alerts }}
{{- /* The Prometheus Operator names a job after the Service that it scrapes. */}}
{{- $matchers := $alerts.matchers | default (printf "namespace=%q,job=%q" .Release.Namespace (include "nodegroupkit.fullname" .)) }}
{{- $rules := list }}
{{- range .Files.Get "files/alerts.yaml" | fromYamlArray }}
{{- if not (has .alert $alerts.omit) }}
{{- $_ := set . "expr" (replace "$release" $matchers .expr) }}
{{- $_ := set . "labels" (merge dict ($alerts.labels | default dict) .labels (dict "namespace" $.Release.Namespace "job" (include "nodegroupkit.fullname" $))) }}
{{- $rules = append $rules . }}
{{- end }}
{{- end }}
{{- toJson $rules }}
{{- end }}

{{- define "nodegroupkit.alertFaults" -}}
{{- if and .Values.alerts.enabled (not (or .Values.serviceMonitor.enabled .Values.alerts.matchers)) }}
alerts.enabled needs serviceMonitor.enabled, or alerts.matchers if you scrape the server yourself
{{- end }}
{{- $unknown := .Values.alerts.omit | default list }}
{{- range .Files.Get "files/alerts.yaml" | fromYamlArray }}
{{- $unknown = without $unknown .alert }}
{{- end }}
{{- range $unknown }}
alerts.omit names {{ . }}, which is not an alert of this chart
{{- end }}
{{- end }}
