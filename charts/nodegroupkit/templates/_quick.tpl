{{/*
The flags that make the autoscaler react quickly. The server answers from memory, so a
short loop costs the cloud nothing. "since" is the first autoscaler that knows the flag:
an older one would not start. docs/chart.md lists them too.
*/}}
{{- define "nodegroupkit.quickFlags" -}}
- {name: scan-interval, value: "1s", since: "1.0"}
- {name: frequent-loops-enabled, value: "true", since: "1.30"}
- {name: bypassed-scheduler-names, value: default-scheduler, since: "1.29"}
{{- end }}

{{/* The quick flags that this autoscaler knows and the user has not set, as list items. */}}
{{- define "nodegroupkit.quickArgs" -}}
{{- $set := include "nodegroupkit.userFlags" . | fromJson }}
{{- /* A tag such as "latest" names no version. The autoscaler's should be the cluster's. */}}
{{- $version := regexFind "^v?1\\.[0-9]+" (toString .Values.image.tag) | default (include "nodegroupkit.clusterMinor" .) }}
{{- range include "nodegroupkit.quickFlags" . | fromYamlArray }}
{{- if and (semverCompare (printf ">=%s" .since) $version) (not (hasKey $set .name)) }}
- {{ printf "--%s=%s" .name .value | quote }}
{{- end }}
{{- end }}
{{- end }}
