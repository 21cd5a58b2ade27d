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
    """For a missing optional dependency. It names the checkout, as sieveline is not on PyPI."""
    fix = f"in sieveline's checkout, run pip install '.[{extra}]'"
    return ImportError(f"{feature} needs the '{extra}' extra: {fix}")
