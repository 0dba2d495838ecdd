{{/*
Values of the autoscaler's own chart that mean nothing here. A copy of that chart's
values.yaml has them all, so each passes at its default. This gives a line for each that does not.
*/}}
{{- define "nodegroupkit.upstreamFaults" -}}
{{- with .Values }}

{{- /* The defaults that are not empty. Older releases of that chart had the second ones. */}}
{{- $defaults := dict
  "awsRegion" (list "" "us-east-1")
  "azureVMType" (list "vmss" "AKS")
  "civoApiUrl" (list "https://api.civo.com")
  "clusterAPICloudConfigPath" (list "/etc/kubernetes/mgmt-kubeconfig")
  "clusterAPIMode" (list "incluster-incluster")
  "clusterAPIWorkloadKubeconfigPath" (list "/etc/kubernetes/value")
  "kwokConfigMapName" (list "kwok-provider-config")
  "magnumCABundlePath" (list "/etc/kubernetes/ca-bundle.crt")
}}
{{- range $key, $value := . }}
{{- if and (regexMatch "^(aws|azure|civo|clusterAPI|kwok|magnum|autoscalingGroupsnamePrefix)" $key) $value (not (has $value (get $defaults $key | default list))) }}
{{ $key }} is for a cloud provider that this chart does not run: remove it
{{- end }}
{{- end }}

{{- if .hostNetwork }}
hostNetwork cannot be true: any process on the node could call the server and delete machines
{{- end }}
{{- if .kubeTargetVersionOverride }}
kubeTargetVersionOverride has no effect here: set image.tag, or pass --kube-version to helm template
{{- end }}
{{- if .rbac.pspEnabled }}
rbac.pspEnabled cannot be true: Kubernetes has had no PodSecurityPolicy since 1.25
{{- end }}
{{- if not (dig "clusterScoped" true .rbac) }}
rbac.clusterScoped cannot be false: set rbac.create to false and bring roles of your own
{{- end }}
{{- if not (dig "automountServiceAccountToken" true .rbac.serviceAccount) }}
rbac.serviceAccount.automountServiceAccountToken has no effect here: the chart mounts a token in its two containers and in no other, so remove it
{{- end }}
{{- if ne (dig "path" "/metrics" .serviceMonitor) "/metrics" }}
serviceMonitor.path cannot be changed: both containers serve /metrics
{{- end }}

{{- end }}
{{- end }}
