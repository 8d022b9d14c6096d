# Each check lists all the alerts that fire at its time.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: A cluster whose managers stand by, or are down, has no active one
    interval: 1m
    input_series:
      - { series: 'up{job="heddle-pair", instance="a"}', values: 1x60 }
      - { series: 'heddle_active{job="heddle-pair", instance="a"}', values: 0x60 }
      - { series: 'up{job="heddle-pair", instance="b"}', values: 1x60 }
      - { series: 'heddle_active{job="heddle-pair", instance="b"}', values: 1x60 }
      - { series: 'up{job="heddle-idle", instance="c"}', values: 1x60 }
      - { series: 'heddle_active{job="heddle-idle", instance="c"}', values: 0x60 }
      - { series: 'up{job="heddle-down", instance="d"}', values: 0x60 }
      - { series: 'up{job="node", instance="e"}', values: 0x60 }
    promql_expr_test:
      - expr: &firing count by (alertname, job, queue) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - { labels: '{alertname="HeddleNoActiveManager", job="heddle-idle"}', value: 1 }
          - { labels: '{alertname="HeddleNoActiveManager", job="heddle-down"}', value: 1 }
          - { labels: '{alertname="HeddleManagerDown", job="heddle-down"}', value: 1 }

  - name: A short fault raises nothing, and a lasting one does
    interval: 1m
    input_series:
      - { series: 'heddle_standby_unready{job="heddle"}', values: 1 1 0x8 1x50 }
      - { series: 'heddle_last_refresh_refused{job="heddle"}', values: 1 1 0x8 1x50 }
      - { series: 'heddle_history_working{job="heddle"}', values: 0 0 1x8 0x50 }
      - { series: 'heddle_nodes{job="heddle", state="running"}', values: 0 0 5x8 0x50 }
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: []
      - expr: *firing
        eval_time: 25m
        exp_samples:
          - { labels: '{alertname="HeddleStandbyUnready", job="heddle"}', value: 1 }
          - { labels: '{alertname="HeddleRefreshRefused", job="heddle"}', value: 1 }
          - { labels: '{alertname="HeddleHistoryFailing", job="heddle"}', value: 1 }
          - { labels: '{alertname="HeddleNoNodes", job="heddle"}', value: 1 }

  - name: An upgrade of a pair is not a loop of restarts
    interval: 1m
    input_series:
      - { series: 'heddle_start_time_seconds{job="heddle"}', values: 1 2 3x8 4 5 6x40 }
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: []
      - expr: *firing
        eval_time: 14m
        exp_samples:
          - { labels: '{alertname="HeddleManagerRestarting", job="heddle"}', value: 1 }

  - name: Only the slow store and the slow scheduler raise an alert
    interval: 1m
    input_series:
      - { series: 'heddle_store_commit_duration_seconds_bucket{job="heddle", le="0.1"}', values: 0x60 }
      - { series: 'heddle_store_commit_duration_seconds_bucket{job="heddle", le="0.5"}', values: 0x60 }
      - { series: 'heddle_store_commit_duration_seconds_bucket{job="heddle", le="1"}', values: 0x60 }
      - { series: 'heddle_store_commit_duration_seconds_bucket{job="heddle", le="5"}', values: 0+60x60 }
      - { series: 'heddle_store_commit_duration_seconds_bucket{job="heddle", le="+Inf"}', values: 0+60x60 }
      - { series: 'heddle_store_commit_duration_seconds_bucket{job="heddle-quick", le="0.1"}', values: 0x60 }
      - { series: 'heddle_store_commit_duration_seconds_bucket{job="heddle-quick", le="0.5"}', values: 0x60 }
      - { series: 'heddle_store_commit_duration_seconds_bucket{job="heddle-quick", le="1"}', values: 0+60x60 }
      - { series: 'heddle_store_commit_duration_seconds_bucket{job="heddle-quick", le="5"}', values: 0+60x60 }
      - { series: 'heddle_store_commit_duration_seconds_bucket{job="heddle-quick", le="+Inf"}', values: 0+60x60 }
      - { series: 'heddle_scheduler_wait_seconds_bucket{job="heddle", le="0.1"}', values: 0x60 }
      - { series: 'heddle_scheduler_wait_seconds_bucket{job="heddle", le="0.5"}', values: 0x60 }
      - { series: 'heddle_scheduler_wait_seconds_bucket{job="heddle", le="1"}', values: 0+60x60 }
      - { series: 'heddle_scheduler_wait_seconds_bucket{job="heddle", le="5"}', values: 0+60x60 }
      - { series: 'heddle_scheduler_wait_seconds_bucket{job="heddle", le="+Inf"}', values: 0+60x60 }
      - { series: 'heddle_scheduler_wait_seconds_bucket{job="heddle-quick", le="0.1"}', values: 0x60 }
      - { series: 'heddle_scheduler_wait_seconds_bucket{job="heddle-quick", le="0.5"}', values: 0+60x60 }
      - { series: 'heddle_scheduler_wait_seconds_bucket{job="heddle-quick", le="1"}', values: 0+60x60 }
      - { series: 'heddle_scheduler_wait_seconds_bucket{job="heddle-quick", le="5"}', values: 0+60x60 }
      - { series: 'heddle_scheduler_wait_seconds_bucket{job="heddle-quick", le="+Inf"}', values: 0+60x60 }
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples: []
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - { labels: '{alertname="HeddleStoreSlow", job="heddle"}', value: 1 }
          - { labels: '{alertname="HeddleSchedulerSlow", job="heddle"}', value: 1 }

  - name: Open files and failing nodes go by their fraction
    interval: 1m
    input_series:
      - { series: 'heddle_process_open_fds{job="heddle"}', values: 800x15 801x40 }
      - { series: 'heddle_process_max_fds{job="heddle"}', values: 1000x60 }
      - { series: 'heddle_nodes{job="heddle", state="running"}', values: 90x15 89x40 }
      - { series: 'heddle_nodes{job="heddle", state="lost"}', values: 4x60 }
      - { series: 'heddle_nodes{job="heddle", state="unhealthy"}', values: 6x15 7x40 }
      - { series: 'heddle_nodes{job="heddle", state="decommissioned"}', values: 50x60 }
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples: []
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="HeddleFilesRunningOut", job="heddle"}', value: 1 }
          - { labels: '{alertname="HeddleNodesFailing", job="heddle"}', value: 1 }

  - name: Dropped audit lines raise an alert for a while
    interval: 1m
    input_series:
      - { series: 'heddle_log_dropped_audit_lines_total{job="heddle"}', values: 0x5 3x55 }
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples: []
      - expr: *firing
        eval_time: 8m
        exp_samples:
          - { labels: '{alertname="HeddleAuditLinesDropped", job="heddle"}', value: 1 }
      - expr: *firing
        eval_time: 30m
        exp_samples: []

  - name: A token that cannot be renewed anywhere is no news, and one that fails is
    interval: 1m
    input_series:
      - { series: 'heddle_app_tokens_at_risk{job="heddle", state="unsupported"}', values: 2x60 }
      - { series: 'heddle_app_tokens_at_risk{job="heddle", state="failing"}', values: 0x19 1x40 }
    promql_expr_test:
      - expr: *firing
        eval_time: 19m
        exp_samples: []
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - { labels: '{alertname="HeddleTokensAtRisk", job="heddle"}', value: 1 }

  - name: Of certificates with 13 and 15 days left, the first raises an alert
    interval: 1m
    input_series:
      - { series: 'heddle_certificate_expiry_time_seconds{job="heddle"}', values: 1123200x70 }
      - { series: 'heddle_certificate_expiry_time_seconds{job="heddle-new"}', values: 1296000x70 }
    promql_expr_test:
      - expr: *firing
        eval_time: 65m
        exp_samples:
          - { labels: '{alertname="HeddleCertificateExpiring", job="heddle"}', value: 1 }

  - name: Only a leaf that is below its guarantee nearly all the time raises an alert
    interval: 1m
    input_series:
      - { series: 'heddle_queue_below_guarantee_seconds_total{job="heddle", queue="root.a", leaf="false"}', values: 0+60x60 }
      - { series: 'heddle_queue_below_guarantee_seconds_total{job="heddle", queue="root.a.b", leaf="true"}', values: 0+60x60 }
      - { series: 'heddle_queue_below_guarantee_seconds_total{job="heddle", queue="root.c", leaf="true"}', values: 0+30x60 }
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples: []
      - expr: *firing
        eval_time: 22m
        exp_samples:
          - { labels: '{alertname="HeddleQueueBelowGuarantee", job="heddle", queue="root.a.b"}', value: 1 }

  - name: A long wait for an AM raises an alert, and one for tasks does not
    interval: 1m
    input_series:
      - { series: 'heddle_queue_oldest_wait_seconds{job="heddle", queue="root.a", leaf="true", for="am"}', values: 0+60x60 }
      - { series: 'heddle_queue_oldest_wait_seconds{job="heddle", queue="root.b", leaf="true", for="task"}', values: 0+600x60 }
    promql_expr_test:
      - expr: *firing
        eval_time: 29m
        exp_samples: []
      - expr: *firing
        eval_time: 32m
        exp_samples:
          - { labels: '{alertname="HeddleApplicationNotStarting", job="heddle", queue="root.a"}', value: 1 }

  - name: Preemption may lose a twentieth of the work, but not a fifth
    interval: 1m
    input_series:
      - { series: 'heddle_queue_preempted_memory_byte_seconds_total{job="heddle", queue="root"}', values: 0+1200x120 }
      - { series: 'heddle_queue_allocated_memory_bytes{job="heddle", queue="root"}', values: 100x120 }
      - { series: 'heddle_queue_preempted_memory_byte_seconds_total{job="heddle-calm", queue="root"}', values: 0+300x120 }
      - { series: 'heddle_queue_allocated_memory_bytes{job="heddle-calm", queue="root"}', values: 100x120 }
    promql_expr_test:
      - expr: *firing
        eval_time: 100m
        exp_samples:
          - { labels: '{alertname="HeddlePreemptionWastingWork", job="heddle"}', value: 1 }
