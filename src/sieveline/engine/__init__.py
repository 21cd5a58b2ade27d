"""Binds stages, runs them, and turns their accounts into one `Run`."""
