# For "promtool test rules".
rule_files: [../../packaging/monitor/rules.yml]
evaluation_interval: 1m
tests:
  - name: core-hours add up over nodes, and across a restart
    interval: 1m
    input_series:
      - {series: 'cudactx_saved_core_seconds_total{instance="a",user="ada"}', values: 0+60x120}
      - {series: 'cudactx_saved_core_seconds_total{instance="b",user="ada"}', values: 0+60x60 0 0+60x58}
      - {series: 'cudactx_saved_core_seconds_total{instance="b",user="bo"}', values: 0+0x120}
    promql_expr_test:
      - expr: round(user:cudactx_saved_core_hours:increase30d, 0.25)
        eval_time: 120m
        exp_samples: [{labels: '{user="ada"}', value: 4}, {labels: '{user="bo"}', value: 0}]

  - name: a wait of over ten minutes
    interval: 1m
    input_series:
      - {series: 'cudactx_process_waiting_seconds{instance="a",pid="7",user="ada",job_id="42",rank="1"}', values: 0+60x20}
      - {series: 'cudactx_process_waiting_seconds{instance="a",pid="6",user="ada",job_id="42",rank="0"}', values: 1+0x20}
    alert_rule_test:
      - {alertname: CudactxLongWait, eval_time: 10m}
      - alertname: CudactxLongWait
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, pid: "7", user: ada, job_id: "42", rank: "1"}
            exp_annotations: {summary: Process 7 of ada on a has waited for its GPU for 11m 0s.}

  - name: one alert for a job that bypasses the shim
    interval: 1m
    input_series:
      - {series: 'cudactx_process_info{instance="a",pid="6",user="ada",job_id="42"}', values: 1+0x10}
      - {series: 'cudactx_process_info{instance="a",pid="7",user="ada",job_id="42"}', values: 1+0x10}
      - {series: 'cudactx_process_info{instance="b",pid="7",user="bo",job_id="43"}', values: 1+0x10}
      - {series: 'cudactx_process_state{instance="a",pid="6",state="bypassed"}', values: 1+0x10}
      - {series: 'cudactx_process_state{instance="a",pid="7",state="bypassed"}', values: 1+0x10}
      - {series: 'cudactx_process_state{instance="b",pid="7",state="bypassed"}', values: 0+0x10}
    alert_rule_test:
      - {alertname: CudactxShimBypassed, eval_time: 4m}
      - alertname: CudactxShimBypassed
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: info, instance: a, user: ada, job_id: "42"}
            exp_annotations:
              summary: A job of ada on a lost the shim on its way, so its waits spin. "cudactx ps" gives the cure.

  - name: an exporter that is stuck or refused
    interval: 1m
    input_series:
      - {series: 'cudactx_last_scan_timestamp_seconds{instance="stuck"}', values: 0+0x30}
      - {series: 'cudactx_last_scan_timestamp_seconds{instance="well"}', values: 0+60x30}
      - {series: 'cudactx_scan_failures_total{instance="well"}', values: 2+0x30}
      - {series: 'cudactx_scan_failures_total{instance="failing"}', values: 0+1x30}
      - {series: 'cudactx_refused_processes{instance="well"}', values: 0+0x30}
      - {series: 'cudactx_processes_hidden{instance="well"}', values: 0+0x30}
      - {series: 'cudactx_refused_processes{instance="refused"}', values: 3+0x30}
      - {series: 'cudactx_processes_hidden{instance="refused"}', values: 0+0x30}
    alert_rule_test:
      - alertname: CudactxExporterMissesJobs
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: info, instance: stuck}
            exp_annotations: {summary: "The exporter on stuck fails to scan, or may not inspect some processes."}
          - exp_labels: {severity: info, instance: refused}
            exp_annotations: {summary: "The exporter on refused fails to scan, or may not inspect some processes."}
          - exp_labels: {severity: info, instance: failing}
            exp_annotations: {summary: "The exporter on failing fails to scan, or may not inspect some processes."}

  - name: a long wait on a node whose exporter names nobody
    interval: 1m
    input_series:
      - {series: 'cudactx_longest_wait_seconds{instance="private"}', values: 0+60x20}
      - {series: 'cudactx_anonymous{instance="private"}', values: 1+0x20}
      - {series: 'cudactx_longest_wait_seconds{instance="open"}', values: 0+60x20}
      - {series: 'cudactx_anonymous{instance="open"}', values: 0+0x20}
    alert_rule_test:
      - alertname: CudactxLongWaitOnNode
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, instance: private}
            exp_annotations: {summary: A process on private has waited for its GPU for 11m 0s.}

  - name: a pod keeps its one name after its end, under two copies of kube-state-metrics
    interval: 1m
    input_series:
      - {series: 'kube_pod_info{instance="first",uid="u1",namespace="lab",pod="train"}', values: 1+0x5 stale}
      - {series: 'kube_pod_info{instance="second",uid="u1",namespace="lab",pod="train"}', values: 1+0x5 stale}
      - {series: 'kube_pod_info{instance="first",uid="u2",namespace="lab",pod="no-gpu"}', values: 1+0x10}
      - {series: 'cudactx_job_saved_core_seconds_total{instance="a",user="ada",job_id="u1"}', values: 0+60x10}
    promql_expr_test:
      - expr: job_id:cudactx_pod:info
        eval_time: 9m
        exp_samples: [{labels: 'job_id:cudactx_pod:info{job_id="u1",namespace="lab",pod="train"}', value: 1}]
