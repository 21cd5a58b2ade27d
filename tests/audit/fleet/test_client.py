import base64
import logging
import ssl
import subprocess
import traceback
from contextlib import closing

import pytest

from sieveline.audit.fleet.address import CA_FILE, PASSWORD, USER, Address, basic_credentials
from sieveline.audit.fleet.client import Client, Unavailable
from sieveline.audit.fleet.store import FleetStore
from sieveline.errors import AuditError
from tests.support.opensearch import front
from tests.support.servers import HOST, free_port, program

SECRET = "hünter2"


def ask(url):
    with closing(Client(Address.parse(f"{url}/audit"))) as client:
        return client.request("GET")


@pytest.fixture
def credentials(monkeypatch):
    monkeypatch.setenv(USER, "auditor")
    monkeypatch.setenv(PASSWORD, SECRET + "\n")
    return base64.b64encode(f"auditor:{SECRET}".encode()).decode()


@pytest.mark.parametrize(
    ("url", "normal"),
    [
        (" HTTPS://Search.Example/audit/\n", "https://search.example:443/audit"),
        ("http://[::1]:9200/proxy/audit-2026.01", "http://[::1]:9200/proxy/audit-2026.01"),
    ],
)
def test_an_index_has_one_name(url, normal):
    assert str(Address.parse(url)) == normal


@pytest.mark.parametrize(
    "url",
    [
        "https://user:hunter2@host/audit",
        "https://user:hunter2/x@host/audit",
        "https://user:hunter2/audit",
        "https://host/audit?key=hunter2",
        "user:hunter2",
        "ftp://host/audit",
        "https:///audit",
        "https://host:9200",
        "https://host:0/audit",
        *(f"https://host/{name}" for name in ("Audit", "a*", "a,b", "_all", "a b")),
    ],
)
def test_a_wrong_url_is_refused_and_not_repeated(url):
    with pytest.raises(AuditError, match="an index's URL") as caught:
        Address.parse(url)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_a_password_needs_tls_and_a_user(credentials, monkeypatch):
    with pytest.raises(AuditError, match="in the clear"):
        basic_credentials(Address.parse("http://search.example/audit"))
    monkeypatch.delenv(USER)
    with pytest.raises(AuditError, match="set both"):
        basic_credentials(Address.parse("https://search.example/audit"))


@pytest.mark.parametrize(("status", "passes"), [(401, 0), (403, 0), (400, 0), (429, 1), (503, 1)])
def test_errors_hold_no_credentials(credentials, caplog, status, passes):
    caplog.set_level(logging.DEBUG)

    def echo(request, _):
        reason = f"{request.headers['Authorization']} is {SECRET}"
        return status, {"error": {"type": "some_exception", "reason": reason}}

    with front(meddle=echo) as url, pytest.raises(AuditError, match=str(status)) as caught:
        ask(url)
    assert isinstance(caught.value, Unavailable) == passes
    shown = "".join(traceback.format_exception(caught.value))
    assert SECRET not in shown
    assert credentials not in shown
    assert caplog.text == ""


def test_tls_is_verified(tmp_path, monkeypatch, credentials):
    seen = []

    def serving(name):
        certificate, key = tmp_path / f"{name[:2]}.pem", tmp_path / "key.pem"
        options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
        names = ["-addext", f"subjectAltName={name}", "-out", certificate, "-keyout", key]
        subprocess.run(
            [program("openssl"), *options.split(), *names], check=True, capture_output=True
        )
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        monkeypatch.setenv(CA_FILE, str(certificate))
        return front(
            meddle=lambda r, _: seen.append(r.headers["Authorization"]) or (200, {}), tls=context
        )

    with serving("DNS:other.example") as url, pytest.raises(AuditError, match="not trusted"):
        ask(url)
    with serving(f"IP:{HOST}") as url:
        assert ask(url) == {}
        monkeypatch.delenv(CA_FILE)
        with pytest.raises(AuditError, match="not trusted"):
            ask(url)
        monkeypatch.setenv(CA_FILE, str(tmp_path / "absent.pem"))
        with pytest.raises(AuditError, match=CA_FILE):
            ask(url)
    assert seen == [f"Basic {credentials}"]


@pytest.mark.parametrize("answer", ["<html>", {"audit": {}}])
def test_another_kind_of_server_is_an_error(answer):
    with (
        front(meddle=lambda *_: (200, answer)) as url,
        pytest.raises(AuditError, match="does not answer as OpenSearch"),
    ):
        FleetStore(f"{url}/audit")


def test_a_cluster_that_is_down_is_an_error():
    with pytest.raises(Unavailable, match="cannot be reached: Connection refused"):
        FleetStore(f"http://{HOST}:{free_port()}/audit")
