"""One self-contained HTML page about the runs in an audit log."""
