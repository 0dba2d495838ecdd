# Values that the Cluster Autoscaler's own chart has keep their names here.
# docs/chart.md has an example for each cloud.

# --- The cloud. These values, Secrets and volumes reach only the server. ---

# scaleway, exoscale, huaweicloud, rancher or datacrunch. Set this or config.
cloudProvider: ""
# nodegroupkit's own configuration file, for one cloud or several. The server reloads it.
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
# Its flags. To repeat one, add _1, _2 and so on to the name. cloud-config goes to the server
# instead. kubeconfig goes to both, and so does the volume that holds that file.
# The chart sets a few that make it react quickly (templates/_quick.tpl), unless you set them.
extraArgs: {}
# More of its arguments, as a list: [--scan-interval=10s].
customArgs: []
# priority: [regular expressions of groups' names or IDs]. It needs "priority" in extraArgs.expander.
expanderPriorities: {}
priorityConfigMapAnnotations: {}
resources:
  requests:
    cpu: 100m
    memory: 300Mi
# Its own variables and volumes, written as in a pod's spec. It needs no cloud credentials.
autoscaler:
  env: []
  envFrom: []
  volumes: []
  volumeMounts: []
# A VerticalPodAutoscaler for its container. It needs that CRD.
vpa:
  enabled: false
  updateMode: Auto
  containerPolicy: {}
  recommender: default

# --- The pod. ---

replicaCount: 1
revisionHistoryLimit: 10
# Without leader election it is always Recreate.
updateStrategy: {}
deployment:
  annotations: {}
  # The default is that of the installed Deployment, or else the chart's name and the release's.
  selector: {}
nameOverride: ""
fullnameOverride: ""
additionalLabels: {}
podLabels: {}
podAnnotations: {}
priorityClassName: system-cluster-critical
dnsPolicy: ClusterFirst
dnsConfig: {}
# They run before the server starts.
initContainers: []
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
# It also takes minAvailable, annotations and selector.
podDisruptionBudget:
  maxUnavailable: 1

rbac:
  # It includes a Role in kube-system for the journal, which the server then insists on.
  create: true
  # Added to the ClusterRole, for optional features such as ProvisioningRequests.
  additionalRules: []
  annotations: {}
  serviceAccount:
    create: true
    name: ""
    annotations: {}

# More objects to install. Each is a template.
extraObjects: []

# --- Monitoring. ---

# For the metrics of both containers. The server's port is always server-http, 8087.
service:
  create: true
  type: ClusterIP
  servicePort: 8085
  portName: http
  labels: {}
  annotations: {}
  selector: {}
  clusterIP: ""
  externalIPs: []
  loadBalancerIP: ""
  loadBalancerSourceRanges: []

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
  # It also takes the lists relabelings and metricRelabelings.

# A PrometheusRule with rules of your own. All but enabled and rules also apply to alerts.
prometheusRule:
  enabled: false
  # A template.
  rules: []
  # The default is the release's.
  namespace: ""
  # Its labels, by which a Prometheus selects it.
  additionalLabels: {}
  interval: ""

# The chart's own alerts, in that PrometheusRule. See docs/alerts.md.
alerts:
  enabled: false
  # Selects the server's series, as in job="autoscaler". The default fits serviceMonitor.
  matchers: ""
  # Added to each alert.
  labels: {}
  # Names of alerts to leave out.
  omit: []

# A ConfigMap with the Grafana dashboard, for Grafana's sidecar to load.
dashboard:
  enabled: false
  # The default is the release's.
  namespace: ""
  labels:
    grafana_dashboard: "1"
  annotations: {}
