{{- $selector := dict "app.kubernetes.io/name" "exoscale-cluster-autoscaler" "app.kubernetes.io/instance" .Release.Name }}
{{- $podLabels := merge (dict "team" "infra") $selector }}
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  selector: {matchLabels: {{ toJson $podLabels }}}
  template:
    metadata: {labels: {{ toJson $podLabels }}}
    spec:
      containers:
        - name: exoscale-cluster-autoscaler
          image: registry.example/cluster-autoscaler
          command: [./cluster-autoscaler, --cloud-provider=exoscale]
          ports: [{containerPort: 8085}]
---
apiVersion: v1
kind: Service
metadata: {name: {{ .Release.Name }}}
spec:
  selector: {{ toJson $selector }}
  ports: [{name: http, port: 8085}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: {{ .Release.Name }}}
spec:
  selector: {matchLabels: {{ toJson $selector }}}
  maxUnavailable: 1
