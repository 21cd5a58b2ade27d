# The demo agent. Build it from the repository's root, as docker-compose.yml does.
FROM python:3.12.11-slim

WORKDIR /app
COPY pyproject.toml README.md LICENSE ./
COPY src src
RUN pip install --no-cache-dir .
COPY --chmod=644 examples/demo_agent.py ./

USER nobody
# It flushes its telemetry on an interrupt.
STOPSIGNAL SIGINT
ENTRYPOINT ["python", "-u", "demo_agent.py"]
