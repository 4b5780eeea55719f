# Unit tests of the chart's alerts, for promtool.
rule_files: [../../../charts/nsonboard/files/alerts.yaml]
tests:
  - name: a healthy installation fires nothing, though it holds pods for seconds
    interval: 1m
    input_series:
      - {series: 'nsonboard_namespaces{phase="Active"}', values: 40x120}
      - {series: 'nsonboard_namespaces{phase="Failed"}', values: 1x120} # a tenant's bad label
      - {series: 'nsonboard_stuck_parts{component="a",why="failed"}', values: 0x30 1x5 0x85}
      - {series: 'nsonboard_stuck_parts{component="a",why="waiting"}', values: 0x30 9x5 0x85}
      - {series: 'nsonboard_stuck_parts{component="a",why="paused"}', values: 1x120}
      - {series: nsonboard_nats_connected, values: 1x120}
      - {series: nsonboard_publish_failures_total, values: 3x120}
      - {series: 'nsonboard_component_ready{component="a"}', values: 1x120}
      - {series: 'nsonboard_backlog{component="a"}', values: 1x120}
      - {series: 'nsonboard_rollout_halted{component="a"}', values: 0x120}
      - {series: 'nsonboard_removals_held{component="a"}', values: 0x120}
      - {series: 'nsonboard_repairs_total{component="a"}', values: 0x30 500x90} # someone deleted an object everywhere, once
      - {series: 'nsonboard_admission_duration_seconds_bucket{webhook="pods",le="1"}', values: 0x120}
      - {series: 'nsonboard_admission_duration_seconds_bucket{webhook="pods",le="+Inf"}', values: 0+9x120}
      - {series: nsonboard_certificate_expiry_timestamp_seconds, values: 2592000x120}
    promql_expr_test:
      - {expr: 'max_over_time(ALERTS{alertstate="firing"}[2h])', eval_time: 2h, exp_samples: []}

  - name: each fault fires its alert
    interval: 1m
    input_series:
      - {series: 'nsonboard_namespaces{phase="Failed"}', values: 2x120}
      - {series: nsonboard_nats_connected, values: 0x120}
      - {series: nsonboard_publish_failures_total, values: 0+1x120}
      - {series: 'nsonboard_component_ready{component="a"}', values: 0x120}
      - {series: 'nsonboard_stuck_parts{component="a",why="failed"}', values: 2x120}
      - {series: 'nsonboard_stuck_parts{component="b",why="failed"}', values: 1x120}
      - {series: 'nsonboard_stuck_parts{component="a",why="waiting"}', values: 2x120}
      - {series: 'nsonboard_stuck_parts{component="a",why="expired"}', values: 1x120}
      - {series: 'nsonboard_rollout_halted{component="a"}', values: 1x120}
      - {series: 'nsonboard_removals_held{component="a"}', values: 30x120}
      - {series: 'nsonboard_repairs_total{component="a"}', values: 0+3x120}
      - {series: 'nsonboard_admission_duration_seconds_bucket{webhook="namespaces",le="1"}', values: 0x120}
      - {series: 'nsonboard_admission_duration_seconds_bucket{webhook="namespaces",le="+Inf"}', values: 0+9x120}
      - {series: nsonboard_certificate_expiry_timestamp_seconds, values: 86400x120}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="NsonboardNamespacesFailed"}', value: 2}
          - {labels: '{alertname="NsonboardExpiryMissed"}', value: 1}
          - {labels: '{alertname="NsonboardNATSDisconnected"}', value: 1}
          - {labels: '{alertname="NsonboardPublishesFailing"}', value: 1}
          - {labels: '{alertname="NsonboardComponentNotReady"}', value: 1}
          - {labels: '{alertname="NsonboardBacklogStuck"}', value: 1}
          - {labels: '{alertname="NsonboardRolloutHalted"}', value: 1}
          - {labels: '{alertname="NsonboardRemovalsHeld"}', value: 1}
          - {labels: '{alertname="NsonboardSteadyRepairs"}', value: 1}
          - {labels: '{alertname="NsonboardAdmissionSlow"}', value: 1}
          - {labels: '{alertname="NsonboardCertificateExpiring"}', value: 1}

  - name: a replica that does not lead is no leader
    interval: 1m
    input_series:
      - {series: nsonboard_nats_connected, values: 1x10}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{alertname="NsonboardNoLeader"}', value: 1}]

  - name: a pause alerts after a day, across a change of leader
    interval: 1m
    input_series:
      - {series: 'nsonboard_stuck_parts{component="a",why="paused",pod="one"}', values: 1x600 stale}
      - {series: 'nsonboard_stuck_parts{component="a",why="paused",pod="two"}', values: _x603 1x900}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="NsonboardPartsPaused",alertstate="firing"})', eval_time: 23h, exp_samples: []}
      - {expr: 'count(ALERTS{alertname="NsonboardPartsPaused",alertstate="firing"})', eval_time: 24h10m, exp_samples: [{labels: '{}', value: 1}]}
