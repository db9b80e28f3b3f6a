# Scrapes one node on this machine: prometheus --config.file examples/monitoring/prometheus.yml
rule_files: [rules.yml]

scrape_configs:
  - job_name: tidegate
    scrape_interval: 15s
    static_configs:
      - targets: ["127.0.0.1:9464"]
    # For a node with a token:
    # authorization: { credentials_file: /etc/tidegate/token }
