"""Questions to a log, answered as JSON values."""
