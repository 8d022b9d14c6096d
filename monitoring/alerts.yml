# Alerts on Heddle's /prometheus route. Each cluster must be a Prometheus job of its own, with a name
# that begins with "heddle". Test a change with `promtool test rules alerts_test.yml`.
groups:
  - name: heddle-manager
    rules:
      - alert: HeddleNoActiveManager
        expr: (max by (job) (heddle_active) or max by (job) (up{job=~"heddle.*"}) * 0) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job }} has no active ResourceManager"
          description: >-
            Running containers go on, but nothing new starts, and NodeManagers exit after 15 minutes. Read
            /health on each manager, and then `journalctl -u heddle`. A standby that cannot reach ZooKeeper, or
            that has declined to take over, says so there. If a manager answers `active`, it is Prometheus that
            cannot reach it. While Hadoop's manager is the active one of a pair, silence this alert.

      - alert: HeddleManagerDown
        expr: up{job=~"heddle.*"} == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Prometheus cannot read the manager {{ $labels.instance }}"
          description: >-
            If this is one of a pair, the cluster has no standby. Run `systemctl status heddle` on that machine.
            If the manager runs, Prometheus's page of targets gives the error. With Kerberos, /prometheus must
            be in hadoop.http.authentication.kerberos.endpoint.whitelist.

      - alert: HeddleStandbyUnready
        expr: heddle_standby_unready == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The standby {{ $labels.instance }} could not take over"
          description: >-
            Read /health on that manager. Either it is not connected to ZooKeeper, or it has declined to take
            over because applications would be lost. In the first case, check the network and its ZooKeeper
            login. In the second, mend what /health names, such as a queue that its conf directory lacks.

      - alert: HeddleManagerRestarting
        expr: changes(heddle_start_time_seconds[30m]) > 3
        labels: { severity: warning }
        annotations:
          summary: "The manager {{ $labels.instance }} keeps restarting or failing over"
          description: >-
            Jobs outlive a restart, but scheduling pauses each time. Look for the cause with `journalctl -u
            heddle`. A line with `no longer active` points to ZooKeeper or the network, and one with `Watchdog
            timeout` means that the manager had stopped answering.

      - alert: HeddleRefreshRefused
        expr: heddle_last_refresh_refused == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The last refresh of the queues of {{ $labels.job }} was refused"
          description: >-
            The old queues are still in force, but the next restart or failover will read the files as they are,
            and may fail. Run `heddle refresh` to see the cause with its file and line. Mend or undo the edit,
            and refresh again.

      - alert: HeddleStoreSlow
        expr: histogram_quantile(0.9, rate(heddle_store_commit_duration_seconds_bucket[5m])) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Writes to the store of {{ $labels.job }} take over a second"
          description: >-
            Submissions, kills and the starts of AMs wait for the store, though heartbeats do not. With a
            standby, check ZooKeeper's latency and its disks. Without one, check the disk of the manager's data
            directory.

      - alert: HeddleSchedulerSlow
        expr: histogram_quantile(0.9, rate(heddle_scheduler_wait_seconds_bucket[5m])) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Calls wait over half a second for the scheduler of {{ $labels.job }}"
          description: >-
            The scheduler's thread is not keeping up. Check that the machine has an idle core and is not
            swapping. Then look at heddle_rpc_duration_seconds_count for the service whose calls have grown. If
            it is `tracker`, raise yarn.resourcemanager.nodemanagers.heartbeat-interval-ms.

      - alert: HeddleFilesRunningOut
        expr: heddle_process_open_fds / heddle_process_max_fds > 0.8
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The manager {{ $labels.instance }} has used {{ $value | humanizePercentage }} of its open files"
          description: >-
            Each node, AM and client keeps a connection open, and at the limit no new one is accepted. If the
            cluster has grown, raise LimitNOFILE with `systemctl edit heddle` and restart. Otherwise use `ss
            -tnp` to find the client that does not close its connections.

      - alert: HeddleHistoryFailing
        expr: heddle_history_working == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The history of {{ $labels.job }} cannot be written"
          description: >-
            Scheduling goes on, but details of applications may be lost. The manager's log gives the cause,
            which is usually a full disk under its data directory. The manager writes again by itself once that
            is mended.

      - alert: HeddleAuditLinesDropped
        expr: increase(heddle_log_dropped_audit_lines_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "The manager {{ $labels.instance }} has dropped lines of its audit log"
          description: >-
            Nothing was reading the manager's standard error, and its buffer filled. Check journald, or whatever
            else reads the log. The dropped lines cannot be recovered.

  - name: heddle-security
    rules:
      - alert: HeddleTokensAtRisk
        expr: heddle_app_tokens_at_risk{state=~"failing|ending|expired"} > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} delegation tokens of running applications are {{ $labels.state }}"
          description: >-
            An application fails once its token has expired. `heddle apps --active --json` shows the warning in
            the diagnostics of each application that is affected. For `failing`, check the server that issued
            the token, such as the NameNode or the KMS. For `ending` and `expired`, have the owner restart the
            application with new tokens.

      - alert: HeddleCertificateExpiring
        expr: heddle_certificate_expiry_time_seconds - time() < 14 * 86400
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "The HTTPS certificate of {{ $labels.instance }} expires within two weeks"
          description: >-
            Once it has expired, browsers and REST clients refuse the manager. Put a new certificate in the
            keystore that ssl.server.keystore.location names. The manager loads it without a restart. The
            certificate that expires may be an intermediate one in the chain.

  - name: heddle-cluster
    rules:
      - alert: HeddleNoNodes
        expr: heddle_nodes{state="running"} == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job }} has no running NodeManager"
          description: >-
            No container can start. Run `heddle nodes` to see whether the nodes are unhealthy, lost or
            decommissioned. If none is listed, look for `refused a node` in the manager's log, and check that
            the NodeManagers can reach yarn.resourcemanager.resource-tracker.address.

      - alert: HeddleNodesFailing
        expr: >-
          sum by (job) (heddle_nodes{state=~"lost|unhealthy"})
          / sum by (job) (heddle_nodes{state=~"lost|unhealthy|running"}) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the nodes of {{ $labels.job }} are lost or unhealthy"
          description: >-
            Run `heddle nodes`, which shows each node's rack and health report. Unhealthy nodes usually have
            full disks, and lost nodes in one rack point to its network. Put nodes that are gone for good in the
            exclude file.

      - alert: HeddleQueueBelowGuarantee
        expr: rate(heddle_queue_below_guarantee_seconds_total{leaf="true"}[10m]) > 0.9
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The queue {{ $labels.queue }} has been waiting below its guarantee for 20 minutes"
          description: >-
            Run `heddle explain --queue {{ $labels.queue }}`. It says whether preemption is off or held back, or
            whether one of the queue's own limits binds, and it names the setting to change.

      - alert: HeddleApplicationNotStarting
        expr: heddle_queue_oldest_wait_seconds{leaf="true", for="am"} > 1800
        labels: { severity: warning }
        annotations:
          summary: "An application in {{ $labels.queue }} has waited {{ $value | humanizeDuration }} for its AM"
          description: >-
            Run `heddle explain --queue {{ $labels.queue }}`, which names the limit that holds it back and a
            change that would start it. If this queue is meant to keep a long line of applications, leave it out
            of the rule.

      - alert: HeddlePreemptionWastingWork
        expr: >-
          sum by (job) (rate(heddle_queue_preempted_memory_byte_seconds_total{queue="root"}[1h]))
          / sum by (job) (avg_over_time(heddle_queue_allocated_memory_bytes{queue="root"}[1h])) > 0.1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "Preemption has thrown away {{ $value | humanizePercentage }} of the last hour's work on {{ $labels.job }}"
          description: >-
            Run `heddle preemptions` to see which queue loses containers, and to which. A queue of long tasks
            that keeps borrowing should have a lower maximum or a larger guarantee. Try the change with `heddle
            what-if` first.
