groups:
  - name: nsonboard
    rules:
      - alert: NsonboardNoLeader
        expr: absent(nsonboard_namespaces)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of nsonboard leads, so no namespace is onboarded or repaired.
          runbook_url: https://github.com/nsonboard/nsonboard/blob/main/docs/operations.md#nsonboardnoleader
      - alert: NsonboardNATSDisconnected
        expr: nsonboard_nats_connected == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has no connection to NATS."
          runbook_url: https://github.com/nsonboard/nsonboard/blob/main/docs/operations.md#nsonboardnatsdisconnected
      - alert: NsonboardPublishesFailing
        expr: sum(rate(nsonboard_publish_failures_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: JetStream does not confirm nsonboard's publishes.
          runbook_url: https://github.com/nsonboard/nsonboard/blob/main/docs/operations.md#nsonboardpublishesfailing
      - alert: NsonboardComponentNotReady
        expr: max by (component) (nsonboard_component_ready) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Component {{ $labels.component }} cannot work.
          runbook_url: https://github.com/nsonboard/nsonboard/blob/main/docs/operations.md#nsonboardcomponentnotready
      - alert: NsonboardNamespacesFailed
        expr: max by (component) (nsonboard_stuck_parts{why="failed"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Component {{ $labels.component }} fails in {{ $value }} namespaces, and not by their tenants' fault.
          runbook_url: https://github.com/nsonboard/nsonboard/blob/main/docs/operations.md#nsonboardnamespacesfailed
      - alert: NsonboardBacklogStuck
        expr: max by (component) (nsonboard_stuck_parts{why="waiting"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Component {{ $labels.component }} has had unfinished parts for an hour, and now has {{ $value }}.
          runbook_url: https://github.com/nsonboard/nsonboard/blob/main/docs/operations.md#nsonboardbacklogstuck
      - alert: NsonboardPartsPaused
        # The range bridges a change of leader, which would start the day anew.
        expr: max by (component) (max_over_time(nsonboard_stuck_parts{why="paused"}[5m])) > 0
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: Component {{ $labels.component }} has had paused or suspended parts for a day, and now has {{ $value }}.
          runbook_url: https://github.com/nsonboard/nsonboard/blob/main/docs/operations.md#nsonboardpartspaused
      - alert: NsonboardExpiryMissed
        expr: max by (component) (nsonboard_stuck_parts{why="expired"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A failure or a pause of Component {{ $labels.component }} keeps something that has expired in {{ $value }} namespaces.
          runbook_url: https://github.com/nsonboard/nsonboard/blob/main/docs/operations.md#nsonboardexpirymissed
      - alert: NsonboardRolloutHalted
        expr: max by (component) (nsonboard_rollout_halted) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Failures have halted the rollout of Component {{ $labels.component }}.
          runbook_url: https://github.com/nsonboard/nsonboard/blob/main/docs/operations.md#nsonboardrollouthalted
      - alert: NsonboardRemovalsHeld
        expr: max by (component) (nsonboard_removals_held) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Removing Component {{ $labels.component }} from {{ $value }} namespaces waits for approval.
          runbook_url: https://github.com/nsonboard/nsonboard/blob/main/docs/operations.md#nsonboardremovalsheld
      - alert: NsonboardSteadyRepairs
        # A fight that nsonboard has slowed down still takes three repairs a minute.
        expr: sum by (component) (rate(nsonboard_repairs_total[10m])) * 60 > 0.5
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Someone keeps changing the objects of Component {{ $labels.component }}.
          runbook_url: https://github.com/nsonboard/nsonboard/blob/main/docs/operations.md#nsonboardsteadyrepairs
      - alert: NsonboardAdmissionSlow
        # The pod webhook is left out, as it holds requests on purpose.
        expr: |
          histogram_quantile(0.99, sum by (webhook, le) (
            rate(nsonboard_admission_duration_seconds_bucket{webhook!="pods"}[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One in a hundred calls of the {{ $labels.webhook }} webhook takes over 500 ms.
          runbook_url: https://github.com/nsonboard/nsonboard/blob/main/docs/operations.md#nsonboardadmissionslow
      - alert: NsonboardCertificateExpiring
        expr: nsonboard_certificate_expiry_timestamp_seconds - time() < 7 * 24 * 3600
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: The webhook certificate of {{ $labels.instance }} ends within a week.
          runbook_url: https://github.com/nsonboard/nsonboard/blob/main/docs/operations.md#nsonboardcertificateexpiring
