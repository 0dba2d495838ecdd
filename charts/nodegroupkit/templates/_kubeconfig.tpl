{{/*
With --kubeconfig the autoscaler works on another cluster, and the server must keep its
journal there too. So both containers get the flag, and the one mount that holds the file.
*/}}
{{- define "nodegroupkit.kubeconfig" -}}
{{ include "nodegroupkit.userFlag" (list . "kubeconfig") }}
{{- end }}

{{/* The user's innermost mount that holds the kubeconfig, as JSON, or "". */}}
{{- define "nodegroupkit.kubeconfigMount" -}}
{{- with $file := include "nodegroupkit.kubeconfig" . }}
{{- $innermost := dict }}
{{- range concat (include "nodegroupkit.extraMounts" $ | fromJsonArray) ($.Values.autoscaler.volumeMounts | default list) }}
{{- $holds := hasPrefix (printf "%s/" (clean .mountPath)) (printf "%s/" (clean $file)) }}
{{- if and $holds (gt (len .mountPath) (len (get $innermost "mountPath"))) }}{{ $innermost = . }}{{ end }}
{{- end }}
{{- with $innermost }}{{ toJson . }}{{ end }}
{{- end }}
{{- end }}

{{/* A container's mounts from the values, with the kubeconfig's, as list items. It takes (list $ MOUNTS). */}}
{{- define "nodegroupkit.withKubeconfigMount" -}}
{{- $mounts := last . | default list }}
{{- with include "nodegroupkit.kubeconfigMount" (first .) }}
{{- $mounts = append $mounts (fromJson .) }}
{{- end }}
{{- range $i, $mount := $mounts }}
{{- if not (has $mount (slice $mounts 0 $i)) }}
- {{ toJson $mount }}
{{- end }}
{{- end }}
{{- end }}
