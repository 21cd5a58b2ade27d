"""The text analysis that `rescore` and `focus` share."""
