{{/* Refuses, all at once, values that are missing or that would be ignored. */}}
{{- define "nodegroupkit.check" -}}
{{- $faults := list }}
{{- with .Values }}
{{- $cloudConfigPath := include "nodegroupkit.cloudConfigPath" $ }}
{{- $cloudConfig := or .cloudConfigSecret.name $cloudConfigPath }}
{{- $kubeconfig := include "nodegroupkit.kubeconfig" $ }}

{{- if not .server.image.repository }}
{{- $faults = append $faults "server.image.repository is not set: no image is published yet, so build the Dockerfile and push it" }}
{{- end }}
{{- if eq (empty .cloudProvider) (empty .config) }}
{{- $faults = append $faults "set either cloudProvider or config" }}
{{- end }}
{{- if and .config $cloudConfig }}
{{- $faults = append $faults "a cloud-config file goes with cloudProvider, not with config" }}
{{- end }}
{{- if and .cloudConfigSecret.name $cloudConfigPath }}
{{- $faults = append $faults "set cloudConfigSecret.name or the file's path (cloudConfigPath or extraArgs.cloud-config), not both" }}
{{- end }}
{{- if and .cloudConfigPath (ne .cloudConfigPath $cloudConfigPath) }}
{{- $faults = append $faults "cloudConfigPath and the flag cloud-config name different files: keep one" }}
{{- end }}
{{- if and .secretKeyRefNameOverride (ne .cloudProvider "exoscale") }}
{{- $faults = append $faults "secretKeyRefNameOverride is only for cloudProvider exoscale: use envFromSecret, cloudConfigSecret.name or extraVolumeSecrets" }}
{{- end }}
{{- if and .cloudProvider (ne .cloudProvider "exoscale") (not (or $cloudConfig .envFromSecret .extraEnvSecrets .extraEnv)) }}
{{- $faults = append $faults (printf "%s has no credentials: set cloudConfigSecret.name or envFromSecret" .cloudProvider) }}
{{- end }}
{{- if and .config (gt (len (.config.clouds | default list)) 1) .autoscalingGroups }}
{{- $faults = append $faults "autoscalingGroups does not say which cloud is meant: put the bounds in config" }}
{{- end }}
{{- if and .expanderPriorities (not (include "nodegroupkit.usesPriorities" $)) }}
{{- $faults = append $faults "expanderPriorities needs priority in extraArgs.expander" }}
{{- end }}
{{- if and (gt (int .replicaCount) 1) (include "nodegroupkit.noElection" $) }}
{{- $faults = append $faults "replicaCount above 1 needs leader election, or each autoscaler buys the same machines" }}
{{- end }}
{{- if and (include "nodegroupkit.recreates" $) .updateStrategy (or .updateStrategy.rollingUpdate (eq (get .updateStrategy "type") "RollingUpdate")) }}
{{- $faults = append $faults "updateStrategy cannot have a rolling update with type Recreate, or without leader election, where both pods would buy the same machines" }}
{{- end }}
{{- if and .serviceMonitor.enabled (not .service.create) }}
{{- $faults = append $faults "serviceMonitor.enabled needs service.create" }}
{{- end }}
{{- if or (eq (int .service.servicePort) 8087) (eq .service.portName "server-http") }}
{{- $faults = append $faults "service.servicePort 8087 and service.portName server-http are the server's: choose another" }}
{{- end }}
{{- if and $kubeconfig (not (include "nodegroupkit.kubeconfigMount" $)) }}
{{- $faults = append $faults (printf "no volume holds the kubeconfig %s: mount its Secret with extraVolumeSecrets" $kubeconfig) }}
{{- end }}
{{- if and .rbac.create (hasKey (.server.extraArgs | default dict) "no-cluster") }}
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

{{- $instead := dict "cloud-provider" "cloudProvider" "cloud" "cloudProvider" "config" "config" "nodes" "autoscalingGroups" "node-group-auto-discovery" "autoscalingGroups" "kubernetes" "extraArgs.kubeconfig" "address" "the chart's ports" "listen" "the chart's ports" "http-listen" "the chart's ports" }}
{{- /* In another cluster the release's namespace need not exist, and the chart's Role does not apply. */}}
{{- $autoscalerInstead := merge (ternary (dict "namespace" "the release's namespace") dict (empty $kubeconfig)) $instead }}
{{- range $flag := include "nodegroupkit.userArgs" $ | fromJsonArray }}
{{- with get $autoscalerInstead $flag.name }}
{{- $faults = append $faults (printf "%s cannot be set: use %s" $flag.from .) }}
{{- end }}
{{- end }}
{{- $sameCluster := "extraArgs.kubeconfig, so that the journal is in the autoscaler's cluster" }}
{{- $serverInstead := merge (dict "cloud-config" "cloudConfigPath" "namespace" "the release's namespace" "kubeconfig" $sameCluster "context" $sameCluster) $instead }}
{{- range $key, $_ := .server.extraArgs }}
{{- with splitList "_" $key | first | get $serverInstead }}
{{- $faults = append $faults (printf "server.extraArgs.%s cannot be set: use %s" $key .) }}
{{- end }}
{{- end }}

{{- $volumes := list }}
{{- range include "nodegroupkit.volumes" $ | fromYamlArray }}
{{- if has .name $volumes }}
{{- $faults = append $faults (printf "the pod already has a volume named %s: rename yours" .name) }}
{{- end }}
{{- $volumes = append $volumes .name }}
{{- end }}
{{- range concat (.extraVolumeMounts | default list) (.autoscaler.volumeMounts | default list) }}
{{- if not (has .name $volumes) }}
{{- $faults = append $faults (printf "a mount names the volume %s, but the pod has only %s" .name (join ", " $volumes)) }}
{{- end }}
{{- end }}

{{- end }}
{{- range list "nodegroupkit.upstreamFaults" "nodegroupkit.upgradeFaults" "nodegroupkit.priorityFaults" "nodegroupkit.alertFaults" }}
{{- $faults = concat $faults (include . $ | splitList "\n" | compact) }}
{{- end }}
{{- if $faults }}{{ printf "\n- %s" (join "\n- " $faults) | fail }}{{ end }}
{{- end }}
