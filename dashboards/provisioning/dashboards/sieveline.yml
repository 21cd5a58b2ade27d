apiVersion: 1

providers:
  - name: sieveline
    folder: sieveline
    type: file
    options:
      path: /etc/grafana/dashboards
