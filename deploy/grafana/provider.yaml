apiVersion: 1
providers:
  - name: fleetbus
    type: file
    options: {path: /etc/grafana/dashboards}
