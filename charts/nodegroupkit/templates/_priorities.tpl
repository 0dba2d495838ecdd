{{/* expanderPriorities as a JSON map, also where it is given as YAML text. */}}
{{- define "nodegroupkit.priorities" -}}
{{- $priorities := .Values.expanderPriorities }}
{{- if kindIs "string" $priorities }}{{ $priorities = fromYaml $priorities }}{{ end }}
{{- toJson ($priorities | default dict) }}
{{- end }}

{{/* Its regular expressions, each once, as a JSON list. With them the server lets a rule match a group's name. */}}
{{- define "nodegroupkit.priorityRules" -}}
{{- $rules := list }}
{{- range include "nodegroupkit.priorities" . | fromJson }}
{{- if kindIs "slice" . }}
{{- range . }}
{{- $rules = append $rules (include "nodegroupkit.text" .) }}
{{- end }}
{{- end }}
{{- end }}
{{- uniq $rules | toJson }}
{{- end }}

{{- define "nodegroupkit.priorityFaults" -}}
{{- range $priority, $rules := include "nodegroupkit.priorities" . | fromJson }}
{{- if not (and (regexMatch "^-?[0-9]+$" $priority) (kindIs "slice" $rules)) }}
expanderPriorities must map each number to a list of regular expressions, but has {{ $priority }}: {{ toJson $rules }}
{{- end }}
{{- end }}
{{- end }}
