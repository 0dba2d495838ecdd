{{- with .Values.config }}
# A Secret, since the file may hold credentials.
apiVersion: v1
kind: Secret
metadata:
  name: {{ printf "%s-config" (include "nodegroupkit.fullname" $) | quote }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "nodegroupkit.labels" $ | nindent 4 }}
data:
  config.yaml: {{ toYaml . | b64enc }}
{{- end }}
