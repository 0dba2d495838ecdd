# Values that the Cluster Autoscaler's own chart has keep their names here.
# docs/chart.md has an example for each cloud.

# --- The cloud. These values, Secrets and volumes reach only the server. ---

# scaleway, exoscale, huaweicloud, rancher or datacrunch. Set this or config.
cloudProvider: ""
# nodegroupkit's own configuration file, for one cloud or several.
config: {}

# Bounds: name, minSize, maxSize. DataCrunch also takes instanceType, and region or hostnamePrefix.
autoscalingGroups: []

# Exoscale's Secret, with the keys api-key, api-secret and api-zone.
# The default is <release>-exoscale-cluster-autoscaler. Set EXOSCALE_SKS_CLUSTER_ID in
# extraEnv too: without it, pools are found only through their nodes.
secretKeyRefNameOverride: ""
# A Secret that holds the cloud-config file of the cloud's existing provider.
cloudConfigSecret:
  name: ""
  key: cloud-config
# Or the path of that file in one of the volumes below.
cloudConfigPath: ""

# A Secret or ConfigMap whose keys are variables.
envFromSecret: ""
envFromConfigMap: ""
# VARIABLE: value
extraEnv: {}
# VARIABLE: {name, key}
extraEnvSecrets: {}
extraEnvConfigMaps: {}
# volume name: {name, mountPath, items}
extraVolumeSecrets: {}
extraVolumes: []
extraVolumeMounts: []

# --- The server: nodegroupctl serve, beside the autoscaler. ---

server:
  image:
    # Required. No image is published yet: build the Dockerfile and push it.
    repository: ""
    # The default is the chart's appVersion.
    tag: ""
    pullPolicy: IfNotPresent
  # Flags of nodegroupctl serve, such as log-level or gpu-label.
  extraArgs: {}
  resources:
    requests:
      cpu: 10m
      memory: 64Mi

# --- The autoscaler. ---

image:
  repository: registry.k8s.io/autoscaling/cluster-autoscaler
  # The default is the first release for the cluster's minor version, such as v1.34.0.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets, for both images.
  pullSecrets: []
# Its flags. To repeat one, add _1, _2 and so on to the name.
# The chart sets a few that make it react quickly (templates/_quick.tpl), unless you set them.
extraArgs: {}
# More of its arguments, as a list: [--scan-interval=10s].
customArgs: []
# priority: [patterns of group IDs]. It needs "priority" in extraArgs.expander.
expanderPriorities: {}
resources:
  requests:
    cpu: 100m
    memory: 300Mi

# --- The pod. ---

replicaCount: 1
nameOverride: ""
fullnameOverride: ""
additionalLabels: {}
podLabels: {}
podAnnotations: {}
priorityClassName: system-cluster-critical
dnsPolicy: ClusterFirst
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
containerSecurityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
# Without it the autoscaler cannot drain the node that it runs on in kube-system.
podDisruptionBudget:
  maxUnavailable: 1

rbac:
  # It includes a Role in kube-system for the journal, which the server then insists on.
  create: true
  # Added to the ClusterRole, for optional features such as ProvisioningRequests.
  additionalRules: []
  serviceAccount:
    create: true
    name: ""
    annotations: {}

# Scrapes the autoscaler and the server. It needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 10s
  # The default is the release's.
  namespace: ""
  # Its labels, by which a Prometheus selects it.
  selector:
    release: prometheus-operator
  annotations: {}
  relabelings: []
  metricRelabelings: []
