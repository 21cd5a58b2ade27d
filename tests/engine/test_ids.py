import hashlib
import hmac
from uuid import UUID

import pytest

from sieveline.engine.ids import id_digest, safe_ids
from sieveline.engine.secret import audit_secret


@pytest.mark.parametrize(
    ("raw", "kept"),
    [
        ("https://ada:hunter2@host/a", "https://host/a"),
        ("https://ada:hun@ter2@host/a", "https://host/a"),
        ("https://h/?page=2&access_token=abc", "https://h/?page=2&access_token=[redacted]"),
        (
            "https://h/?X-Amz-Signature=abc&key=k",
            "https://h/?X-Amz-Signature=[redacted]&key=[redacted]",
        ),
        ("postgres://ada:hun/ter#2@host/a", "postgres://host/a"),
        ("https://h/?%74oken=abc", "https://h/?%74oken=[redacted]"),
        ("https://h/?accessCode=1&hmac=2", "https://h/?accessCode=[redacted]&hmac=[redacted]"),
        ("https://h/?SAMLResponse=abc", "https://h/?SAMLResponse=[redacted]"),
        ("https://h/#id_token=abc", "https://h/#id_token=[redacted]"),
        ("https://h/?next=%2Fa%3Ftoken%3Dabc", "https://h/?next=[redacted]"),
        ("https://h/?u=https%3A%2F%2Fbob%3Aabc%40x.org", "https://h/?u=[redacted]"),
        (
            "https://h/?key%5B%5D=a&user[key]=b",
            "https://h/?key%5B%5D=[redacted]&user[key]=[redacted]",
        ),
        ("https://h/?token=a b&page=2", "https://h/?token=[redacted]&page=2"),
        ("half \ud83d", "half \\ud83d"),
        ("x" * 5000, "x" * 1024),
    ],
    ids=lambda text: ascii(text[:30]),
)
def test_an_id_loses_its_secrets_and_gains_a_digest(raw, kept):
    assert safe_ids([raw, "plain"], ()) == [kept + id_digest(raw, audit_secret()), "plain"]


def test_a_guess_at_a_cleaned_id_needs_the_key(monkeypatch):
    raw = "https://h/?pass=1234"
    plain, keyed = hashlib.sha256(raw.encode()), hmac.new(b"k", f"id {raw}".encode(), "sha256")
    [with_no_set_up] = safe_ids([raw], ())
    assert " hmac:" in with_no_set_up and plain.hexdigest()[:24] not in with_no_set_up
    monkeypatch.setenv("SIEVELINE_AUDIT_KEY", "k")
    assert safe_ids([raw], ()) == [f"https://h/?pass=[redacted] hmac:{keyed.hexdigest()[:24]}"]


def test_an_id_that_cannot_be_read_is_named_by_its_type():
    endless = []
    endless.append(endless)
    assert safe_ids([endless], ()) == ["<list>"]


def test_ordinary_ids_keep_their_json_types():
    ids = [1, 2**70, 1.5, True, None, ["a", 1], "https://h/@ada?author=b&keyword=c"]
    ids += ["https://h:8080/@ada", "https://[::1]/@ada"]
    assert safe_ids(ids, ()) == ids
    assert safe_ids([UUID(int=0), float("inf"), float("nan")], ()) == [
        str(UUID(int=0)),
        "inf",
        None,
    ]
