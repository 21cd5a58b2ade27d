"""Takes runs out of an audit log: to an OTLP collector, or to files."""
