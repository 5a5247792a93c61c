# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="fleetbus",instance="a"}', values: 1x4 0x20}
      - {series: 'up{job="fleetbus",instance="b"}', values: 1x9 0x15}
    alert_rule_test:
      - {alertname: FleetbusUnreachable, eval_time: 9m, exp_alerts: []}
      - alertname: FleetbusUnreachable
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "No fleetbus process gives its metrics."
              action: "Check Redis first, since no process answers without it. Then read the error on Prometheus's targets page."

  - interval: 1m
    input_series:
      - {series: 'up{job="fleetbus",instance="a"}', values: 1x4 0x20}
      - {series: 'up{job="fleetbus",instance="b"}', values: 1x25}
    alert_rule_test:
      - {alertname: FleetbusProcessDown, eval_time: 9m, exp_alerts: []}
      - alertname: FleetbusProcessDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: fleetbus, instance: a}
            exp_annotations:
              summary: "a does not give its metrics."
              action: "Read that process's log. An error 401 means that the metrics token was revoked or never applied."

  - interval: 1m
    input_series:
      - {series: 'fleetbus_replicas{queue="router",instance="a"}', values: 1x4 0x20}
      - {series: 'fleetbus_replicas{queue="router",instance="b"}', values: 1x4 0x20}
      - {series: 'fleetbus_replicas{queue="cron",instance="a"}', values: 1x25}
    alert_rule_test:
      - {alertname: FleetbusNoWorker, eval_time: 6m, exp_alerts: []}
      - alertname: FleetbusNoWorker
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, queue: router}
            exp_annotations:
              summary: "No worker serves router."
              action: "Run `fleetbus status`, and start that worker or read why it stops. Its work waits and is not lost."

  - interval: 1m
    input_series:
      - {series: 'fleetbus_backlog_age_seconds{queue="tools",instance="a"}', values: 0+60x25}
      - {series: 'fleetbus_backlog_age_seconds{queue="tools",instance="b"}', values: 0+60x25}
    alert_rule_test:
      - {alertname: FleetbusBacklogOld, eval_time: 10m, exp_alerts: []}
      - alertname: FleetbusBacklogOld
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, queue: tools}
            exp_annotations:
              summary: "Work in tools has waited for over 5 minutes."
              action: "If the worker's log shows retries, mend the service that it names. Otherwise add a replica."

  - interval: 1m
    input_series:
      - {series: 'fleetbus_retries_total{queue="notifier",instance="a"}', values: 0+4x25}
      - {series: 'fleetbus_retries_total{queue="notifier",instance="b"}', values: 0+4x25}
      - {series: 'fleetbus_retries_total{queue="tools",instance="a"}', values: 0+4x25}
    alert_rule_test:
      - {alertname: FleetbusRetrying, eval_time: 9m, exp_alerts: []}
      - alertname: FleetbusRetrying
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, queue: notifier}
            exp_annotations:
              summary: "notifier keeps putting work off."
              action: "The worker's log names the provider, chat server or webhook that fails. Check its status and its key."

  - interval: 1m
    input_series:
      - {series: 'fleetbus_dead_letters{instance="a"}', values: 0x4 2x20}
    alert_rule_test:
      - {alertname: FleetbusDeadLetters, eval_time: 9m, exp_alerts: []}
      - alertname: FleetbusDeadLetters
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Some work was given up, and waits for a person."
              action: "Read the reasons with `fleetbus dlq list`, remove the cause, and run `fleetbus dlq retry --all`."

  - interval: 1m
    input_series:
      - {series: 'fleetbus_delivery_failures_total{instance="a"}', values: 7x9 8x15}
      - {series: 'fleetbus_delivery_failures_total{instance="new"}', values: _x5 7x4 8x15}
    alert_rule_test:
      - {alertname: FleetbusDeliveriesFailing, eval_time: 9m, exp_alerts: []}
      - alertname: FleetbusDeliveriesFailing
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "A message did not reach a chat or a webhook."
              action: "`fleetbus dlq list` says which. Check the URL, or that the bot is in the room, and retry it."

  - interval: 1m
    input_series:
      - {series: 'fleetbus_handoffs_overdue{department="tech",instance="a"}', values: 1x70}
      - {series: 'fleetbus_handoffs_overdue{department="sales",instance="a"}', values: 1x30 0x40}
    alert_rule_test:
      - {alertname: FleetbusHandoffsOverdue, eval_time: 59m, exp_alerts: []}
      - alertname: FleetbusHandoffsOverdue
        eval_time: 61m
        exp_alerts:
          - exp_labels: {severity: info, department: tech}
            exp_annotations:
              summary: "tech has handoffs past their sla."
              action: "Ask its members to look at their inbox, or give it more members or an `escalates_to`."

  - interval: 1m
    input_series:
      - {series: 'fleetbus_model_seconds_bucket{profile="tech",le="40.0"}', values: 0+1x25}
      - {series: 'fleetbus_model_seconds_bucket{profile="tech",le="80.0"}', values: 0+9x25}
      - {series: 'fleetbus_model_seconds_bucket{profile="tech",le="+Inf"}', values: 0+9x25}
      - {series: 'fleetbus_model_seconds_bucket{profile="sales",le="40.0"}', values: 0+8x25}
      - {series: 'fleetbus_model_seconds_bucket{profile="sales",le="80.0"}', values: 0+9x25}
      - {series: 'fleetbus_model_seconds_bucket{profile="sales",le="+Inf"}', values: 0+9x25}
    alert_rule_test:
      - {alertname: FleetbusModelSlow, eval_time: 9m, exp_alerts: []}
      - alertname: FleetbusModelSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, profile: tech}
            exp_annotations:
              summary: "Half of the model calls of tech take over 40 s."
              action: "Check the provider's status, or give the profile a quicker `model`."

  - interval: 1m
    input_series:
      - {series: 'fleetbus_model_calls_unanswered_total{reason="token_budget"}', values: 0x9 1x15}
      - {series: 'fleetbus_model_calls_unanswered_total{reason="overflow"}', values: 0+1x25}
    alert_rule_test:
      - {alertname: FleetbusTokenBudgetSpent, eval_time: 9m, exp_alerts: []}
      - alertname: FleetbusTokenBudgetSpent
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "An agent has used its tokens for the day, and turns people away."
              action: "Find it under \"Tokens a minute\". Raise its `daily_tokens`, or pause the routine that spends them."

  - interval: 1m
    input_series:
      - {series: 'fleetbus_cron_lateness_seconds_bucket{le="60.0"}', values: 0+1x9 9x15}
      - {series: 'fleetbus_cron_lateness_seconds_bucket{le="300.0"}', values: 0+1x25}
      - {series: 'fleetbus_cron_lateness_seconds_bucket{le="+Inf"}', values: 0+1x25}
    alert_rule_test:
      - {alertname: FleetbusCronLate, eval_time: 9m, exp_alerts: []}
      - alertname: FleetbusCronLate
        eval_time: 22m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Scheduled jobs start over a minute late."
              action: "Check the backlog of `cron` with `fleetbus status`. After an outage this clears by itself."

  - interval: 1m
    input_series:
      - {series: 'fleetbus_redis_memory_bytes{instance="a"}', values: 60x9 75x15}
      - {series: 'fleetbus_redis_memory_limit_bytes{instance="a"}', values: 100x25}
      - {series: 'fleetbus_redis_memory_bytes{instance="unlimited"}', values: 60x25}
      - {series: 'fleetbus_redis_memory_limit_bytes{instance="unlimited"}', values: 0x25}
    alert_rule_test:
      - {alertname: FleetbusRedisFilling, eval_time: 9m, exp_alerts: []}
      - alertname: FleetbusRedisFilling
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "Redis has used 70% of its memory. New work is refused at 85%."
              action: "Check that the archive worker runs and has room on its disk, or raise Redis's `maxmemory`."
