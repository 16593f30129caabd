global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # The JobManager lists itself and its workers, each with the label "role".
  - job_name: millrace
    http_sd_configs:
      - url: http://jobmanager:8081/discovery
        refresh_interval: 5s
