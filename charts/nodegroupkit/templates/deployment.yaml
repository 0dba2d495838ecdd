{{- include "nodegroupkit.check" . -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "nodegroupkit.metadata" . | nindent 2 }}
spec:
  replicas: {{ int .Values.replicaCount }}
  {{- if include "nodegroupkit.noElection" . }}
  # Without an election, the old and the new pod would both buy machines.
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels: {{- include "nodegroupkit.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "nodegroupkit.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- $annotations := dict "checksum/config" (toYaml .Values.config | sha256sum) "kubectl.kubernetes.io/default-container" "cluster-autoscaler" }}
      annotations: {{- mergeOverwrite $annotations .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "nodegroupkit.serviceAccount" . | quote }}
      # Only these two containers get a token, and only the server the cloud's credentials.
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The server lets its writes finish, which can take 140 s.
      terminationGracePeriodSeconds: 150
      {{- range $key := list "priorityClassName" "dnsPolicy" "securityContext" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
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
        - {{ include "nodegroupkit.server" . | indent 10 | trim }}
      containers:
        - {{ include "nodegroupkit.autoscaler" . | indent 10 | trim }}
      volumes:
        {{- include "nodegroupkit.autoscalerVolumes" . | nindent 8 }}
        {{- include "nodegroupkit.tokenVolume" "server-service-account" | nindent 8 }}
        {{- include "nodegroupkit.serverVolumes" . | indent 8 }}
        {{- range $name, $volume := .Values.extraVolumeSecrets }}
        - name: {{ printf "extra-%s" $name | quote }}
          secret:
            secretName: {{ $volume.name | default $name | quote }}
            {{- with $volume.items }}
            items: {{- toYaml . | nindent 14 }}
            {{- end }}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
