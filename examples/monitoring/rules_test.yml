# promtool test rules examples/monitoring/rules_test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: A stale slice names its owner
    interval: 1m
    input_series:
      - { series: 'tidegate_alert_open{feature="risk",source="risks",slice="eu",owner="publisher"}', values: _ _ 1 1 stale }
    alert_rule_test:
      - { alertname: TidegateFeatureStale, eval_time: 1m, exp_alerts: [] }
      - alertname: TidegateFeatureStale
        eval_time: 2m
        exp_alerts:
          - exp_labels: { feature: risk, source: risks, slice: eu, severity: page, owner: publisher }
            exp_annotations: { summary: "risk in eu is stale: page the owner, publisher" }

  - name: A job that is up and reads nothing is seen
    interval: 1m
    input_series:
      - { series: 'tidegate_records_total{source="risks"}', values: 0x30 }
      - { series: 'tidegate_source_paused{source="risks"}', values: 0x30 }
      - { series: 'tidegate_records_total{source="orders"}', values: 0+5x30 }
      - { series: 'tidegate_source_paused{source="orders"}', values: 0x30 }
      - { series: 'tidegate_records_total{source="rested"}', values: 7x30 }
      - { series: 'tidegate_source_paused{source="rested"}', values: 1x30 }
    alert_rule_test:
      - { alertname: TidegateSourceSilent, eval_time: 10m, exp_alerts: [] }
      - alertname: TidegateSourceSilent
        eval_time: 20m
        exp_alerts:
          - exp_labels: { source: risks, severity: ticket, owner: source }
            exp_annotations: { summary: "risks has delivered no record for at least 15 minutes" }

  - name: Unreachable partitions page, and ones that are behind do not
    interval: 1m
    input_series:
      - { series: 'tidegate_partitions{source="risks",state="unreachable"}', values: 0 2x5 }
      - { series: 'tidegate_partitions{source="risks",state="behind"}', values: 3x6 }
    alert_rule_test:
      - { alertname: TidegateSourceUnreachable, eval_time: 2m, exp_alerts: [] }
      - alertname: TidegateSourceUnreachable
        eval_time: 4m
        exp_alerts:
          - exp_labels: { source: risks, state: unreachable, severity: page, owner: source }
            exp_annotations: { summary: "Partitions of risks cannot be reached" }

  - name: Rejects count by their share
    interval: 1m
    input_series:
      - { series: 'tidegate_records_total{source="risks"}', values: 0+100x20 }
      - { series: 'tidegate_rejected_records_total{source="risks"}', values: 0+25x20 }
      - { series: 'tidegate_records_total{source="orders"}', values: 0+10000x20 }
      - { series: 'tidegate_rejected_records_total{source="orders"}', values: 0+25x20 }
    alert_rule_test:
      - { alertname: TidegateRecordsRejected, eval_time: 3m, exp_alerts: [] }
      - alertname: TidegateRecordsRejected
        eval_time: 15m
        exp_alerts:
          - exp_labels: { source: risks, severity: ticket, owner: source }
            exp_annotations: { summary: "20% of the records of risks are rejected" }

  - name: Late records count by their share
    interval: 1m
    input_series:
      - { series: 'tidegate_records_total{source="risks"}', values: 0+100x20 }
      - { series: 'tidegate_late_records_total{source="risks"}', values: 0+50x20 }
    alert_rule_test:
      - { alertname: TidegateRecordsLate, eval_time: 10m, exp_alerts: [] }
      - alertname: TidegateRecordsLate
        eval_time: 20m
        exp_alerts:
          - exp_labels: { source: risks, severity: ticket, owner: source }
            exp_annotations: { summary: "50% of the records of risks are late" }

  - name: Degraded decisions count by their share
    interval: 1m
    input_series:
      - { series: 'tidegate_decisions_total{trigger="review"}', values: 0+100x20 }
      - { series: 'tidegate_degraded_decisions_total{trigger="review"}', values: 0+10x20 }
      - { series: 'tidegate_decisions_total{trigger="login"}', values: 0+100x20 }
      - { series: 'tidegate_degraded_decisions_total{trigger="login"}', values: 0+1x20 }
    alert_rule_test:
      - { alertname: TidegateDecisionsDegraded, eval_time: 3m, exp_alerts: [] }
      - alertname: TidegateDecisionsDegraded
        eval_time: 15m
        exp_alerts:
          - exp_labels: { trigger: review, severity: page, owner: tidegate }
            exp_annotations: { summary: "10% of the decisions of review are degraded" }

  - name: A trigger is stuck long after its timeout, and not before
    interval: 1m
    input_series:
      - { series: 'tidegate_oldest_held_seconds{trigger="review"}', values: 0+60x20 }
      - { series: 'tidegate_timeout_seconds{trigger="review"}', values: 3x20 }
      - { series: 'tidegate_oldest_held_seconds{trigger="patient"}', values: 0+60x20 }
      - { series: 'tidegate_timeout_seconds{trigger="patient"}', values: 7200x20 }
    alert_rule_test:
      - { alertname: TidegateTriggerStuck, eval_time: 5m, exp_alerts: [] }
      - alertname: TidegateTriggerStuck
        eval_time: 10m
        exp_alerts:
          - exp_labels: { trigger: review, severity: page, owner: tidegate }
            exp_annotations: { summary: "A trigger of review has been held too long: ask the console for `pending` and `why`" }

  - name: Without a timeout a trigger is stuck after an hour
    interval: 1m
    input_series:
      - { series: 'tidegate_oldest_held_seconds{trigger="review"}', values: 0+60x70 }
      - { series: 'tidegate_timeout_seconds{trigger="review"}', values: Inf+0x70 }
    alert_rule_test:
      - { alertname: TidegateTriggerStuck, eval_time: 60m, exp_alerts: [] }
      - alertname: TidegateTriggerStuck
        eval_time: 70m
        exp_alerts:
          - exp_labels: { trigger: review, severity: page, owner: tidegate }
            exp_annotations: { summary: "A trigger of review has been held too long: ask the console for `pending` and `why`" }

  - name: Back-pressure pages only if it lasts
    interval: 1m
    input_series:
      - { series: 'tidegate_backpressure{cause="outputs"}', values: 1 1 0 1x10 }
    alert_rule_test:
      - { alertname: TidegateBackpressure, eval_time: 6m, exp_alerts: [] }
      - alertname: TidegateBackpressure
        eval_time: 9m
        exp_alerts:
          - exp_labels: { cause: outputs, severity: page, owner: tidegate }
            exp_annotations: { summary: "Reading is slowed down by outputs" }

  - name: A forgotten pause is seen
    interval: 1m
    input_series:
      - { series: 'tidegate_source_paused{source="orders"}', values: 1x40 }
    alert_rule_test:
      - { alertname: TidegateSourcePaused, eval_time: 20m, exp_alerts: [] }
      - alertname: TidegateSourcePaused
        eval_time: 35m
        exp_alerts:
          - exp_labels: { source: orders, severity: ticket, owner: tidegate }
            exp_annotations: { summary: "orders has been paused for 30 minutes" }

  - name: Slow checkpoints are seen
    interval: 1m
    input_series:
      - { series: 'tidegate_checkpoint_duration_seconds', values: 1x12 30x15 }
    alert_rule_test:
      - { alertname: TidegateCheckpointsSlow, eval_time: 12m, exp_alerts: [] }
      - alertname: TidegateCheckpointsSlow
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: ticket, owner: tidegate }
            exp_annotations: { summary: "Checkpoints take more than 10 seconds" }

  - name: A start may take a while, but not for ever
    interval: 1m
    input_series:
      - { series: 'tidegate_ready{instance="a:9464"}', values: 0x20 }
    alert_rule_test:
      - { alertname: TidegateNotReady, eval_time: 10m, exp_alerts: [] }
      - alertname: TidegateNotReady
        eval_time: 16m
        exp_alerts:
          - exp_labels: { instance: "a:9464", severity: page, owner: tidegate }
            exp_annotations: { summary: "a:9464 has not been ready for 15 minutes" }

  - name: A node that does not answer pages
    interval: 1m
    input_series:
      - { series: 'up{job="tidegate",instance="a:9464"}', values: 1 0x5 }
      - { series: 'up{job="other",instance="b:80"}', values: 0x6 }
    alert_rule_test:
      - { alertname: TidegateDown, eval_time: 2m, exp_alerts: [] }
      - alertname: TidegateDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: { job: tidegate, instance: "a:9464", severity: page, owner: tidegate }
            exp_annotations: { summary: "a:9464 does not answer" }
