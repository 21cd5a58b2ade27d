# Every signal goes to any OTLP/HTTP backend. Metrics can still be scraped, so the alerts work.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: 0.0.0.0:4317
      http:
        endpoint: 0.0.0.0:4318

processors:
  memory_limiter:
    check_interval: 1s
    limit_mib: 400
  batch:
    # With 4 KB of dropped ids on each span, a larger batch could pass a backend's size limit.
    send_batch_size: 512
    send_batch_max_size: 512

exporters:
  otlp_http/backend:
    endpoint: ${env:BACKEND_OTLP_ENDPOINT} # without /v1/traces
    headers:
      Authorization: "${env:BACKEND_AUTHORIZATION}"
  prometheus:
    endpoint: 0.0.0.0:8889
    # How long the metrics of a process that has ended can still be scraped.
    metric_expiration: 5m

service:
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter, batch]
      exporters: [otlp_http/backend]
    metrics:
      receivers: [otlp]
      processors: [memory_limiter, batch]
      exporters: [prometheus, otlp_http/backend]
    logs:
      receivers: [otlp]
      processors: [memory_limiter, batch]
      exporters: [otlp_http/backend]
