# promtool test rules monitoring/alerts.test.yml
rule_files:
  - alerts.yml
evaluation_interval: 1m
tests:
  - name: one worker down is fine, and all of them is not
    interval: 1m
    input_series:
      - series: up{job="firsttouch", instance="a"}
        values: 1 1 0x20
      - series: up{job="firsttouch", instance="b"}
        values: 1x9 0x12
    alert_rule_test:
      - {eval_time: 9m, alertname: FirsttouchNoWorker, exp_alerts: []}
      - eval_time: 13m
        alertname: FirsttouchNoWorker
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: No firsttouch worker answers.
              description: Rows and positions have stopped. A worker that exited gave the cause in its last log line.

  - name: a partition that moves is fine, and one that stays down is not
    interval: 1m
    input_series:
      - series: firsttouch_streaming{app="book", partition="0", instance="a"}
        values: 1x4 stale
      - series: firsttouch_streaming{app="book", partition="0", instance="b"}
        values: _x5 0 1x4 0x10
    alert_rule_test:
      - {eval_time: 7m, alertname: FirsttouchPartitionStopped, exp_alerts: []}
      - {eval_time: 10m, alertname: FirsttouchPartitionStopped, exp_alerts: []}
      - eval_time: 14m
        alertname: FirsttouchPartitionStopped
        exp_alerts:
          - exp_labels: {severity: page, app: "book", partition: "0"}
            exp_annotations:
              summary: Partition 0 of app book is not running.
              description: Its symbols get no rows, and their positions stand. See the worker's /health and log.

  - name: a partition that no worker reports
    interval: 1m
    input_series:
      - series: firsttouch_streaming{app="book", partition="0", instance="a"}
        values: 1x4 stale
      - series: firsttouch_streaming{app="book", partition="1", instance="a"}
        values: 1x20
    alert_rule_test:
      - {eval_time: 6m, alertname: FirsttouchPartitionStopped, exp_alerts: []}
      - eval_time: 8m
        alertname: FirsttouchPartitionStopped
        exp_alerts:
          - exp_labels: {severity: page, app: "book", partition: "0"}
            exp_annotations:
              summary: Partition 0 of app book is not running.
              description: Its symbols get no rows, and their positions stand. See the worker's /health and log.

  - name: a failover is fine, and steady failures are not
    interval: 1m
    input_series:
      - series: firsttouch_failures_total{app="book", partition="0", instance="a"}
        values: 0+3x30
      - series: firsttouch_failures_total{app="book", partition="1", instance="a"}
        values: 0 0 8x28
    alert_rule_test:
      - eval_time: 12m
        alertname: FirsttouchPartitionKeepsFailing
        exp_alerts:
          - exp_labels: {severity: page, app: "book", partition: "0"}
            exp_annotations:
              summary: Partition 0 of app book keeps starting again.
              description: Its rows come late. The worker's log has the cause of each failure.

  - name: a short delay is fine, and a lasting one is not
    interval: 1m
    input_series:
      - series: firsttouch_lag_seconds{app="book", partition="0", instance="a"}
        values: 0+60x20
      - series: firsttouch_lag_seconds{app="book", partition="1", instance="a"}
        values: 0 0 0 30 90 20 0x14
    alert_rule_test:
      - {eval_time: 3m, alertname: FirsttouchFallingBehind, exp_alerts: []}
      - eval_time: 5m
        alertname: FirsttouchFallingBehind
        exp_alerts:
          - exp_labels: {severity: page, app: "book", partition: "0"}
            exp_annotations:
              summary: Partition 0 of app book is over a minute behind.
              description: Its positions are stale. Add workers, or look for a slow broker or model.

  - name: junk counts, but not tombstones or a few bad ticks
    interval: 1m
    input_series:
      - series: firsttouch_rejects_total{app="book", partition="0", instance="a", reason="unreadable_message"}
        values: 0+100x20
      - series: firsttouch_ticks_total{app="book", partition="0", instance="a"}
        values: 0x20
      - series: firsttouch_quotes_total{app="book", partition="0", instance="a"}
        values: 0x20
      - series: firsttouch_rejects_total{app="book", partition="1", instance="a", reason="empty_message"}
        values: 0+100x20
      - series: firsttouch_rejects_total{app="book", partition="1", instance="a", reason="spike"}
        values: 0+100x20
      - series: firsttouch_ticks_total{app="book", partition="1", instance="a"}
        values: 0+300x20
      - series: firsttouch_quotes_total{app="book", partition="1", instance="a"}
        values: 0x20
    alert_rule_test:
      - eval_time: 10m
        alertname: FirsttouchInputRejected
        exp_alerts:
          - exp_labels: {severity: page, app: "book", partition: "0"}
            exp_annotations:
              summary: Much of the input of partition 0 of app book is rejected.
              description: Rejected messages are not read again. `firsttouch tail rejects` shows why.

  - name: a symbol that recovers is fine, and one that stays rejected is not
    interval: 1m
    input_series:
      - series: firsttouch_mostly_rejected_symbols{app="book", partition="0", instance="a"}
        values: 1x20
      - series: firsttouch_mostly_rejected_symbols{app="book", partition="1", instance="a"}
        values: 1x5 0x14
    alert_rule_test:
      - {eval_time: 5m, alertname: FirsttouchSymbolRejected, exp_alerts: []}
      - eval_time: 11m
        alertname: FirsttouchSymbolRejected
        exp_alerts:
          - exp_labels: {severity: page, app: "book", partition: "0"}
            exp_annotations:
              summary: A symbol's ticks are mostly rejected on partition 0 of app book.
              description: Its bars and position are stale. The worker's /health names the symbol.

  - name: a registry that is away for over a minute
    interval: 1m
    input_series:
      - series: firsttouch_schema_registry_wait_seconds{app="book", instance="a"}
        values: 0 30 0 50 110 0
    alert_rule_test:
      - {eval_time: 3m, alertname: FirsttouchWaitingForSchemaRegistry, exp_alerts: []}
      - eval_time: 4m
        alertname: FirsttouchWaitingForSchemaRegistry
        exp_alerts:
          - exp_labels: {severity: page, app: "book"}
            exp_annotations:
              summary: App book is waiting for the schema registry.
              description: Nothing is lost, but rows have stopped. The worker's /health gives the cause.
      - {eval_time: 5m, alertname: FirsttouchWaitingForSchemaRegistry, exp_alerts: []}
