"""What webhooks, export and shipping share: a worker, a retry policy and an HTTP client."""
