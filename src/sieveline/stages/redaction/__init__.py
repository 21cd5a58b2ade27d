"""What `redact` looks for, and how it is taken out of text."""
