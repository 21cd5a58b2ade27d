"""Opens the store that a path or a URL names."""

import os

from sieveline.audit.log.local import LocalStore
from sieveline.audit.log.store import Store, is_url


def open_store(location: str | os.PathLike[str]) -> Store:
    """The log at a path, or the OpenSearch index at a URL. Nothing is created."""
    location = os.fspath(location)
    if not is_url(location):
        return LocalStore(location)
    from sieveline.audit.fleet.store import FleetStore  # slow to import

    return FleetStore(location)
