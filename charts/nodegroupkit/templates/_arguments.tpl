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

{{/*
The autoscaler's flags in extraArgs and customArgs, as a JSON list of {name, value, args, from}.
In customArgs a flag's value may be the next item. A flag without a value has "true".
*/}}
{{- define "nodegroupkit.userArgs" -}}
{{- $flags := list }}
{{- range $key, $value := .Values.extraArgs }}
{{- $arg := include "nodegroupkit.flags" (dict $key $value) | fromYamlArray | first }}
{{- $flags = append $flags (dict "args" (list $arg) "from" (printf "extraArgs.%s" $key)) }}
{{- end }}
{{- range $i, $arg := .Values.customArgs }}
{{- if or (eq $i 0) (regexMatch "^--?[a-zA-Z]" $arg) }}
{{- $flags = append $flags (dict "args" (list $arg) "from" (printf "%s in customArgs" (splitList "=" $arg | first))) }}
{{- else }}
{{- $_ := set (last $flags) "args" (append (last $flags).args $arg) }}
{{- end }}
{{- end }}
{{- range $flags }}
{{- $parts := regexSplit "=" (join "=" .args) 2 }}
{{- $_ := set . "name" (first $parts | trimAll "-" | replace "_" "-") }}
{{- $_ := set . "value" (ternary (last $parts) "true" (eq (len $parts) 2)) }}
{{- end }}
{{- toJson $flags }}
{{- end }}

{{/* The same as a JSON map from name to value. The last one counts, as in the autoscaler. */}}
{{- define "nodegroupkit.userFlags" -}}
{{- $values := dict }}
{{- range include "nodegroupkit.userArgs" . | fromJsonArray }}
{{- $_ := set $values .name .value }}
{{- end }}
{{- toJson $values }}
{{- end }}

{{/* The value that the user gave a flag of the autoscaler, or "". It takes (list $ NAME). */}}
{{- define "nodegroupkit.userFlag" -}}
{{ get (include "nodegroupkit.userFlags" (first .) | fromJson) (last .) }}
{{- end }}

{{/* The cloud's file is the server's to read, even where it is given as the autoscaler's flag. */}}
{{- define "nodegroupkit.cloudConfigPath" -}}
{{ include "nodegroupkit.userFlag" (list . "cloud-config") | default .Values.cloudConfigPath }}
{{- end }}

{{- define "nodegroupkit.usesPriorities" -}}
{{ if include "nodegroupkit.userFlag" (list . "expander") | splitList "," | has "priority" }}true{{ end }}
{{- end }}

{{- define "nodegroupkit.noElection" -}}
{{ if has (include "nodegroupkit.userFlag" (list . "leader-elect") | lower) (list "false" "f" "0") }}true{{ end }}
{{- end }}

{{/* Without an election, the old and the new pod of a rolling update would both buy machines. */}}
{{- define "nodegroupkit.recreates" -}}
{{ if or (include "nodegroupkit.noElection" .) (eq (get (.Values.updateStrategy | default dict) "type") "Recreate") }}true{{ end }}
{{- end }}
