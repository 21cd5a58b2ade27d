"""The `sieveline` command."""
