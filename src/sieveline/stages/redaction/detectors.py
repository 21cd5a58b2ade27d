"""The built-in detectors: an RE2 pattern for candidates, and a check that settles each one.

They read UTF-8 whose terminal codes and `\\u` escapes are undone. No pattern may read far past a
match and then fail, or finding every match would take quadratic time; that is also why each
detector has its own pattern.
"""

import re

from sieveline.stages.redaction import (
    addresses,
    assignments,
    cards,
    extents,
    labels,
    private_keys,
    unescaping,
    urls,
)
from sieveline.stages.redaction.findings import Detector

REVISION = 2  # raise it when a check's logic changes, so that fingerprints change too

# A word also starts after an escape, as in a URL or in JSON that is held in a string.
_WORD_START = r"(?:\b|_|%[0-9A-Fa-f]{2}|\\[nrtbf]|\\u00[01][0-9A-Fa-f])"

_KEY_SHAPES = {
    "Anthropic, OpenAI, OpenRouter": r"sk-(?:ant|proj|svcacct|admin|or|lf)-[\w-]{16,}",
    "OpenAI's older keys, and their imitators": r"sk-[A-Za-z0-9]{20,}",
    "AWS": r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b",
    "Databricks": r"dapi[0-9a-f]{32,}",
    "DigitalOcean": r"do[opr]_v1_[0-9a-f]{32,}",
    "Docker Hub": r"dckr_(?:pat|oat)_[\w-]{20,}",
    "GitHub": r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{22,}",
    "GitLab": r"gl(?:pat|dt|rt|ptt|cbt)-[\w-]{20,}(?:\.\w\w\.\w{9})?",
    "Google": r"AIza[\w-]{30,}|ya29\.[\w.-]{20,}[\w-]|GOCSPX-[\w-]{20,}",
    "Grafana": r"glsa_\w{32,}|glc_[A-Za-z0-9+/]{32,}=*",
    "Groq, Hugging Face, Replicate": r"(?:gsk|hf|r8)_[A-Za-z0-9]{30,}",
    "Perplexity, Tavily, xAI": r"(?:pplx|tvly(?:-dev|-prod)?|xai)-[A-Za-z0-9]{30,}",
    "HashiCorp Vault": r"hv[sb]\.[\w-]{24,}",
    "Atlassian": r"ATATT3[\w=-]{30,}",
    "LangSmith": r"lsv2_(?:pt|sk)_\w{30,}",
    "Linear, Notion": r"(?:lin_api|ntn)_[A-Za-z0-9]{32,}",
    "npm": r"npm_[A-Za-z0-9]{30,}",
    "PyPI": r"pypi-AgE[\w-]{30,}",
    "SendGrid": r"SG\.[\w-]{22}\.[\w-]{20,}",
    "Shopify": r"shp(?:at|ca|pa|ss)_[0-9a-fA-F]{32,}",
    "Slack": r"(?:xox[abeprs]|xapp)-\d[A-Za-z0-9-]{9,}",
    "Slack's webhooks": r"hooks\.slack\.com/services/T\w{5,12}/B\w{5,12}/\w{16,}",
    "Stripe": r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}|whsec_[A-Za-z0-9+/]{24,}=*",
}
_KEY = "|".join(_KEY_SHAPES.values())

# A signed token with or without its signature, or an encrypted one.
_JWT = r"eyJ[\w-]{7,}\.(?:[\w-]*(?:\.[\w-]+){3}|e[\w-]+(?:\.[\w-]+)?)"


def _shortened(pattern: str) -> str:
    """A hint compiles faster if it asks only for the start of each open-ended run."""
    return re.sub(r"\{\d\d,\}(?=\||$)", "{8}", pattern)


def _assignment(kind: str) -> Detector:
    pattern = assignments.pattern(kind)
    return Detector(kind, pattern, pattern, assignments.confirm)


# Where two find the same text, the earlier names it.
DETECTORS = (
    Detector("api_key", f"{_WORD_START}({_KEY})", _shortened(_KEY), starts_word=True),
    Detector(
        "card",
        rf"{_WORD_START}({cards.SHAPE})(?:\b|_)",
        cards.SHAPE,
        cards.confirm,
        overlaps=True,
        starts_word=True,
    ),
    Detector("jwt", f"({_JWT})", _JWT),
    Detector("private_key", private_keys.PATTERN, private_keys.HINT, private_keys.confirm),
    Detector("password", urls.URL_PASSWORD, urls.URL_PASSWORD, urls.confirm_url),
    _assignment("password"),
    _assignment("secret"),
    Detector(
        "secret",
        urls.AUTHORIZATION,
        urls.AUTHORIZATION,
        urls.confirm_authorization,
    ),
    Detector("email", addresses.PATTERN, addresses.HINT, addresses.confirm),
)
KINDS = tuple(sorted({detector.kind for detector in DETECTORS}))


def rule_text() -> str:
    """Everything that decides what is redacted, for the policy's fingerprint."""
    modules = (addresses, assignments, cards, extents, labels, private_keys, unescaping)
    checks = [check.pattern for module in modules for check in module.CHECKS]
    return repr([REVISION, *((detector.kind, detector.pattern) for detector in DETECTORS), *checks])
