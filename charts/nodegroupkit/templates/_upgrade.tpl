{{/*
The Deployment that an upgrade changes, as JSON. It may be from the autoscaler's
own chart. It is empty on a first install, and under helm template, which sees no cluster.
*/}}
{{- define "nodegroupkit.installed" -}}
{{ lookup "apps/v1" "Deployment" .Release.Namespace (include "nodegroupkit.fullname" .) | toJson }}
{{- end }}

{{/* The labels that select the pod. A Deployment's selector cannot change, so one that is there is kept. */}}
{{- define "nodegroupkit.selector" -}}
{{- $installed := include "nodegroupkit.installed" . | fromJson | dig "spec" "selector" "matchLabels" dict }}
{{- coalesce $installed .Values.deployment.selector (include "nodegroupkit.identity" . | fromYaml) | toYaml }}
{{- end }}

{{/* A line for each value that the installed Deployment cannot take. Helm would find out halfway. */}}
{{- define "nodegroupkit.upgradeFaults" -}}
{{- $selector := include "nodegroupkit.selector" . | fromYaml }}
{{- if and .Values.deployment.selector (not (deepEqual .Values.deployment.selector $selector)) }}
deployment.selector cannot change from {{ toJson $selector }}: remove the value, or delete the Deployment first
{{- end }}
{{- range $key, $value := omit (.Values.podLabels | default dict) "app.kubernetes.io/name" "app.kubernetes.io/instance" }}
{{- if and (hasKey $selector $key) (ne $value (get $selector $key)) }}
podLabels.{{ $key }} must stay {{ get $selector $key | quote }}, as in the Deployment's selector, which cannot change
{{- end }}
{{- end }}

{{- /* A server-side apply leaves the defaults of a rolling update behind, and Recreate forbids them. */}}
{{- $installed := include "nodegroupkit.installed" . | fromJson }}
{{- if and (include "nodegroupkit.recreates" .) (dig "spec" "strategy" "rollingUpdate" dict $installed) }}
{{- range dig "metadata" "managedFields" list $installed }}
{{- if and (eq .manager "helm") (eq .operation "Apply") }}
Helm cannot change the Deployment's strategy to Recreate, so first run: kubectl --namespace {{ $.Release.Namespace }} patch deployment {{ $installed.metadata.name }} --type merge --patch '{"spec":{"strategy":{"type":"Recreate","rollingUpdate":null}}}'
{{- end }}
{{- end }}
{{- end }}
{{- end }}
