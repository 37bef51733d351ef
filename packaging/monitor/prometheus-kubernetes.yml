# For a Prometheus that runs in the cluster, and may list and watch pods. Put it beside rules.yml, or merge it into your own.
# Debian's build of Prometheus cannot discover pods.
global:
  # What a user saves before the first scrape does not count, so keep this short.
  scrape_interval: 15s
rule_files: [rules.yml]
scrape_configs:
  # The pods of daemonset.yaml, each under the name of its node.
  - job_name: cudactx
    kubernetes_sd_configs: [{role: pod}]
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_name, __meta_kubernetes_pod_container_port_name]
        regex: cudactx-export;metrics
        action: keep
      - source_labels: [__meta_kubernetes_pod_node_name]
        target_label: instance

  # The rules take the pods' names from here. Leave this out if you scrape it already.
  - job_name: kube-state-metrics
    kubernetes_sd_configs: [{role: pod}]
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_name, __meta_kubernetes_pod_container_port_name]
        regex: kube-state-metrics;http(-metrics)?
        action: keep
