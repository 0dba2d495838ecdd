{{/* The cluster's version without its patch number, such as v1.34. */}}
{{- define "nodegroupkit.clusterMinor" -}}
{{- $cluster := semver .Capabilities.KubeVersion.Version -}}
v{{ $cluster.Major }}.{{ $cluster.Minor }}
{{- end }}

{{- define "nodegroupkit.autoscaler" -}}
name: cluster-autoscaler
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default (printf "%s.0" (include "nodegroupkit.clusterMinor" .))) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
command: [./cluster-autoscaler]
args:
  - --cloud-provider=externalgrpc
  - --cloud-config=/etc/cluster-autoscaler/externalgrpc.yaml
  {{- if not (include "nodegroupkit.userFlag" (list . "namespace")) }}
  - --namespace={{ .Release.Namespace }}
  {{- end }}
  - --address=:8085
  {{- include "nodegroupkit.quickArgs" . | indent 2 }}
  {{- range include "nodegroupkit.userArgs" . | fromJsonArray }}
  {{- if ne .name "cloud-config" }}
  {{- range .args }}
  - {{ quote . }}
  {{- end }}
  {{- end }}
  {{- end }}
{{- with .Values.autoscaler.env }}
env: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .Values.autoscaler.envFrom }}
envFrom: {{- toYaml . | nindent 2 }}
{{- end }}
ports:
  - {name: http, containerPort: 8085}
livenessProbe:
  httpGet: {path: /health-check, port: http}
  timeoutSeconds: 5
resources: {{- toYaml .Values.resources | nindent 2 }}
securityContext: {{- toYaml .Values.containerSecurityContext | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
volumeMounts:
  - {name: externalgrpc, mountPath: /etc/cluster-autoscaler, readOnly: true}
  - {name: service-account, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
  {{- include "nodegroupkit.withKubeconfigMount" (list . .Values.autoscaler.volumeMounts) | indent 2 }}
{{- end }}

{{- define "nodegroupkit.autoscalerVolumes" -}}
- name: externalgrpc
  configMap: {name: {{ include "nodegroupkit.fullname" . | quote }}}
{{ include "nodegroupkit.tokenVolume" "service-account" }}
{{- end }}
