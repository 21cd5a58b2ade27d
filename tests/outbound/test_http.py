import logging
from urllib.parse import urlsplit

import pytest

from sieveline.outbound.http import HttpClient, Unanswered
from tests.support.servers import HOST, free_port, receiving


def post(url, headers=None, **options):
    return HttpClient(urlsplit(url), headers or {}, 30, **options).request("POST", b"x", "a/b")


def test_a_proxy_is_used_with_its_login_unless_the_host_is_excepted(monkeypatch):
    seen = []
    with receiving(lambda path, got, _: seen.append((path, got["Proxy-Authorization"]))) as url:
        monkeypatch.setenv("http_proxy", url.replace("//", "//a:b@"))
        monkeypatch.setenv("no_proxy", "other.example")
        post(f"{url}/hook")
        post(f"{url}/hook", direct=True)
        monkeypatch.setenv("no_proxy", HOST)
        post(f"{url}/hook")
    assert seen == [(f"{url}/hook", "Basic YTpi"), ("/hook", None), ("/hook", None)]


def test_a_long_answer_is_cut_and_spoils_no_later_request(caplog):
    caplog.set_level(logging.DEBUG)
    with receiving(lambda *_: (200, {}, b"x" * 70_000)) as url:
        client = HttpClient(urlsplit(f"{url}/s3cret"), {}, 30)
        assert [len(client.request("POST", b"x", "a/b").body) for _ in range(3)] == [1 << 16] * 3
    assert "s3cret" not in caplog.text


@pytest.mark.parametrize("value", ["s3cret\nx: y", "s3cret語"])
def test_a_bad_header_is_not_quoted_or_retried(value):
    with receiving(lambda *_: None) as url, pytest.raises(Unanswered) as raised:
        post(url, {"Authorization": value})
    assert not raised.value.is_passing and "s3cret" not in str(raised.value)


def test_a_closed_port_may_pass():
    with pytest.raises(Unanswered, match="refused") as raised:
        post(f"http://{HOST}:{free_port()}/")
    assert raised.value.is_passing


@pytest.mark.parametrize(
    ("header", "pause"),
    [
        ("40", 40),
        ("Sun, 06 Nov 1994 08:49:37 GMT", 0),
        ("Mon, 1 Jan 999999999999 00:00:00 GMT", 0),
        ("-1", 0),
        ("soon", 0),
    ],
)
def test_only_a_sound_retry_after_asks_for_a_pause(header, pause):
    with receiving(lambda *_: (503, {"Retry-After": header})) as url:
        assert post(url).pause == pause
