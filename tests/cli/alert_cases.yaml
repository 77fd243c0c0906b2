# For `promtool test rules`: each alert fires when it should, and not in the case next to that.
rule_files: [../../deploy/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: the scrapes stop
    interval: 1m
    input_series:
      - {series: 'monoq_ready{job="m"}', values: 1x10 stale}
    alert_rule_test:
      - {alertname: MonoqMissing, eval_time: 14m}
      - alertname: MonoqMissing
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No monoq is being scraped, so its pods may not be scheduled.
              action: Check that monoq runs, and that Prometheus' token may get /metrics.

  - name: one ready replica is enough
    interval: 1m
    input_series:
      - {series: 'monoq_ready{job="m", instance="a"}', values: 0x30}
      - {series: 'monoq_ready{job="m", instance="b"}', values: 1x10 0x20}
    alert_rule_test:
      - {alertname: MonoqNotReady, eval_time: 10m}
      - alertname: MonoqNotReady
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: m}
            exp_annotations:
              summary: monoq has no configuration in force, or cannot watch the cluster.
              action: Read its log.

  - name: a bad configuration is mended
    interval: 1m
    input_series:
      - {series: 'monoq_config_last_reload_successful{job="m"}', values: 0x10 1x10}
    alert_rule_test:
      - alertname: MonoqConfigRejected
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, job: m}
            exp_annotations:
              summary: monoq refused its latest configuration, and would not be ready after a restart.
              action: Run `monoq validate` on it.
      - {alertname: MonoqConfigRejected, eval_time: 12m}

  - name: conflicts and rare errors do not count
    interval: 1m
    input_series:
      - {series: 'monoq_api_errors_total{job="m", code="403"}', values: 0+60x30}
      - {series: 'monoq_api_errors_total{job="m", code="409"}', values: 0+60x30}
      - {series: 'monoq_api_errors_total{job="m", code="500"}', values: 0+1x30}
    alert_rule_test:
      - alertname: MonoqApiErrors
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: m, code: "403"}
            exp_annotations:
              summary: Requests to the API server keep failing with 403.
              action: Read monoq's log. For 403, apply deploy/rbac.yaml again.

  - name: only a queue under all of its guarantees is starved
    interval: 1m
    input_series:
      - {series: 'monoq_queue_waiting_pods{job="m", queue="root.starved", reason="Unschedulable"}', values: 3x40}
      - {series: 'monoq_queue_guaranteed{job="m", queue="root.starved", resource="cpu"}', values: 8x40}
      - {series: 'monoq_queue_allocated{job="m", queue="root.starved", resource="cpu"}', values: 2x40}
      - {series: 'monoq_queue_waiting_pods{job="m", queue="root.served", reason="Unschedulable"}', values: 3x40}
      - {series: 'monoq_queue_guaranteed{job="m", queue="root.served", resource="cpu"}', values: 8x40}
      - {series: 'monoq_queue_allocated{job="m", queue="root.served", resource="cpu"}', values: 8x40}
      - {series: 'monoq_queue_guaranteed{job="m", queue="root.served", resource="memory"}', values: 8x40}
      - {series: 'monoq_queue_allocated{job="m", queue="root.served", resource="memory"}', values: 1x40}
      - {series: 'monoq_queue_waiting_pods{job="m", queue="root.unpromised", reason="Unschedulable"}', values: 3x40}
      - {series: 'monoq_queue_waiting_jobs{job="m", queue="root.podless", reason="WaitingForNodes"}', values: 1x40}
      - {series: 'monoq_queue_guaranteed{job="m", queue="root.podless", resource="cpu"}', values: 8x40}
      - {series: 'monoq_queue_allocated{job="m", queue="root.podless", resource="cpu"}', values: 0x40}
      - {series: 'monoq_queue_waiting_jobs{job="m", queue="root.held", reason="WaitingForAdmission"}', values: 1x40}
      - {series: 'monoq_queue_guaranteed{job="m", queue="root.held", resource="cpu"}', values: 8x40}
    alert_rule_test:
      - {alertname: MonoqGuaranteeNotMet, eval_time: 25m}
      - alertname: MonoqGuaranteeNotMet
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, job: m, queue: root.starved}
            exp_annotations:
              summary: Queue root.starved is under its guarantee, yet pods or jobs in it find no node.
              action: Run `monoq explain queue/root.starved`.
          - exp_labels: {severity: warning, job: m, queue: root.podless}
            exp_annotations:
              summary: Queue root.podless is under its guarantee, yet pods or jobs in it find no node.
              action: Run `monoq explain queue/root.podless`.

  - name: a line that empties now and then is healthy
    interval: 1m
    input_series:
      - {series: 'monoq_queue_waiting_pods{job="m", queue="root", reason="OverQuota"}', values: 10x130}
      - {series: 'monoq_queue_waiting_pods{job="m", queue="root.full", reason="OverQuota"}', values: 5x130}
      - {series: 'monoq_queue_waiting_pods{job="m", queue="root.busy", reason="OverQuota"}', values: 5x60 0 5x70}
      - {series: 'monoq_queue_waiting_jobs{job="m", queue="root.sweep", reason="OverQuota"}', values: 300x130}
    alert_rule_test:
      - alertname: MonoqQueueOverQuota
        eval_time: 125m
        exp_alerts:
          - exp_labels: {severity: info, job: m, queue: root.full}
            exp_annotations:
              summary: Queue root.full has had pods or jobs waiting for quota for two hours.
              action: Run `monoq explain queue/root.full`.
          - exp_labels: {severity: info, job: m, queue: root.sweep}
            exp_annotations:
              summary: Queue root.sweep has had pods or jobs waiting for quota for two hours.
              action: Run `monoq explain queue/root.sweep`.

  - name: a job waits for more than a day
    interval: 1m
    input_series:
      - {series: 'monoq_queue_longest_job_wait_seconds{job="m", queue="root"}', values: 86000+60x30}
      - {series: 'monoq_queue_longest_job_wait_seconds{job="m", queue="root.slow"}', values: 86000+60x30}
      - {series: 'monoq_queue_longest_job_wait_seconds{job="m", queue="root.brisk"}', values: 3600+60x30}
    alert_rule_test:
      - {alertname: MonoqJobWaitsLong, eval_time: 15m}
      - alertname: MonoqJobWaitsLong
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: m, queue: root.slow}
            exp_annotations:
              summary: A job in queue root.slow has waited for more than a day.
              action: Run `monoq explain queue/root.slow`.

  - name: a rejected job is left as it is
    interval: 1m
    input_series:
      - {series: 'monoq_jobs_without_queue{job="left"}', values: 2x70}
      - {series: 'monoq_jobs_without_queue{job="mended"}', values: 2x30 0x40}
    alert_rule_test:
      - alertname: MonoqJobsRejected
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: info, job: left}
            exp_annotations:
              summary: Some jobs stay suspended, since no queue takes them.
              action: Run `monoq get jobs`.

  - name: evictions count against bindings, above a floor
    interval: 1m
    input_series:
      - {series: 'monoq_evictions_total{job="churning", cause="preemption"}', values: 0+8x60}
      - {series: 'monoq_bindings_total{job="churning"}', values: 0+10x60}
      - {series: 'monoq_evictions_total{job="busy", cause="preemption"}', values: 0+8x60}
      - {series: 'monoq_bindings_total{job="busy"}', values: 0+100x60}
      - {series: 'monoq_evictions_total{job="idle", cause="preemption"}', values: 0+1x60}
      - {series: 'monoq_bindings_total{job="idle"}', values: 0+1x60}
    alert_rule_test:
      - alertname: MonoqEvictionChurn
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning, job: churning}
            exp_annotations:
              summary: monoq keeps evicting more than one pod for every two that it binds.
              action: Read the recent decisions on its web page.

  - name: the leader is gone, and the standby does not take over
    interval: 1m
    input_series:
      - {series: 'monoq_ready{job="m", instance="a"}', values: 1x30}
      - {series: 'monoq_leader{job="m", instance="a"}', values: 0x30}
      - {series: 'monoq_ready{job="m", instance="b"}', values: 1x10 0x20}
      - {series: 'monoq_leader{job="m", instance="b"}', values: 1x30}
    alert_rule_test:
      - {alertname: MonoqNoLeader, eval_time: 10m}
      - alertname: MonoqNoLeader
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: m}
            exp_annotations:
              summary: Only standbys of monoq are ready, so nothing is scheduled.
              action: Run `monoq doctor`, and read the log of the pod that holds the Lease.

  - name: stranding counts only if work waits, and once for two replicas
    interval: 1m
    input_series:
      - {series: 'monoq_cluster_capacity{job="m", resource="wanted"}', values: 100x130}
      - {series: 'monoq_stranded_accelerators{job="m", resource="wanted", cause="cpu"}', values: 6x130}
      - {series: 'monoq_stranded_accelerators{job="m", resource="wanted", cause="size"}', values: 6x130}
      - {series: 'monoq_queue_pending{job="m", queue="root", resource="wanted"}', values: 8x130}
      - {series: 'monoq_cluster_capacity{job="m", resource="unwanted"}', values: 100x130}
      - {series: 'monoq_stranded_accelerators{job="m", resource="unwanted", cause="cpu"}', values: 50x130}
      - {series: 'monoq_cluster_capacity{job="m", resource="few"}', values: 100x130}
      - {series: 'monoq_stranded_accelerators{job="m", instance="a", resource="few", cause="cpu"}', values: 6x130}
      - {series: 'monoq_stranded_accelerators{job="m", instance="b", resource="few", cause="cpu"}', values: 6x130}
      - {series: 'monoq_queue_pending{job="m", queue="root", resource="few"}', values: 8x130}
    alert_rule_test:
      - alertname: MonoqAcceleratorsStranded
        eval_time: 125m
        exp_alerts:
          - exp_labels: {severity: warning, job: m, resource: wanted}
            exp_annotations:
              summary: Over a tenth of wanted is free but unusable, while work waits for it.
              action: Open the GPUs tab of `kubectl monoq ui`, or run `monoq explain rebalance`.

  - name: closed nodes count only for accelerators
    interval: 1m
    input_series:
      - {series: 'monoq_cluster_capacity{job="m", resource="gpu"}', values: 64x130}
      - {series: 'monoq_cluster_unavailable{job="m", resource="gpu"}', values: 8x130}
      - {series: 'monoq_stranded_accelerators{job="m", resource="gpu", cause="cpu"}', values: 0x130}
      - {series: 'monoq_cluster_capacity{job="m", resource="cpu"}', values: 64x130}
      - {series: 'monoq_cluster_unavailable{job="m", resource="cpu"}', values: 8x130}
    alert_rule_test:
      - alertname: MonoqAcceleratorsUnavailable
        eval_time: 125m
        exp_alerts:
          - exp_labels: {severity: warning, job: m, resource: gpu}
            exp_annotations:
              summary: Over a tenth of gpu is idle on nodes that are cordoned or NotReady.
              action: Run `monoq get nodes`.

  - name: a pool stays incomplete
    interval: 1m
    input_series:
      - {series: 'monoq_device_pools_skipped{job="broken"}', values: 1x20}
      - {series: 'monoq_device_pools_skipped{job="updating"}', values: 0x14 1x6}
    alert_rule_test:
      - alertname: MonoqDevicePoolsSkipped
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning, job: broken}
            exp_annotations:
              summary: Some ResourceSlices are incomplete or invalid, so nobody gets their devices.
              action: Run `kubectl get resourceslices`, and read the log of their driver.

  - name: a reservation waits for work with no limit
    interval: 1m
    input_series:
      - {series: 'monoq_queue_reservations{job="m", queue="root.stuck", start="unknown"}', values: 1x190}
      - {series: 'monoq_queue_reservations{job="m", queue="root.dated", start="known"}', values: 1x190}
    alert_rule_test:
      - alertname: MonoqReservationHasNoStart
        eval_time: 185m
        exp_alerts:
          - exp_labels: {severity: info, job: m, queue: root.stuck}
            exp_annotations:
              summary: For three hours, queue root.stuck has had room reserved behind work with no time limit.
              action: Run `monoq explain queue/root.stuck`, and give the running work time limits.

  - name: a surge that is no longer wanted has not failed
    interval: 1m
    input_series:
      - {series: 'monoq_surge_withdrawals_total{job="failing", reason="not_ready"}', values: 0+1x40}
      - {series: 'monoq_surge_withdrawals_total{job="calm", reason="not_wanted"}', values: 0+1x40}
    alert_rule_test:
      - alertname: MonoqSurgesFail
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, job: failing}
            exp_annotations:
              summary: Moves of pods keep being given up before the pod is replaced.
              action: Run `kubectl get events -A --field-selector reason=MoveWithdrawn`.
