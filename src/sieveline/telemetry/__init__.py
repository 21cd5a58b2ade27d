"""Spans, metrics, logs and alerts, each a function of a `Run`."""
