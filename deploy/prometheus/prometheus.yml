global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: fleetbus
    authorization: {credentials_file: /run/secrets/metrics-token}
    # In compose and in Kubernetes alike, this name has an address for each replica.
    dns_sd_configs:
      - {names: [workers], type: A, port: 8420, refresh_interval: 15s}
