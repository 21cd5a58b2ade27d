"""`python -m sieveline`."""

from sieveline.cli.main import main

main()
