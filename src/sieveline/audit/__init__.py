"""The tamper-evident log of runs, and the ways to read it."""
