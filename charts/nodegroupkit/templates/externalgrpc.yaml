apiVersion: v1
kind: ConfigMap
metadata: {{- include "nodegroupkit.metadata" . | nindent 2 }}
data:
  # A cloud can take longer than the default 5 s, and a time-out backs a group off for minutes.
  externalgrpc.yaml: |
    address: 127.0.0.1:8086
    grpc_timeout: 90s
