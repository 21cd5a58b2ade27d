"""Field paths, typed equality and conversion to plain dicts."""
