{{- define "nodegroupkit.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* The release's name and .name, joined as the autoscaler's own chart joins them. */}}
{{- define "nodegroupkit.qualified" -}}
{{- $name := .root.Values.nameOverride | default .name }}
{{- if ne $name .root.Release.Name }}{{ $name = printf "%s-%s" .root.Release.Name $name }}{{ end }}
{{- .root.Values.fullnameOverride | default $name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "nodegroupkit.fullname" -}}
{{ include "nodegroupkit.qualified" (dict "root" . "name" .Chart.Name) }}
{{- end }}

{{- define "nodegroupkit.exoscaleSecret" -}}
{{ .Values.secretKeyRefNameOverride | default (include "nodegroupkit.qualified" (dict "root" . "name" "exoscale-cluster-autoscaler")) }}
{{- end }}

{{- define "nodegroupkit.serviceAccount" -}}
{{ .Values.rbac.serviceAccount.name | default (include "nodegroupkit.fullname" .) }}
{{- end }}

{{- define "nodegroupkit.identity" -}}
app.kubernetes.io/name: {{ include "nodegroupkit.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "nodegroupkit.labels" -}}
{{- $own := merge (include "nodegroupkit.selector" . | fromYaml) (include "nodegroupkit.identity" . | fromYaml) }}
{{- $_ := set $own "app.kubernetes.io/managed-by" .Release.Service }}
{{- $_ := set $own "helm.sh/chart" (printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_") }}
{{- merge $own (.Values.additionalLabels | default dict) | toYaml }}
{{- end }}

{{- define "nodegroupkit.metadata" -}}
name: {{ include "nodegroupkit.fullname" . | quote }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "nodegroupkit.labels" . | nindent 2 }}
{{- end }}
