# Jaeger for the `fleet` profile: traces are kept in OpenSearch, in an index for each day.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: 0.0.0.0:4317
      http:
        endpoint: 0.0.0.0:4318

processors:
  batch: {}

exporters:
  jaeger_storage_exporter:
    trace_storage: fleet

extensions:
  jaeger_storage:
    backends:
      fleet:
        opensearch:
          server_urls: [http://opensearch:9200]
          indices:
            index_prefix: sieveline-traces
            # One node has nowhere to put a replica.
            spans: {shards: 1, replicas: 0}
            services: {shards: 1, replicas: 0}
  jaeger_query:
    storage:
      traces: fleet
    http:
      endpoint: 0.0.0.0:16686

service:
  extensions: [jaeger_storage, jaeger_query]
  pipelines:
    traces:
      receivers: [otlp]
      processors: [batch]
      exporters: [jaeger_storage_exporter]
