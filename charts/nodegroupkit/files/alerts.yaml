# The chart puts the release's label matchers in place of $release.
#
# A standby replica has no cloud or group series, and after a change of leader two replicas
# have them for a few minutes. So no rule counts pods, and each aggregates them away.

- alert: NodegroupkitNotScaling
  expr: absent(nodegroupkit_cloud_up{$release})
  for: 10m
  labels: {severity: critical}
  annotations:
    summary: No autoscaler is calling the server, so no group grows or shrinks.
    description: |
      See whether the pod runs, and read the logs of both its containers.
      If it is Pending for want of a node, add one with "nodegroupctl resize".
      If it runs, see who holds the autoscaler's Lease, and whether Prometheus reaches port 8087.

- alert: NodegroupkitCloudDown
  expr: max by (cloud, prefix) (nodegroupkit_cloud_up{$release}) == 0
  for: 10m
  labels: {severity: critical}
  annotations:
    summary: "{{ $labels.cloud }}{{ with $labels.prefix }} ({{ . }}){{ end }} cannot be read, so its groups keep their size."
    description: |
      The server's log has the cloud's error. Other clouds go on scaling.
      If the key is refused, put a new one in the Secret: no restart is needed.
      Otherwise see the cloud's status page, and run "nodegroupctl doctor".

- alert: NodegroupkitGroupUnreadable
  expr: max(nodegroupkit_groups_readable{$release}) == 0 unless on () nodegroupkit_cloud_up{$release} == 0
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: A group cannot be read, or two groups have one ID, so it is not scaled.
    description: |
      The server's log and "nodegroupctl doctor" name the group and the error.
      If two clouds have a group of the same ID, give one of the clouds a prefix.

- alert: NodegroupkitConfigRejected
  expr: min(nodegroupkit_config_reload_successful{$release}) == 0
  for: 5m
  labels: {severity: warning}
  annotations:
    summary: The server refused its new configuration, and still runs on the old one.
    description: |
      The server's log says what is wrong. Mend it, or run "helm rollback".
      Do not restart the pod first: a new one may not start with this configuration.

# The autoscaler waits up to 30 minutes before it tries a group again. The window is longer
# than that, and "for" is longer still, so that it fires only if failures go on.
- alert: NodegroupkitScaleUpsFailing
  expr: sum by (cloud, group, group_name, reason) (increase(nodegroupkit_scale_up_failures_total{$release,reason!="no_capacity"}[35m])) > 0
  for: 1h
  labels: {severity: warning}
  annotations:
    summary: "Scale-ups of {{ $labels.group_name }} on {{ $labels.cloud }} keep failing ({{ $labels.reason }})."
    description: |
      For "quota", have the cloud raise it, or lower the group's maximum.
      For "other", the server's log and "nodegroupctl nodes" have the cloud's message.
      Pods that fit no other group stay Pending until then.

- alert: NodegroupkitDeletesFailing
  expr: |
    sum by (cloud, group, group_name) (increase(nodegroupkit_writes_total{$release,kind="delete",outcome!="accepted"}[20m])) > 0
    unless
    sum by (cloud, group, group_name) (increase(nodegroupkit_writes_total{$release,kind="delete",outcome="accepted"}[20m])) > 0
  for: 30m
  labels: {severity: warning}
  annotations:
    summary: "Nodes of {{ $labels.group_name }} on {{ $labels.cloud }} cannot be deleted, and are still billed."
    description: |
      The server's log names the nodes and has the cloud's answer to each delete.
      Check that the key may delete, and that the machines are not locked or protected.
      The autoscaler drains a node before each try, so its pods may be moved again and again.
