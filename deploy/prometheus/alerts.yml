# Every process reports the figures that are kept in Redis, hence `max` for those and `sum` for its own.
groups:
  - name: fleetbus
    rules:
      - alert: FleetbusUnreachable
        expr: absent(up{job="fleetbus"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No fleetbus process gives its metrics."
          action: "Check Redis first, since no process answers without it. Then read the error on Prometheus's targets page."

      - alert: FleetbusProcessDown
        expr: up{job="fleetbus"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not give its metrics."
          action: "Read that process's log. An error 401 means that the metrics token was revoked or never applied."

      - alert: FleetbusNoWorker
        expr: max by (queue) (fleetbus_replicas) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No worker serves {{ $labels.queue }}."
          action: "Run `fleetbus status`, and start that worker or read why it stops. Its work waits and is not lost."

      - alert: FleetbusBacklogOld
        expr: max by (queue) (fleetbus_backlog_age_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Work in {{ $labels.queue }} has waited for over 5 minutes."
          action: "If the worker's log shows retries, mend the service that it names. Otherwise add a replica."

      - alert: FleetbusRetrying
        expr: sum by (queue) (rate(fleetbus_retries_total[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.queue }} keeps putting work off."
          action: "The worker's log names the provider, chat server or webhook that fails. Check its status and its key."

      - alert: FleetbusDeadLetters
        expr: max(fleetbus_dead_letters) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Some work was given up, and waits for a person."
          action: "Read the reasons with `fleetbus dlq list`, remove the cause, and run `fleetbus dlq retry --all`."

      - alert: FleetbusDeliveriesFailing
        expr: max(increase(fleetbus_delivery_failures_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A message did not reach a chat or a webhook."
          action: "`fleetbus dlq list` says which. Check the URL, or that the bot is in the room, and retry it."

      - alert: FleetbusHandoffsOverdue
        expr: max by (department) (fleetbus_handoffs_overdue) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.department }} has handoffs past their sla."
          action: "Ask its members to look at their inbox, or give it more members or an `escalates_to`."

      - alert: FleetbusModelSlow
        expr: histogram_quantile(0.5, max by (le, profile) (rate(fleetbus_model_seconds_bucket[10m]))) > 40
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Half of the model calls of {{ $labels.profile }} take over 40 s."
          action: "Check the provider's status, or give the profile a quicker `model`."

      - alert: FleetbusTokenBudgetSpent
        expr: max(increase(fleetbus_model_calls_unanswered_total{reason="token_budget"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "An agent has used its tokens for the day, and turns people away."
          action: "Find it under \"Tokens a minute\". Raise its `daily_tokens`, or pause the routine that spends them."

      - alert: FleetbusCronLate
        expr: histogram_quantile(0.9, max by (le) (rate(fleetbus_cron_lateness_seconds_bucket[30m]))) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Scheduled jobs start over a minute late."
          action: "Check the backlog of `cron` with `fleetbus status`. After an outage this clears by itself."

      - alert: FleetbusRedisFilling
        expr: max(fleetbus_redis_memory_bytes / (fleetbus_redis_memory_limit_bytes > 0)) > 0.7
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Redis has used 70% of its memory. New work is refused at 85%."
          action: "Check that the archive worker runs and has room on its disk, or raise Redis's `maxmemory`."
