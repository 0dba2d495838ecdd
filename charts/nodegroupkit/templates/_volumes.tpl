{{/* Every volume of the pod, as list items. */}}
{{- define "nodegroupkit.volumes" -}}
{{ include "nodegroupkit.autoscalerVolumes" . }}
{{ include "nodegroupkit.tokenVolume" "server-service-account" }}
{{- include "nodegroupkit.serverVolumes" . }}
{{- range $name, $volume := .Values.extraVolumeSecrets }}
- name: {{ printf "extra-%s" $name | quote }}
  secret:
    secretName: {{ $volume.name | default $name | quote }}
    {{- with $volume.items }}
    items: {{ toJson . }}
    {{- end }}
{{- end }}
{{- with concat (.Values.extraVolumes | default list) (.Values.autoscaler.volumes | default list) }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* The mounts of extraVolumeSecrets and extraVolumeMounts, as a JSON list. */}}
{{- define "nodegroupkit.extraMounts" -}}
{{- $mounts := list }}
{{- range $name, $volume := .Values.extraVolumeSecrets }}
{{- $mounts = append $mounts (dict "name" (printf "extra-%s" $name) "mountPath" $volume.mountPath "readOnly" true) }}
{{- end }}
{{- range .Values.extraVolumeMounts }}
{{- $mounts = append $mounts . }}
{{- end }}
{{- toJson $mounts }}
{{- end }}
