# For "promtool test rules". The Go test renders rules.yaml beside it, for job "ca" in namespace "ns".
# Each case asks which alerts fire, so it also shows that no other does.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: a standby replica, a change of leader, a sold-out group and another release's trouble wake nobody
    interval: 1m
    input_series:
      - {series: 'nodegroupkit_cloud_up{namespace="ns",job="ca",pod="a",cloud="scaleway"}', values: 1x30 stale}
      - {series: 'nodegroupkit_cloud_up{namespace="ns",job="ca",pod="b",cloud="scaleway"}', values: _x33 1x60}
      - {series: 'nodegroupkit_groups_readable{namespace="ns",job="ca",pod="a"}', values: 1x30 stale}
      - {series: 'nodegroupkit_groups_readable{namespace="ns",job="ca",pod="b"}', values: _x33 1x60}
      - {series: 'nodegroupkit_config_reload_successful{namespace="ns",job="ca",pod="a"}', values: 1x90}
      - {series: 'nodegroupkit_config_reload_successful{namespace="ns",job="ca",pod="b"}', values: 1x90}
      - {series: 'nodegroupkit_scale_up_failures_total{namespace="ns",job="ca",cloud="scaleway",group="1",group_name="gpu",reason="no_capacity"}', values: 0+1x90}
      - {series: 'nodegroupkit_cloud_up{namespace="ns",job="other",cloud="rancher"}', values: 0x90}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[90m])', eval_time: 90m, exp_samples: []}

  - name: only standby replicas are left
    interval: 1m
    input_series:
      - {series: 'nodegroupkit_cloud_up{namespace="ns",job="ca",pod="a",cloud="scaleway"}', values: 1x4 stale}
      - {series: 'nodegroupkit_config_reload_successful{namespace="ns",job="ca",pod="b"}', values: 1x30}
      - {series: 'nodegroupkit_cloud_up{namespace="ns",job="other",cloud="scaleway"}', values: 1x30}
    promql_expr_test:
      - {expr: &firing 'sum without (alertstate, namespace, job) (ALERTS{alertstate="firing",namespace="ns",job="ca"})', eval_time: 14m, exp_samples: []}
      - {expr: *firing, eval_time: 15m, exp_samples: [{labels: '{alertname="NodegroupkitNotScaling",severity="critical"}', value: 1}]}

  - name: one of two clouds is down, which is one alert and not two
    interval: 1m
    input_series:
      - {series: 'nodegroupkit_cloud_up{namespace="ns",job="ca",cloud="scaleway"}', values: 1x40}
      - {series: 'nodegroupkit_cloud_up{namespace="ns",job="ca",cloud="scaleway",prefix="eu-"}', values: 0x30 1x9}
      - {series: 'nodegroupkit_groups_readable{namespace="ns",job="ca"}', values: 0x30 1x9}
    promql_expr_test:
      - {expr: *firing, eval_time: 9m, exp_samples: []}
      - {expr: *firing, eval_time: 30m, exp_samples: [{labels: '{alertname="NodegroupkitCloudDown",severity="critical",cloud="scaleway",prefix="eu-"}', value: 1}]}
      - {expr: *firing, eval_time: 31m, exp_samples: []}

  - name: a group cannot be read while its cloud answers
    interval: 1m
    input_series:
      - &up {series: 'nodegroupkit_cloud_up{namespace="ns",job="ca",cloud="scaleway"}', values: 1x120}
      - {series: 'nodegroupkit_groups_readable{namespace="ns",job="ca"}', values: 0x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 14m, exp_samples: []}
      - {expr: *firing, eval_time: 15m, exp_samples: [{labels: '{alertname="NodegroupkitGroupUnreadable",severity="warning"}', value: 1}]}

  - name: one replica refuses the configuration
    interval: 1m
    input_series:
      - *up
      - {series: 'nodegroupkit_config_reload_successful{namespace="ns",job="ca",pod="a"}', values: 1x30}
      - {series: 'nodegroupkit_config_reload_successful{namespace="ns",job="ca",pod="b"}', values: 0x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - {expr: *firing, eval_time: 5m, exp_samples: [{labels: '{alertname="NodegroupkitConfigRejected",severity="warning"}', value: 1}]}

  - name: one group fails at every try as the autoscaler backs off, and another only twice
    interval: 5m
    input_series:
      - *up
      - {series: 'nodegroupkit_scale_up_failures_total{namespace="ns",job="ca",cloud="scaleway",group="1",group_name="gpu",reason="quota"}', values: 0 1 2x1 3x3 4x5 5x5 6x5}
      - {series: 'nodegroupkit_scale_up_failures_total{namespace="ns",job="ca",cloud="scaleway",group="2",group_name="web",reason="other"}', values: 0 3 6x22}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing",group="2"}[2h])', eval_time: 110m, exp_samples: []}
      - {expr: *firing, eval_time: 60m, exp_samples: []}
      - expr: *firing
        eval_time: 70m
        exp_samples: [{labels: '{alertname="NodegroupkitScaleUpsFailing",severity="warning",cloud="scaleway",group="1",group_name="gpu",reason="quota"}', value: 1}]

  - name: every delete of one group is refused, some of a second, and one of a third
    interval: 5m
    input_series:
      - *up
      - {series: 'nodegroupkit_writes_total{namespace="ns",job="ca",cloud="scaleway",group="1",group_name="gpu",kind="delete",outcome="refused"}', values: 0 1x1 2x1 3x1 4x1 5x1}
      - {series: 'nodegroupkit_writes_total{namespace="ns",job="ca",cloud="scaleway",group="1",group_name="gpu",kind="delete",outcome="accepted"}', values: 7x10}
      - {series: 'nodegroupkit_writes_total{namespace="ns",job="ca",cloud="scaleway",group="1",group_name="gpu",kind="grow",outcome="accepted"}', values: 0+1x10}
      - {series: 'nodegroupkit_writes_total{namespace="ns",job="ca",cloud="scaleway",group="2",group_name="web",kind="delete",outcome="refused"}', values: 0+1x10}
      - {series: 'nodegroupkit_writes_total{namespace="ns",job="ca",cloud="scaleway",group="2",group_name="web",kind="delete",outcome="accepted"}', values: 0+1x10}
      - {series: 'nodegroupkit_writes_total{namespace="ns",job="ca",cloud="scaleway",group="3",group_name="db",kind="delete",outcome="unknown"}', values: 0 1x9}
    promql_expr_test:
      - {expr: *firing, eval_time: 30m, exp_samples: []}
      - expr: *firing
        eval_time: 40m
        exp_samples: [{labels: '{alertname="NodegroupkitDeletesFailing",severity="warning",cloud="scaleway",group="1",group_name="gpu"}', value: 1}]
