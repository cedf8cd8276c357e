# Prometheus alert rules for firsttouch workers. docs/monitoring.md explains each.
# They take the workers' scrape job to be named "firsttouch".
groups:
  - name: firsttouch
    rules:
      - alert: FirsttouchNoWorker
        expr: absent(up{job="firsttouch"} == 1)
        for: 2m
        labels:
          severity: page
        annotations:
          summary: No firsttouch worker answers.
          description: Rows and positions have stopped. A worker that exited gave the cause in its last log line.

      # The second half is a partition that was there within the hour, and that no worker reports now.
      - alert: FirsttouchPartitionStopped
        expr: |
          max by (app, partition) (firsttouch_streaming) == 0
          or
          max by (app, partition) (max_over_time(firsttouch_streaming[1h]))
            unless max by (app, partition) (firsttouch_streaming)
        for: 2m
        labels:
          severity: page
        annotations:
          summary: Partition {{ $labels.partition }} of app {{ $labels.app }} is not running.
          description: Its symbols get no rows, and their positions stand. See the worker's /health and log.

      - alert: FirsttouchPartitionKeepsFailing
        expr: sum by (app, partition) (increase(firsttouch_failures_total[10m])) > 10
        for: 5m
        labels:
          severity: page
        annotations:
          summary: Partition {{ $labels.partition }} of app {{ $labels.app }} keeps starting again.
          description: Its rows come late. The worker's log has the cause of each failure.

      - alert: FirsttouchFallingBehind
        expr: max by (app, partition) (firsttouch_lag_seconds) > 60
        for: 2m
        labels:
          severity: page
        annotations:
          summary: Partition {{ $labels.partition }} of app {{ $labels.app }} is over a minute behind.
          description: Its positions are stale. Add workers, or look for a slow broker or model.

      - alert: FirsttouchInputRejected
        expr: |
          sum by (app, partition) (increase(firsttouch_rejects_total{reason!="empty_message"}[5m]))
            > 20 + sum by (app, partition) (
              increase(firsttouch_ticks_total[5m]) + increase(firsttouch_quotes_total[5m])
            ) / 2
        for: 2m
        labels:
          severity: page
        annotations:
          summary: Much of the input of partition {{ $labels.partition }} of app {{ $labels.app }} is rejected.
          description: Rejected messages are not read again. `firsttouch tail rejects` shows why.

      - alert: FirsttouchSymbolRejected
        expr: max by (app, partition) (firsttouch_mostly_rejected_symbols) > 0
        for: 10m
        labels:
          severity: page
        annotations:
          summary: A symbol's ticks are mostly rejected on partition {{ $labels.partition }} of app {{ $labels.app }}.
          description: Its bars and position are stale. The worker's /health names the symbol.

      - alert: FirsttouchWaitingForSchemaRegistry
        expr: max by (app) (firsttouch_schema_registry_wait_seconds) > 60
        labels:
          severity: page
        annotations:
          summary: App {{ $labels.app }} is waiting for the schema registry.
          description: Nothing is lost, but rows have stopped. The worker's /health gives the cause.
