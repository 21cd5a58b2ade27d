"""The errors that sieveline raises."""


class SievelineError(Exception):
    """The base of every error that sieveline raises."""


class PolicyError(SievelineError, ValueError):
    """A stage, a parameter or a policy file is wrong."""


class InputError(SievelineError, ValueError):
    """What came in is not records that can be shaped."""


class AuditError(SievelineError):
    """The audit log could not be written or read."""


def missing_extra(feature: str, extra: str) -> ImportError:
    """The error to raise when an optional dependency is not installed."""
    return ImportError(f"{feature} needs the '{extra}' extra: pip install 'sieveline[{extra}]'")
