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
