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
    alert_rule_test:
      - {alertname: MonoqGuaranteeNotMet, eval_time: 25m}
      - alertname: MonoqGuaranteeNotMet
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, job: m, queue: root.starved}
            exp_annotations:
              summary: Queue root.starved is under its guarantee, yet 3 of its pods find no node.
              action: Run `monoq explain queue/root.starved`.

  - name: a line that empties now and then is healthy
    interval: 1m
    input_series:
      - {series: 'monoq_queue_waiting_pods{job="m", queue="root", reason="OverQuota"}', values: 10x130}
      - {series: 'monoq_queue_waiting_pods{job="m", queue="root.full", reason="OverQuota"}', values: 5x130}
      - {series: 'monoq_queue_waiting_pods{job="m", queue="root.busy", reason="OverQuota"}', values: 5x60 0 5x70}
    alert_rule_test:
      - alertname: MonoqQueueOverQuota
        eval_time: 125m
        exp_alerts:
          - exp_labels: {severity: info, job: m, queue: root.full}
            exp_annotations:
              summary: Queue root.full has had pods waiting for quota for two hours.
              action: Run `monoq explain queue/root.full`.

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
