"""Cuts one long text down to a budget, and pages through what was cut."""
