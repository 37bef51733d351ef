groups:
  - name: cudactx-savings
    # The rule reads 30 days of samples, so it runs seldom, but within the five minutes for which a result stays current.
    interval: 4m
    rules:
      # Prometheus keeps 15 days unless it is started with --storage.tsdb.retention.time=31d or more.
      - record: user:cudactx_saved_core_hours:increase30d
        expr: sum by (user) (increase(cudactx_saved_core_seconds_total[30d])) / 3600

  # The exporter knows a pod by its UID alone. These rules give no series without kube-state-metrics.
  - name: cudactx-pods
    rules:
      # To name the pods in any metric with a job_id: METRIC * on (job_id) group_left (namespace, pod) job_id:cudactx_pod:info
      # It looks back, since a job's total is served for five minutes after its pod has gone.
      - record: job_id:cudactx_pod:info
        expr: >-
          group by (job_id, namespace, pod) (label_replace(last_over_time(kube_pod_info[10m]), "job_id", "$1", "uid", "(.+)"))
          and on (job_id) cudactx_job_saved_core_seconds_total

  - name: cudactx-alerts
    rules:
      - alert: CudactxLongWait
        expr: cudactx_process_waiting_seconds > 600
        labels: {severity: warning}
        annotations:
          summary: >-
            Process {{ $labels.pid }} of {{ $labels.user }} on {{ $labels.instance }} has waited
            for its GPU for {{ $value | humanizeDuration }}.

      # An exporter that names no process still tells of its node's longest wait.
      - alert: CudactxLongWaitOnNode
        expr: cudactx_longest_wait_seconds > 600 and on (instance) cudactx_anonymous == 1
        labels: {severity: warning}
        annotations:
          summary: A process on {{ $labels.instance }} has waited for its GPU for {{ $value | humanizeDuration }}.

      - alert: CudactxShimBypassed
        expr: >-
          count by (instance, user, job_id) (
            cudactx_process_info and on (instance, pid) cudactx_process_state{state="bypassed"} == 1
          )
        for: 5m
        labels: {severity: info}
        annotations:
          summary: >-
            A job of {{ $labels.user }} on {{ $labels.instance }} lost the shim on its way, so its waits spin.
            "cudactx ps" gives the cure.

      - alert: CudactxExporterMissesJobs
        expr: >-
          time() - cudactx_last_scan_timestamp_seconds > 300 or rate(cudactx_scan_failures_total[5m]) > 0
          or cudactx_refused_processes + cudactx_processes_hidden > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: The exporter on {{ $labels.instance }} fails to scan, or may not inspect some processes.
