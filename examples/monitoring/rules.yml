# Alert rules for Prometheus. Route them by `owner`: source, publisher or tidegate.
groups:
  - name: tidegate
    rules:
      - alert: TidegateFeatureStale
        expr: tidegate_alert_open == 1
        labels: { severity: page }
        annotations:
          summary: "{{ or $labels.feature $labels.source }}{{ with $labels.slice }} in {{ . }}{{ end }} is stale: page the owner, {{ $labels.owner }}"

      - alert: TidegateSourceSilent
        expr: increase(tidegate_records_total[15m]) == 0 and tidegate_source_paused == 0
        for: 15m
        labels: { severity: ticket, owner: source }
        annotations:
          summary: "{{ $labels.source }} has delivered no record for at least 15 minutes"

      - alert: TidegateSourceUnreachable
        expr: tidegate_partitions{state="unreachable"} > 0
        for: 2m
        labels: { severity: page, owner: source }
        annotations:
          summary: "Partitions of {{ $labels.source }} cannot be reached"

      - alert: TidegateRecordsRejected
        expr: >-
          rate(tidegate_rejected_records_total[5m])
          / (rate(tidegate_rejected_records_total[5m]) + rate(tidegate_records_total[5m])) > 0.01
        for: 5m
        labels: { severity: ticket, owner: source }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the records of {{ $labels.source }} are rejected"

      - alert: TidegateRecordsLate
        expr: rate(tidegate_late_records_total[5m]) / rate(tidegate_records_total[5m]) > 0.01
        for: 15m
        labels: { severity: ticket, owner: source }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the records of {{ $labels.source }} are late"

      - alert: TidegateDecisionsDegraded
        expr: rate(tidegate_degraded_decisions_total[5m]) / rate(tidegate_decisions_total[5m]) > 0.05
        for: 5m
        labels: { severity: page, owner: tidegate }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the decisions of {{ $labels.trigger }} are degraded"

      - alert: TidegateTriggerStuck
        expr: >-
          tidegate_oldest_held_seconds > clamp_min(2 * (tidegate_timeout_seconds < Inf), 60)
          or tidegate_oldest_held_seconds > 3600 and tidegate_timeout_seconds == Inf
        for: 5m
        labels: { severity: page, owner: tidegate }
        annotations:
          summary: "A trigger of {{ $labels.trigger }} has been held too long: ask the console for `pending` and `why`"

      - alert: TidegateBackpressure
        expr: tidegate_backpressure == 1
        for: 5m
        labels: { severity: page, owner: tidegate }
        annotations:
          summary: "Reading is slowed down by {{ $labels.cause }}"

      - alert: TidegateSourcePaused
        expr: tidegate_source_paused == 1
        for: 30m
        labels: { severity: ticket, owner: tidegate }
        annotations:
          summary: "{{ $labels.source }} has been paused for 30 minutes"

      - alert: TidegateCheckpointsSlow
        expr: tidegate_checkpoint_duration_seconds > 10
        for: 10m
        labels: { severity: ticket, owner: tidegate }
        annotations:
          summary: "Checkpoints take more than 10 seconds"

      - alert: TidegateNotReady
        expr: tidegate_ready == 0
        for: 15m
        labels: { severity: page, owner: tidegate }
        annotations:
          summary: "{{ $labels.instance }} has not been ready for 15 minutes"

      - alert: TidegateDown
        expr: up{job="tidegate"} == 0
        for: 2m
        labels: { severity: page, owner: tidegate }
        annotations:
          summary: "{{ $labels.instance }} does not answer"
