# promtool test rules exporters/prometheus/rules.test.yml
# Samples are a minute apart and time starts at 0, so an event in minute 10 has the time 600.
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: the first hit of a new process pages, and the page ends
    interval: 1m
    input_series:
      - series: &count sieveline_quarantine_hits_total{job="agent", tool="search", mode="enforce", rule="override", action="drop"}
        values: _x10 1x30
      - series: &time sieveline_quarantine_last_hit_seconds{job="agent", tool="search", mode="enforce", rule="override", action="drop"}
        values: _x10 600x30
    alert_rule_test:
      - {eval_time: 9m, alertname: SievelineQuarantineHit, exp_alerts: []}
      - eval_time: 10m
        alertname: SievelineQuarantineHit
        exp_alerts: &SievelineQuarantineHit
          - exp_labels: {severity: page, job: agent, tool: search, mode: enforce, rule: override, action: drop}
            exp_annotations:
              summary: Rule override matched the output of search (drop, enforce mode)
              runbook: docs/alerts.md#sievelinequarantinehit
      - {eval_time: 16m, alertname: SievelineQuarantineHit, exp_alerts: []}

  - name: a second hit
    interval: 1m
    input_series:
      - series: *count
        values: 1x19 2x10
      - series: *time
        values: 0x19 1200x10
    alert_rule_test:
      - {eval_time: 19m, alertname: SievelineQuarantineHit, exp_alerts: []}
      - {eval_time: 20m, alertname: SievelineQuarantineHit, exp_alerts: *SievelineQuarantineHit}

  - name: a process that is scraped once and ends
    interval: 1m
    input_series:
      - series: *count
        values: _x10 1 stale
      - series: *time
        values: _x10 600 stale
    alert_rule_test:
      - {eval_time: 12m, alertname: SievelineQuarantineHit, exp_alerts: *SievelineQuarantineHit}
      - {eval_time: 16m, alertname: SievelineQuarantineHit, exp_alerts: []}

  - name: a gap in scraping, with no hit in it
    interval: 1m
    input_series:
      - series: *count
        values: 1x9 _x10 1x10
      - series: *time
        values: 0x9 _x10 0x10
    alert_rule_test:
      - {eval_time: 21m, alertname: SievelineQuarantineHit, exp_alerts: []}

  - name: a hit early in a gap in scraping
    interval: 1m
    input_series:
      - series: *count
        values: 1x9 _x10 2x10
      - series: *time
        values: 0x9 _x10 660x10
    alert_rule_test:
      - {eval_time: 21m, alertname: SievelineQuarantineHit, exp_alerts: *SievelineQuarantineHit}

  - name: a restart that leaves the count where it was
    interval: 1m
    input_series:
      - series: *count
        values: 1x30
      - series: *time
        values: 0x19 1200x10
    alert_rule_test:
      - {eval_time: 19m, alertname: SievelineQuarantineHit, exp_alerts: []}
      - {eval_time: 20m, alertname: SievelineQuarantineHit, exp_alerts: *SievelineQuarantineHit}

  - name: a process whose clock is an hour slow
    interval: 1m
    input_series:
      - series: *count
        values: _x70 1x10
      - series: *time
        values: _x70 600x10
    alert_rule_test:
      - {eval_time: 70m, alertname: SievelineQuarantineHit, exp_alerts: *SievelineQuarantineHit}

  - name: a burst of hits in a new process
    interval: 1m
    input_series:
      - series: *count
        values: _x10 25x20
    alert_rule_test:
      - eval_time: 10m
        alertname: SievelineQuarantineSurge
        exp_alerts:
          - exp_labels: {severity: page, job: agent, tool: search}
            exp_annotations:
              summary: search had 25 quarantine hits in 5 minutes
              runbook: docs/alerts.md#sievelinequarantinesurge
      - {eval_time: 16m, alertname: SievelineQuarantineSurge, exp_alerts: []}

  - name: a steady stream of hits is no surge
    interval: 1m
    input_series:
      - series: *count
        values: 0+10x90
    alert_rule_test:
      - {eval_time: 80m, alertname: SievelineQuarantineSurge, exp_alerts: []}

  - name: a few hits are no surge
    interval: 1m
    input_series:
      - series: *count
        values: _x10 19x20
    alert_rule_test:
      - {eval_time: 10m, alertname: SievelineQuarantineSurge, exp_alerts: []}

  - name: unapproved records rise above their usual rate
    interval: 1m
    input_series:
      - series: sieveline_records_dropped_total{job="agent", tool="search", reason="not_allowed"}
        values: 0+20x80 2100+20x20
      - series: sieveline_runs_total{job="agent", tool="search"}
        values: 0+5x100
    alert_rule_test:
      - {eval_time: 5m, alertname: SievelineUnapprovedSourceSurge, exp_alerts: []}
      - {eval_time: 80m, alertname: SievelineUnapprovedSourceSurge, exp_alerts: []}
      - eval_time: 81m
        alertname: SievelineUnapprovedSourceSurge
        exp_alerts:
          - exp_labels: {severity: warning, job: agent, tool: search}
            exp_annotations:
              summary: search returned 580 records from unapproved sources in 5 minutes
              runbook: docs/alerts.md#sievelineunapprovedsourcesurge
      - {eval_time: 90m, alertname: SievelineUnapprovedSourceSurge, exp_alerts: []}

  - name: the first problem of the kind emptied
    interval: 1m
    input_series:
      - series: sieveline_problem_last_seen_seconds{job="agent", tool="search", kind="emptied"}
        values: _x10 600x20
    alert_rule_test:
      - {eval_time: 9m, alertname: SievelineResultsEmptied, exp_alerts: []}
      - eval_time: 10m
        alertname: SievelineResultsEmptied
        exp_alerts:
          - exp_labels: {severity: warning, job: agent, tool: search, kind: emptied}
            exp_annotations:
              summary: A budget left no records in a result of search
              runbook: docs/alerts.md#sievelineresultsemptied
      - {eval_time: 21m, alertname: SievelineResultsEmptied, exp_alerts: []}

  - name: the first problem of the kind overrun
    interval: 1m
    input_series:
      - series: sieveline_problem_last_seen_seconds{job="agent", tool="search", kind="overrun"}
        values: _x10 600x20
    alert_rule_test:
      - {eval_time: 9m, alertname: SievelineBudgetOverrun, exp_alerts: []}
      - eval_time: 10m
        alertname: SievelineBudgetOverrun
        exp_alerts:
          - exp_labels: {severity: warning, job: agent, tool: search, kind: overrun}
            exp_annotations:
              summary: A result of search was over its token budget
              runbook: docs/alerts.md#sievelinebudgetoverrun
      - {eval_time: 21m, alertname: SievelineBudgetOverrun, exp_alerts: []}

  - name: the first problem of the kind error
    interval: 1m
    input_series:
      - series: sieveline_problem_last_seen_seconds{job="agent", tool="search", kind="error"}
        values: _x10 600x20
    alert_rule_test:
      - {eval_time: 9m, alertname: SievelineStageErrors, exp_alerts: []}
      - eval_time: 10m
        alertname: SievelineStageErrors
        exp_alerts:
          - exp_labels: {severity: warning, job: agent, tool: search, kind: error}
            exp_annotations:
              summary: Shaping a result of search raised an error
              runbook: docs/alerts.md#sievelinestageerrors
      - {eval_time: 21m, alertname: SievelineStageErrors, exp_alerts: []}

  - name: the first problem of the kind audit_failed
    interval: 1m
    input_series:
      - series: sieveline_problem_last_seen_seconds{job="agent", tool="search", kind="audit_failed"}
        values: _x10 600x20
    alert_rule_test:
      - {eval_time: 9m, alertname: SievelineAuditFailure, exp_alerts: []}
      - eval_time: 10m
        alertname: SievelineAuditFailure
        exp_alerts:
          - exp_labels: {severity: page, job: agent, tool: search, kind: audit_failed}
            exp_annotations:
              summary: A run of search could not be written to the audit log
              runbook: docs/alerts.md#sievelineauditfailure
      - {eval_time: 21m, alertname: SievelineAuditFailure, exp_alerts: []}

  - name: a deployment brings a new policy version
    interval: 1m
    input_series:
      - series: sieveline_policy_last_used_seconds{job="agent", tool="search", fingerprint="aa", instance="1"}
        values: 0+60x29
      - series: sieveline_policy_last_used_seconds{job="agent", tool="search", fingerprint="bb", instance="2"}
        values: _x30 1800+60x30
    alert_rule_test:
      - {eval_time: 5m, alertname: SievelinePolicyChanged, exp_alerts: []}
      - {eval_time: 29m, alertname: SievelinePolicyChanged, exp_alerts: []}
      - eval_time: 30m
        alertname: SievelinePolicyChanged
        exp_alerts:
          - exp_labels: {severity: info, job: agent, tool: search, fingerprint: bb}
            exp_annotations:
              summary: search now runs policy version bb
              runbook: docs/alerts.md#sievelinepolicychanged
      - {eval_time: 46m, alertname: SievelinePolicyChanged, exp_alerts: []}

  - name: a restart with the same policy is no change
    interval: 1m
    input_series:
      - series: sieveline_policy_last_used_seconds{job="agent", tool="search", fingerprint="aa", instance="1"}
        values: 0+60x29
      - series: sieveline_policy_last_used_seconds{job="agent", tool="search", fingerprint="aa", instance="2"}
        values: _x30 1800+60x30
    alert_rule_test:
      - {eval_time: 30m, alertname: SievelinePolicyChanged, exp_alerts: []}

  - name: a second unnamed pipeline is no change
    interval: 1m
    input_series:
      - series: sieveline_policy_last_used_seconds{job="agent", tool="unnamed", fingerprint="aa", instance="1"}
        values: 0+60x60
      - series: sieveline_policy_last_used_seconds{job="agent", tool="unnamed", fingerprint="bb", instance="1"}
        values: _x30 1800+60x30
    alert_rule_test:
      - {eval_time: 30m, alertname: SievelinePolicyChanged, exp_alerts: []}

  - name: the collector goes down
    interval: 1m
    input_series:
      - series: up{job="sieveline", instance="collector:8889"}
        values: 1x9 0x10
    alert_rule_test:
      - {eval_time: 11m, alertname: SievelineMetricsUnreachable, exp_alerts: []}
      - eval_time: 12m
        alertname: SievelineMetricsUnreachable
        exp_alerts:
          - exp_labels: {severity: page, job: sieveline, instance: "collector:8889"}
            exp_annotations:
              summary: collector:8889 cannot be scraped, so no other alert can fire
              runbook: docs/alerts.md#sievelinemetricsunreachable

  - name: the first audit_log_replaced pages, and the page ends
    interval: 1m
    input_series:
      - series: sieveline_problems_total{job="agent", kind="audit_log_replaced"}
        values: _x10 1x30
      - series: sieveline_problem_last_seen_seconds{job="agent", kind="audit_log_replaced"}
        values: _x10 600x30
    alert_rule_test:
      - {eval_time: 9m, alertname: SievelineAuditLogReplaced, exp_alerts: []}
      - eval_time: 10m
        alertname: SievelineAuditLogReplaced
        exp_alerts: &SievelineAuditLogReplaced
          - exp_labels: {severity: page, job: agent}
            exp_annotations:
              summary: The audit log was deleted or replaced
              runbook: docs/alerts.md#sievelineauditlogreplaced
      - {eval_time: 21m, alertname: SievelineAuditLogReplaced, exp_alerts: []}

  - name: the first tool_changed pages, and the page ends
    interval: 1m
    input_series:
      - series: sieveline_problems_total{job="agent", tool="search", kind="tool_changed"}
        values: _x10 1x30
      - series: sieveline_problem_last_seen_seconds{job="agent", tool="search", kind="tool_changed"}
        values: _x10 600x30
    alert_rule_test:
      - {eval_time: 9m, alertname: SievelineToolChanged, exp_alerts: []}
      - eval_time: 10m
        alertname: SievelineToolChanged
        exp_alerts: &SievelineToolChanged
          - exp_labels: {severity: page, job: agent, tool: search}
            exp_annotations:
              summary: The definition of search changed
              runbook: docs/alerts.md#sievelinetoolchanged
      - {eval_time: 21m, alertname: SievelineToolChanged, exp_alerts: []}

  - name: the first policy_broken pages, and the page ends
    interval: 1m
    input_series:
      - series: sieveline_problems_total{job="agent", kind="policy_broken"}
        values: _x10 1x30
      - series: sieveline_problem_last_seen_seconds{job="agent", kind="policy_broken"}
        values: _x10 600x30
    alert_rule_test:
      - {eval_time: 9m, alertname: SievelinePolicyBroken, exp_alerts: []}
      - eval_time: 10m
        alertname: SievelinePolicyBroken
        exp_alerts: &SievelinePolicyBroken
          - exp_labels: {severity: page, job: agent}
            exp_annotations:
              summary: A watched policy file is broken, so the last good one is in force
              runbook: docs/alerts.md#sievelinepolicybroken
      - {eval_time: 21m, alertname: SievelinePolicyBroken, exp_alerts: []}

  - name: the first enforcement_off pages, and the page ends
    interval: 1m
    input_series:
      - series: sieveline_problems_total{job="agent", tool="search", kind="enforcement_off"}
        values: _x10 1x30
      - series: sieveline_problem_last_seen_seconds{job="agent", tool="search", kind="enforcement_off"}
        values: _x10 600x30
    alert_rule_test:
      - {eval_time: 9m, alertname: SievelineEnforcementOff, exp_alerts: []}
      - eval_time: 10m
        alertname: SievelineEnforcementOff
        exp_alerts: &SievelineEnforcementOff
          - exp_labels: {severity: page, job: agent, tool: search}
            exp_annotations:
              summary: search went from enforce to observe mode
              runbook: docs/alerts.md#sievelineenforcementoff
      - {eval_time: 21m, alertname: SievelineEnforcementOff, exp_alerts: []}

  - name: a problem in a process whose clock is an hour slow
    interval: 1m
    input_series:
      - series: sieveline_problems_total{job="agent", kind="audit_log_replaced"}
        values: _x70 1x10
      - series: sieveline_problem_last_seen_seconds{job="agent", kind="audit_log_replaced"}
        values: _x70 600x10
    alert_rule_test:
      - {eval_time: 70m, alertname: SievelineAuditLogReplaced, exp_alerts: *SievelineAuditLogReplaced}

  - name: a reload into observe mode, which names no tool
    interval: 1m
    input_series:
      - series: sieveline_problem_last_seen_seconds{job="agent", kind="enforcement_off"}
        values: _x10 600x30
    alert_rule_test:
      - eval_time: 10m
        alertname: SievelineEnforcementOff
        exp_alerts:
          - exp_labels: {severity: page, job: agent}
            exp_annotations:
              summary: A policy went from enforce to observe mode
              runbook: docs/alerts.md#sievelineenforcementoff

  - name: a restart in observe mode pages, and a tool that was never enforced does not
    interval: 1m
    input_series:
      - series: sieveline_runs_total{job="agent", tool="search", mode="enforce"}
        values: 1+1x19 stale
      - series: sieveline_runs_total{job="agent", tool="search", mode="observe"}
        values: _x22 1+1x30
      - series: sieveline_runs_total{job="agent", tool="fetch", mode="observe"}
        values: _x22 1+1x30
    alert_rule_test:
      - {eval_time: 21m, alertname: SievelineEnforcementOff, exp_alerts: []}
      - {eval_time: 22m, alertname: SievelineEnforcementOff, exp_alerts: *SievelineEnforcementOff}
      - {eval_time: 33m, alertname: SievelineEnforcementOff, exp_alerts: []}
