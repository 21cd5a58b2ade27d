global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files:
  - rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: sieveline
    # The collector labels each series with its service as `job` and its process as `instance`.
    honor_labels: true
    static_configs:
      - targets: ["collector:8889"]
