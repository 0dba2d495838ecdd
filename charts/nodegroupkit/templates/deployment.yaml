{{- include "nodegroupkit.check" . -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "nodegroupkit.metadata" . | nindent 2 }}
  {{- with .Values.deployment.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  replicas: {{ int .Values.replicaCount }}
  revisionHistoryLimit: {{ int .Values.revisionHistoryLimit }}
  {{- if include "nodegroupkit.recreates" . }}
  strategy: {type: Recreate}
  {{- else if .Values.updateStrategy }}
  strategy: {{ toJson .Values.updateStrategy }}
  {{- end }}
  selector:
    matchLabels: {{- include "nodegroupkit.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "nodegroupkit.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- $annotations := dict "checksum/clouds" (include "nodegroupkit.cloudNames" . | sha256sum) "kubectl.kubernetes.io/default-container" "cluster-autoscaler" }}
      annotations: {{- mergeOverwrite $annotations (.Values.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "nodegroupkit.serviceAccount" . | quote }}
      # Only these two containers get a token, and only the server the cloud's credentials.
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The server lets its writes finish, which can take 140 s.
      terminationGracePeriodSeconds: 150
      {{- range $key := list "priorityClassName" "dnsPolicy" "dnsConfig" "securityContext" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      initContainers:
        {{- with .Values.initContainers }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        - {{ include "nodegroupkit.server" . | indent 10 | trim }}
      containers:
        - {{ include "nodegroupkit.autoscaler" . | indent 10 | trim }}
      volumes: {{- include "nodegroupkit.volumes" . | nindent 8 }}
