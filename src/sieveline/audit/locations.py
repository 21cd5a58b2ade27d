"""Opens the store that a path or a URL names."""

import os

from sieveline.audit.export.evidence import EvidenceStore, is_evidence
from sieveline.audit.log.database import log_path
from sieveline.audit.log.local import LocalStore
from sieveline.audit.log.store import Store, is_url


def open_store(location: str | os.PathLike[str]) -> Store:
    """The log or export at a path, or the OpenSearch index at a URL. Nothing is created."""
    location = os.fspath(location)
    if not is_url(location):
        path = log_path(location)
        return EvidenceStore(path) if is_evidence(path) else LocalStore(path)
    from sieveline.audit.fleet.store import FleetStore  # slow to import

    return FleetStore(location)
