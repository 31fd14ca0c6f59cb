# Example rules for Prometheus. They expect the scrape job to be named sirius-tasks.
# Every web server reports the same figures, so each rule takes their maximum.
groups:
  - name: sirius-tasks
    rules:
      - alert: SiriusTasksUnreachable
        expr: absent(up{job="sirius-tasks"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No web server answers, or its database is down. Ask /readyz.

      - alert: SiriusTasksNoWorker
        expr: max(sirius_tasks_workers) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker is taking work. Run `sirius-tasks worker-health` on a worker's host.

      - alert: SiriusTasksUpkeepStopped
        expr: max(sirius_tasks_last_upkeep_age_seconds) > 60
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Expired leases are not taken over, and schedules do not fire.

      - alert: SiriusTasksJobsWaiting
        expr: max by (kind) (sirius_tasks_oldest_wait_seconds) > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A job of {{ $labels.kind }} has waited for {{ $value | humanizeDuration }}. Add workers that run it."

      - alert: SiriusTasksJobRunningLong
        expr: max by (kind) (sirius_tasks_oldest_running_seconds) > 3600
        labels: {severity: warning}
        annotations:
          summary: "A job of {{ $labels.kind }} has run for {{ $value | humanizeDuration }}."

      - alert: SiriusTasksJobsFailing
        expr: max by (kind) (delta(sirius_tasks_jobs{state="failed"}[15m])) > 5
        labels: {severity: warning}
        annotations:
          summary: "Jobs of {{ $labels.kind }} are failing. See `sirius-tasks jobs list --state failed`."

      - alert: SiriusTasksWorkersLosingLeases
        expr: max(increase(sirius_tasks_takeovers_total[15m])) > 3
        labels: {severity: warning}
        annotations:
          summary: Workers die, freeze or lose the database in the middle of jobs.

      - alert: SiriusTasksSubmissionsRefused
        expr: max(increase(sirius_tasks_refused_submissions_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A service's Celery messages are refused, and it cannot know. The workers' logs say why.

      - alert: SiriusTasksAgentsNotNotified
        expr: max(sirius_tasks_notifications_waiting) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Agents run stale templates until their RabbitMQ is back.

      - alert: SiriusTasksCleanupPending
        expr: max(sirius_tasks_cleanup_pending) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A scanner has not confirmed that it dropped a published result.

      - alert: SiriusTasksEditsKept
        expr: max(sirius_tasks_kept_edits) > 0
        for: 1d
        labels: {severity: info}
        annotations:
          summary: Entries that were edited in Sirius no longer follow their source.
