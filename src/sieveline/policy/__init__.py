"""Whole tool results: policy files, envelopes, the notice and `@shaped`."""
