{{/* Refuses, all at once, values that are missing or that would be ignored. */}}
{{- define "nodegroupkit.check" -}}
{{- $faults := list }}
{{- with .Values }}
{{- $cloudConfig := or .cloudConfigSecret.name .cloudConfigPath }}

{{- if not .server.image.repository }}
{{- $faults = append $faults "server.image.repository is not set: no image is published yet, so build the Dockerfile and push it" }}
{{- end }}
{{- if eq (empty .cloudProvider) (empty .config) }}
{{- $faults = append $faults "set either cloudProvider or config" }}
{{- end }}
{{- if and .config $cloudConfig }}
{{- $faults = append $faults "a cloud-config file goes with cloudProvider, not with config" }}
{{- end }}
{{- if and .cloudConfigSecret.name .cloudConfigPath }}
{{- $faults = append $faults "set cloudConfigSecret.name or cloudConfigPath, not both" }}
{{- end }}
{{- if and .secretKeyRefNameOverride (ne .cloudProvider "exoscale") }}
{{- $faults = append $faults "secretKeyRefNameOverride is only for cloudProvider exoscale: use envFromSecret, cloudConfigSecret.name or extraVolumeSecrets" }}
{{- end }}
{{- if and .cloudProvider (ne .cloudProvider "exoscale") (not (or $cloudConfig .envFromSecret .extraEnvSecrets .extraEnv)) }}
{{- $faults = append $faults (printf "%s has no credentials: set cloudConfigSecret.name or envFromSecret" .cloudProvider) }}
{{- end }}
{{- if and .config.clouds (gt (len (.config.clouds | default list)) 1) .autoscalingGroups }}
{{- $faults = append $faults "autoscalingGroups does not say which cloud is meant: put the bounds in config" }}
{{- end }}
{{- if and .expanderPriorities (not (include "nodegroupkit.usesPriorities" $)) }}
{{- $faults = append $faults "expanderPriorities needs priority in extraArgs.expander" }}
{{- end }}
{{- if and (gt (int .replicaCount) 1) (include "nodegroupkit.noElection" $) }}
{{- $faults = append $faults "replicaCount above 1 needs leader election, or each autoscaler buys the same machines" }}
{{- end }}
{{- if and .rbac.create (hasKey .server.extraArgs "no-cluster") }}
{{- $faults = append $faults "server.extraArgs.no-cluster cannot be set with rbac.create, which gives the server the cluster's journal" }}
{{- end }}
{{- if not (or .rbac.serviceAccount.create .rbac.serviceAccount.name) }}
{{- $faults = append $faults "rbac.serviceAccount.name is not set, and rbac.serviceAccount.create is false" }}
{{- end }}

{{- range .autoscalingGroups }}
{{- if gt (int .minSize) (int .maxSize) }}
{{- $faults = append $faults (printf "group %s has a minSize above its maxSize" .name) }}
{{- end }}
{{- if eq $.Values.cloudProvider "datacrunch" }}
{{- if or (not .instanceType) (and .region .hostnamePrefix) }}
{{- $faults = append $faults (printf "group %s needs instanceType, and at most one of region and hostnamePrefix" .name) }}
{{- end }}
{{- else if or .instanceType .region .hostnamePrefix }}
{{- $faults = append $faults (printf "group %s: only cloudProvider datacrunch takes instanceType, region and hostnamePrefix" .name) }}
{{- end }}
{{- end }}

{{- $instead := dict "cloud-provider" "cloudProvider" "cloud" "cloudProvider" "config" "config" "cloud-config" "cloudConfigPath" "nodes" "autoscalingGroups" "node-group-auto-discovery" "autoscalingGroups" "namespace" "the release's namespace" "address" "the chart's ports" "listen" "the chart's ports" "http-listen" "the chart's ports" }}
{{- $flags := include "nodegroupkit.userArgs" $ | fromJsonArray }}
{{- range $key, $_ := .server.extraArgs }}
{{- $flags = append $flags (dict "name" (splitList "_" $key | first) "from" (printf "server.extraArgs.%s" $key)) }}
{{- end }}
{{- range $flag := $flags }}
{{- with get $instead $flag.name }}
{{- $faults = append $faults (printf "%s cannot be set: use %s" $flag.from .) }}
{{- end }}
{{- end }}

{{- end }}
{{- if $faults }}{{ printf "\n- %s" (join "\n- " $faults) | fail }}{{ end }}
{{- end }}
