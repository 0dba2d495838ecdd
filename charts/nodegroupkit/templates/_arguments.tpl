{{/* A value as text. toString would write a million as 1e+06. */}}
{{- define "nodegroupkit.text" -}}
{{ if kindIs "string" . }}{{ . }}{{ else }}{{ toJson . }}{{ end }}
{{- end }}

{{/* A map of flags as list items. What follows "_" in a name only makes it unique. */}}
{{- define "nodegroupkit.flags" -}}
{{- range $key, $value := . }}
{{- $flag := splitList "_" $key | first }}
{{- if kindIs "invalid" $value }}
- {{ printf "--%s" $flag | quote }}
{{- else }}
- {{ printf "--%s=%s" $flag (include "nodegroupkit.text" $value) | quote }}
{{- end }}
{{- end }}
{{- end }}

{{/* An item of autoscalingGroups as a value of --nodes. */}}
{{- define "nodegroupkit.nodes" -}}
{{ int .minSize }}:{{ int .maxSize }}:{{ list .instanceType .region .name .hostnamePrefix | compact | join ":" }}
{{- end }}

{{- define "nodegroupkit.usesPriorities" -}}
{{ if get .Values.extraArgs "expander" | toString | splitList "," | has "priority" }}true{{ end }}
{{- end }}
