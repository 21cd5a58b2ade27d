"""Finds blunt prompt-injection markers in text."""
