{{/* The server is a sidecar: it starts before the autoscaler and stops after it. */}}
{{- define "nodegroupkit.server" -}}
name: server
restartPolicy: Always
image: {{ printf "%s:%s" .Values.server.image.repository (.Values.server.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.server.image.pullPolicy }}
args:
  - serve
  - --listen=127.0.0.1:8086
  - --http-listen=:8087
  {{- if .Values.rbac.create }}
  - --require-cluster-journal
  {{- end }}
  {{- if .Values.config }}
  - --config=/etc/nodegroupkit/config/config.yaml
  {{- else }}
  - --cloud={{ .Values.cloudProvider }}
  {{- end }}
  {{- if .Values.cloudConfigSecret.name }}
  - --cloud-config=/etc/nodegroupkit/cloud-config/cloud-config
  {{- else if include "nodegroupkit.cloudConfigPath" . }}
  - {{ printf "--cloud-config=%s" (include "nodegroupkit.cloudConfigPath" .) | quote }}
  {{- end }}
  {{- with include "nodegroupkit.kubeconfig" . }}
  - {{ printf "--kubeconfig=%s" . | quote }}
  {{- end }}
  {{- range .Values.autoscalingGroups }}
  - {{ printf "--nodes=%s" (include "nodegroupkit.nodes" .) | quote }}
  {{- end }}
  {{- /* The kubelet expands $(NAME) in an argument, and turns $$ back into $. */}}
  {{- range include "nodegroupkit.priorityRules" . | fromJsonArray }}
  - {{ printf "--priority-rule=%s" (replace "$" "$$" .) | quote }}
  {{- end }}
  {{- include "nodegroupkit.flags" .Values.server.extraArgs | indent 2 }}
env:
  - name: NODEGROUPKIT_SECRET_DIR
    value: /etc/nodegroupkit/secrets
  {{- if eq .Values.cloudProvider "exoscale" }}
  - name: EXOSCALE_ZONE
    valueFrom:
      secretKeyRef: {name: {{ include "nodegroupkit.exoscaleSecret" . | quote }}, key: api-zone}
  {{- end }}
  {{- range $name, $value := .Values.extraEnv }}
  - name: {{ quote $name }}
    value: {{ include "nodegroupkit.text" $value | quote }}
  {{- end }}
  {{- range $reference, $variables := dict "secretKeyRef" .Values.extraEnvSecrets "configMapKeyRef" .Values.extraEnvConfigMaps }}
  {{- range $name, $source := $variables }}
  - name: {{ quote $name }}
    valueFrom:
      {{ $reference }}: {name: {{ quote $source.name }}, key: {{ $source.key | default $name | quote }}}
  {{- end }}
  {{- end }}
{{- if or .Values.envFromConfigMap .Values.envFromSecret }}
envFrom:
  {{- with .Values.envFromConfigMap }}
  - configMapRef: {name: {{ quote . }}}
  {{- end }}
  {{- with .Values.envFromSecret }}
  - secretRef: {name: {{ quote . }}}
  {{- end }}
{{- end }}
ports:
  - {name: server-http, containerPort: 8087}
startupProbe:
  httpGet: {path: /healthz, port: server-http}
  periodSeconds: 1
  failureThreshold: 60
livenessProbe:
  httpGet: {path: /healthz, port: server-http}
  timeoutSeconds: 5
readinessProbe:
  httpGet: {path: /readyz, port: server-http}
  timeoutSeconds: 5
resources: {{- toYaml .Values.server.resources | nindent 2 }}
securityContext: {{- toYaml .Values.containerSecurityContext | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
volumeMounts:
  - {name: server-service-account, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
  {{- range include "nodegroupkit.serverVolumes" . | fromYamlArray }}
  - {name: {{ .name }}, mountPath: /etc/nodegroupkit/{{ .name }}, readOnly: true}
  {{- end }}
  {{- include "nodegroupkit.withKubeconfigMount" (list . (include "nodegroupkit.extraMounts" . | fromJsonArray)) | indent 2 }}
{{- end }}

{{/* Each is mounted whole at /etc/nodegroupkit/NAME, since a subPath would not rotate. */}}
{{- define "nodegroupkit.serverVolumes" -}}
{{- if .Values.config }}
- name: config
  secret: {secretName: {{ printf "%s-config" (include "nodegroupkit.fullname" .) | quote }}}
{{- end }}
{{- if .Values.cloudConfigSecret.name }}
- name: cloud-config
  secret:
    secretName: {{ quote .Values.cloudConfigSecret.name }}
    items: [{key: {{ quote .Values.cloudConfigSecret.key }}, path: cloud-config}]
{{- end }}
{{- if or .Values.envFromSecret .Values.extraEnvSecrets (eq .Values.cloudProvider "exoscale") }}
- name: secrets
  projected:
    sources:
      {{- with .Values.envFromSecret }}
      - secret: {name: {{ quote . }}}
      {{- end }}
      {{- if eq .Values.cloudProvider "exoscale" }}
      - secret:
          name: {{ include "nodegroupkit.exoscaleSecret" . | quote }}
          items:
            - {key: api-key, path: EXOSCALE_API_KEY}
            - {key: api-secret, path: EXOSCALE_API_SECRET}
      {{- end }}
      {{- range $name, $source := .Values.extraEnvSecrets }}
      - secret:
          name: {{ quote $source.name }}
          items: [{key: {{ $source.key | default $name | quote }}, path: {{ quote $name }}}]
      {{- end }}
{{- end }}
{{- end }}

{{/*
The kind and prefix of each cloud in config. The server reloads that file, but these decide the
groups' IDs and the GPU label, which the autoscaler remembers. So only they replace the pod.
*/}}
{{- define "nodegroupkit.cloudNames" -}}
{{- $names := list }}
{{- range $cloud := (.Values.config).clouds }}
{{- range pick $cloud "scaleway" "exoscale" "huaweicloud" "rancher" "datacrunch" | keys }}
{{- $names = append $names (printf "%s/%v" . (get $cloud "prefix")) }}
{{- end }}
{{- end }}
{{- sortAlpha $names | uniq | toJson }}
{{- end }}
