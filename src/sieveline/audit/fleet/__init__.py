"""One audit trail for many hosts, in an OpenSearch index."""
