# For a Prometheus that is given its nodes by name. Put it beside rules.yml, or merge it into your own.
global:
  # What a user saves before the first scrape does not count, so keep this short.
  scrape_interval: 15s
rule_files: [rules.yml]
scrape_configs:
  - job_name: cudactx
    static_configs:
      # List every GPU node. An exporter answers other machines only with --listen :19400.
      - targets: ["127.0.0.1:19400"]
