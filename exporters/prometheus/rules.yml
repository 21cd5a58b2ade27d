# A series is born with its first event already counted, and increase() does not see that event.
# So single events are read from gauges that hold the time of the latest one, and counts add up
# three cases: a series born in the window, one that grew, and one that was reset.
groups:
  - name: sieveline
    rules:
      - record: sieveline:quarantine_hits:increase5m
        expr: |
          sum by (job, tool, mode, rule, action) (
            (
              max_over_time(sieveline_quarantine_hits_total[5m])
              unless last_over_time(sieveline_quarantine_hits_total[1h] offset 5m)
            )
            or (
              max_over_time(sieveline_quarantine_hits_total[5m])
              - last_over_time(sieveline_quarantine_hits_total[1h] offset 5m)
            ) > 0
            or increase(sieveline_quarantine_hits_total[5m])
          )

      - record: sieveline:records_dropped:increase5m
        expr: |
          sum by (job, tool, mode, stage, reason) (
            (
              max_over_time(sieveline_records_dropped_total[5m])
              unless last_over_time(sieveline_records_dropped_total[1h] offset 5m)
            )
            or (
              max_over_time(sieveline_records_dropped_total[5m])
              - last_over_time(sieveline_records_dropped_total[1h] offset 5m)
            ) > 0
            or increase(sieveline_records_dropped_total[5m])
          )

      - record: sieveline:problem:age_seconds
        expr: |
          time() - max by (job, tool, mode, kind) (
            max_over_time(sieveline_problem_last_seen_seconds[15m])
          )

      # Has a series for 10 minutes after each problem. The count serves if a clock is wrong.
      - record: sieveline:problem:recent
        expr: |
          max by (job, tool, mode, kind) (
            sieveline:problem:age_seconds < 600
            or (
              max_over_time(sieveline_problems_total[10m])
              unless last_over_time(sieveline_problems_total[1h] offset 10m)
            )
            or increase(sieveline_problems_total[10m]) > 0
          )

      # The gauge sees a hit after a restart that left the count where it was.
      # The count sees one from a process whose clock is wrong, or that was scraped late.
      - alert: SievelineQuarantineHit
        expr: |
          time() - max by (job, tool, mode, rule, action) (
            max_over_time(sieveline_quarantine_last_hit_seconds[5m])
          ) < 300
          or sieveline:quarantine_hits:increase5m > 0
        labels:
          severity: page
        annotations:
          summary: >-
            Rule {{ $labels.rule }} matched the output of {{ $labels.tool }}
            ({{ $labels.action }}, {{ $labels.mode }} mode)
          runbook: docs/alerts.md#sievelinequarantinehit

      - alert: SievelineQuarantineSurge
        expr: |
          sum by (job, tool) (sieveline:quarantine_hits:increase5m) >= 20
          unless sum by (job, tool) (sieveline:quarantine_hits:increase5m)
            <= 3 * sum by (job, tool) (
              avg_over_time(sieveline:quarantine_hits:increase5m[1h] offset 10m)
            )
        labels:
          severity: page
        annotations:
          summary: '{{ $labels.tool }} had {{ printf "%.0f" $value }} quarantine hits in 5 minutes'
          runbook: docs/alerts.md#sievelinequarantinesurge

      # Some drops are an allowlist's normal work, so a tool that has only just started is left out.
      - alert: SievelineUnapprovedSourceSurge
        expr: |
          sum by (job, tool) (sieveline:records_dropped:increase5m{reason="not_allowed"}) >= 50
          and on (job, tool) last_over_time(sieveline_runs_total[1h] offset 15m)
          unless sum by (job, tool) (sieveline:records_dropped:increase5m{reason="not_allowed"})
            <= 3 * sum by (job, tool) (
              avg_over_time(sieveline:records_dropped:increase5m{reason="not_allowed"}[1h] offset 10m)
            )
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.tool }} returned {{ printf "%.0f" $value }} records from unapproved sources
            in 5 minutes
          runbook: docs/alerts.md#sievelineunapprovedsourcesurge

      - alert: SievelineResultsEmptied
        expr: sieveline:problem:age_seconds{kind="emptied"} < 600
        labels:
          severity: warning
        annotations:
          summary: A budget left no records in a result of {{ $labels.tool }}
          runbook: docs/alerts.md#sievelineresultsemptied

      - alert: SievelineBudgetOverrun
        expr: sieveline:problem:age_seconds{kind="overrun"} < 600
        labels:
          severity: warning
        annotations:
          summary: A result of {{ $labels.tool }} was over its token budget
          runbook: docs/alerts.md#sievelinebudgetoverrun

      - alert: SievelineStageErrors
        expr: sieveline:problem:age_seconds{kind="error"} < 600
        labels:
          severity: warning
        annotations:
          summary: Shaping a result of {{ $labels.tool }} raised an error
          runbook: docs/alerts.md#sievelinestageerrors

      - alert: SievelineAuditFailure
        expr: sieveline:problem:age_seconds{kind="audit_failed"} < 600
        labels:
          severity: page
        annotations:
          summary: A run of {{ $labels.tool }} could not be written to the audit log
          runbook: docs/alerts.md#sievelineauditfailure

      - alert: SievelineAuditLogReplaced
        expr: max by (job, tool) (sieveline:problem:recent{kind="audit_log_replaced"})
        labels:
          severity: page
        annotations:
          summary: The audit log was deleted or replaced
          runbook: docs/alerts.md#sievelineauditlogreplaced

      - alert: SievelineToolChanged
        expr: max by (job, tool) (sieveline:problem:recent{kind="tool_changed"})
        labels:
          severity: page
        annotations:
          summary: The definition of {{ $labels.tool }} changed
          runbook: docs/alerts.md#sievelinetoolchanged

      - alert: SievelinePolicyBroken
        expr: max by (job, tool) (sieveline:problem:recent{kind="policy_broken"})
        labels:
          severity: page
        annotations:
          summary: A watched policy file is broken, so the last good one is in force
          runbook: docs/alerts.md#sievelinepolicybroken

      # A reload reports the change. After a restart, it shows as a new series of observed runs.
      - alert: SievelineEnforcementOff
        expr: |
          max by (job, tool) (sieveline:problem:recent{kind="enforcement_off"})
          or (
            max by (job, tool) (max_over_time(sieveline_runs_total{mode="observe"}[10m]))
            unless on (job, tool) last_over_time(sieveline_runs_total{mode="observe"}[1h] offset 10m)
            and on (job, tool) last_over_time(sieveline_runs_total{mode="enforce"}[1d])
          )
        labels:
          severity: page
        annotations:
          summary: '{{ or $labels.tool "A policy" }} went from enforce to observe mode'
          runbook: docs/alerts.md#sievelineenforcementoff

      # A version that was not in use in the hour before, for a tool that was seen in the last day.
      # Unnamed pipelines cannot be told apart, so they are left out.
      - alert: SievelinePolicyChanged
        expr: |
          max by (job, tool, fingerprint) (
            max_over_time(sieveline_policy_last_used_seconds{tool!~"unnamed|other"}[15m])
          ) > time() - 900
          unless max by (job, tool, fingerprint) (
            max_over_time(sieveline_policy_last_used_seconds[1h] offset 15m)
          )
          and on (job, tool) count by (job, tool) (
            max by (job, tool, fingerprint) (max_over_time(sieveline_policy_last_used_seconds[1d]))
          ) > 1
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.tool }} now runs policy version {{ $labels.fingerprint }}"
          runbook: docs/alerts.md#sievelinepolicychanged

      - alert: SievelineMetricsUnreachable
        expr: up{job="sieveline"} == 0
        for: 2m
        labels:
          severity: page
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped, so no other alert can fire"
          runbook: docs/alerts.md#sievelinemetricsunreachable
