# The monitoring stack, with an agent that makes traffic: docker compose up --build
# Nothing here asks for a password, so every port is published on loopback only.
name: sieveline

x-service: &service
  restart: unless-stopped

# A checkout may be closed to other users, so these run as root, with no power but to open files.
# The `z` on their mounts is for SELinux.
x-reader: &reader
  <<: *service
  user: "0"
  cap_drop: [ALL]
  cap_add: [DAC_OVERRIDE]
  security_opt: ["no-new-privileges:true"]

services:
  collector:
    <<: *reader
    image: otel/opentelemetry-collector-contrib:0.159.0
    command: ["--config=/etc/sieveline/${COLLECTOR_PIPELINE:-jaeger}.yaml"]
    environment:
      BACKEND_OTLP_ENDPOINT: ${BACKEND_OTLP_ENDPOINT:-}
      BACKEND_AUTHORIZATION: ${BACKEND_AUTHORIZATION:-}
    volumes:
      - ./exporters/collector:/etc/sieveline:ro,z
    ports:
      - 127.0.0.1:4317:4317
      - 127.0.0.1:4318:4318
    depends_on: [jaeger]

  jaeger:
    <<: *reader
    image: jaegertracing/jaeger:2.20.0
    # Traces are kept in memory, unless JAEGER_STORAGE names a file in exporters/jaeger.
    command: ${JAEGER_STORAGE:+--config=/etc/sieveline/${JAEGER_STORAGE}.yaml}
    environment:
      JAEGER_LISTEN_HOST: 0.0.0.0
    volumes:
      - ./exporters/jaeger:/etc/sieveline:ro,z
    ports:
      - 127.0.0.1:16686:16686
    depends_on:
      opensearch: {condition: service_healthy, required: false}

  prometheus:
    <<: *reader
    image: prom/prometheus:v3.13.1
    command:
      - --config.file=/etc/sieveline/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.external-url=http://127.0.0.1:9090
    volumes:
      - ./exporters/prometheus:/etc/sieveline:ro,z
      - prometheus:/prometheus
    ports:
      - 127.0.0.1:9090:9090
    depends_on: [collector, alertmanager]

  alertmanager:
    <<: *reader
    image: prom/alertmanager:v0.34.0
    command:
      - --config.file=/etc/sieveline/alertmanager.yml
      - --storage.path=/alertmanager
      - --web.external-url=http://127.0.0.1:9093
      - --cluster.listen-address=
    volumes:
      - ./exporters/alertmanager:/etc/sieveline:ro,z
      - alertmanager:/alertmanager
    ports:
      - 127.0.0.1:9093:9093

  grafana:
    <<: *reader
    image: grafana/grafana:13.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/operations.json
    volumes:
      - ./dashboards/provisioning/datasources:/etc/grafana/provisioning/datasources:ro,z
      - ./dashboards/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro,z
      - ./dashboards:/etc/grafana/dashboards:ro,z
    ports:
      - 127.0.0.1:3000:3000
    depends_on: [prometheus]

  demo-agent:
    <<: *service
    build:
      context: .
      dockerfile: examples/Dockerfile
    command: ["--pager", "0.0.0.0:8080"]
    environment:
      OTEL_SERVICE_NAME: demo-agent
      OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4318
    depends_on: [collector]

  # The `fleet` profile, which docs/fleet.md describes: one node for the audit trail and for traces.
  opensearch:
    <<: *service
    profiles: [fleet]
    image: opensearchproject/opensearch:3.5.0
    environment:
      discovery.type: single-node
      DISABLE_INSTALL_DEMO_CONFIG: "true"
      DISABLE_SECURITY_PLUGIN: "true"
      OPENSEARCH_JAVA_OPTS: -Xms512m -Xmx512m
    volumes:
      - opensearch:/usr/share/opensearch/data
    ports:
      - 127.0.0.1:9200:9200
    healthcheck:
      test: ["CMD", "curl", "-fs", "http://127.0.0.1:9200/_cluster/health?wait_for_status=yellow"]
      interval: 5s
      retries: 60

volumes:
  prometheus:
  alertmanager:
  opensearch:
