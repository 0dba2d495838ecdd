apiVersion: v1
kind: Service
metadata: {{- include "nodegroupkit.metadata" . | nindent 2 }}
spec:
  selector: {{- include "nodegroupkit.selector" . | nindent 4 }}
  # Metrics matter most when the pod is not ready.
  publishNotReadyAddresses: true
  ports:
    - {name: http, port: 8085}
    - {name: server-http, port: 8087}
