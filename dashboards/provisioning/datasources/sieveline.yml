apiVersion: 1

datasources:
  - name: Prometheus
    uid: sieveline-prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true
    jsonData:
      # How often sieveline exports. Grafana makes its rate windows at least four times this.
      timeInterval: 15s
