"""`trace()` and `instrument()`, which attach listeners to runs."""
