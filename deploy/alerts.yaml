# Prometheus alert rules for monoq. List this file under rule_files, or paste its groups into a
# PrometheusRule's spec. They take each scrape job to be one scheduler, with any number of replicas.
groups:
  - name: monoq
    rules:
      - alert: MonoqMissing
        expr: absent(monoq_ready)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No monoq is being scraped, so its pods may not be scheduled.
          action: Check that monoq runs, and that Prometheus' token may get /metrics.

      - alert: MonoqNotReady
        expr: max by (job) (monoq_ready) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: monoq has no configuration in force, or cannot watch the cluster.
          action: Read its log.

      # A standby is ready too, so the alert above does not see this.
      - alert: MonoqNoLeader
        expr: max by (job) (monoq_ready * monoq_leader) == 0 and max by (job) (monoq_ready) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Only standbys of monoq are ready, so nothing is scheduled.
          action: Run `monoq doctor`, and read the log of the pod that holds the Lease.

      - alert: MonoqConfigRejected
        expr: min by (job) (monoq_config_last_reload_successful) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: monoq refused its latest configuration, and would not be ready after a restart.
          action: Run `monoq validate` on it.

      # 404 and 409 are the normal outcome of racing with a pod's deletion.
      - alert: MonoqApiErrors
        expr: sum by (job, code) (rate(monoq_api_errors_total{code!~"404|409"}[5m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Requests to the API server keep failing with {{ $labels.code }}.
          action: Read monoq's log. For 403, apply deploy/rbac.yaml again.

      # Pods or jobs find no node, although the queue has reached none of its guarantees.
      - alert: MonoqGuaranteeNotMet
        expr: |
          max by (job, queue) (
            monoq_queue_waiting_pods{reason=~"Unschedulable|WaitingForNodes"} > 0
              or monoq_queue_waiting_jobs{reason=~"Unschedulable|WaitingForNodes"} > 0)
            and on (job, queue) monoq_queue_guaranteed > 0
            unless on (job, queue) monoq_queue_allocated >= (monoq_queue_guaranteed > 0)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Queue {{ $labels.queue }} is under its guarantee, yet pods or jobs in it find no node.
          action: Run `monoq explain queue/{{ $labels.queue }}`.

      # A queue counts the pods of those below it, so root would only repeat the others.
      - alert: MonoqQueueOverQuota
        expr: |
          max by (job, queue) (
            monoq_queue_waiting_pods{queue!="root", reason="OverQuota"} > 0
              or monoq_queue_waiting_jobs{queue!="root", reason="OverQuota"} > 0)
        for: 2h
        labels: {severity: info}
        annotations:
          summary: Queue {{ $labels.queue }} has had pods or jobs waiting for quota for two hours.
          action: Run `monoq explain queue/{{ $labels.queue }}`.

      # A job has no pods while it waits, so alerts on Pending pods do not see it. Held jobs do not count.
      - alert: MonoqJobWaitsLong
        expr: max by (job, queue) (monoq_queue_longest_job_wait_seconds{queue!="root"}) > 24 * 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A job in queue {{ $labels.queue }} has waited for more than a day.
          action: Run `monoq explain queue/{{ $labels.queue }}`.

      - alert: MonoqJobsRejected
        expr: max by (job) (monoq_jobs_without_queue) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Some jobs stay suspended, since no queue takes them.
          action: Run `monoq get jobs`.

      # The floor keeps a few evictions in an idle cluster from counting.
      - alert: MonoqEvictionChurn
        expr: |
          sum by (job) (increase(monoq_evictions_total[15m])) > 20
            and sum by (job) (increase(monoq_evictions_total[15m]))
              > sum by (job) (increase(monoq_bindings_total[15m])) / 2
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: monoq keeps evicting more than one pod for every two that it binds.
          action: Read the recent decisions on its web page.

      - alert: MonoqAcceleratorsStranded
        expr: |
          sum by (job, resource) (max by (job, resource, cause) (monoq_stranded_accelerators))
            > max by (job, resource) (monoq_cluster_capacity) / 10
            and on (job, resource) monoq_queue_pending{queue="root", flavor=""} > 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of {{ $labels.resource }} is free but unusable, while work waits for it.
          action: Open the GPUs tab of `kubectl monoq ui`, or run `monoq explain rebalance`.

      - alert: MonoqAcceleratorsUnavailable
        expr: |
          max by (job, resource) (monoq_cluster_unavailable)
            > max by (job, resource) (monoq_cluster_capacity) / 10
            and on (job, resource) monoq_stranded_accelerators
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of {{ $labels.resource }} is idle on nodes that are cordoned or NotReady.
          action: Run `monoq get nodes`.

      # While a driver updates a pool, it is incomplete for a moment.
      - alert: MonoqDevicePoolsSkipped
        expr: max by (job) (monoq_device_pools_skipped) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Some ResourceSlices are incomplete or invalid, so nobody gets their devices.
          action: Run `kubectl get resourceslices`, and read the log of their driver.

      # Room is kept idle meanwhile, and nothing can be backfilled into it.
      - alert: MonoqReservationHasNoStart
        expr: max by (job, queue) (monoq_queue_reservations{queue!="root", start="unknown"}) > 0
        for: 3h
        labels: {severity: info}
        annotations:
          summary: For three hours, queue {{ $labels.queue }} has had room reserved behind work with no time limit.
          action: Run `monoq explain queue/{{ $labels.queue }}`, and give the running work time limits.

      - alert: MonoqSurgesFail
        expr: sum by (job) (increase(monoq_surge_withdrawals_total{reason!="not_wanted"}[1h])) > 3
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Moves of pods keep being given up before the pod is replaced.
          action: Run `kubectl get events -A --field-selector reason=MoveWithdrawn`.
