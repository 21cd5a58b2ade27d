"""The built-in stages, a file for each."""
