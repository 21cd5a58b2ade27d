import json
import shlex
import threading
from contextlib import suppress

import pytest
from playwright.sync_api import expect

import sieveline as sl
from sieveline.audit.audit_log import AuditLog
from tests.support.audit_logs import ROWS, recording, tamper, write_days
from tests.support.browser import chromium
from tests.support.exports import AWKWARD_IDS, command, record

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def log(tmp_path):
    return tmp_path / "default-audit.db"


@pytest.fixture
def report(browser, tmp_path):
    """Opens the log's report. It must raise no error and ask for nothing but itself."""
    page, complaints, requests = browser.new_page(), [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("request", lambda request: requests.append(request.url))
    path = tmp_path / "audit-report.html"

    def open_(*arguments, status=0):
        assert command("audit", "report", *arguments, cwd=tmp_path).returncode == status
        assert path.stat().st_mode & 0o777 == 0o600
        page.goto(path.as_uri())
        return page

    yield open_
    page.close()
    assert (complaints, requests) == ([], [path.as_uri()])


def test_ids_and_names_stay_text(log, report):
    with sl.bind(tenant=AWKWARD_IDS[0]):
        record(log, AWKWARD_IDS, tool=AWKWARD_IDS[1])
    page = report()
    page.click(".run summary")
    expect(page.locator(".run td.id")).to_have_count(len(AWKWARD_IDS))
    shown = page.locator(".run td.id").all_text_contents()
    assert shown[:8] == AWKWARD_IDS[:8] and shown[-1] == str(2**70)
    assert all(text.isprintable() for text in shown)
    expect(page.locator("#tools tbody th").first).to_have_text(AWKWARD_IDS[1])
    for id_ in *AWKWARD_IDS[:3], "it's":
        page.fill("#wanted", id_)
        expect(page.locator("#sightings td.id")).to_have_text([id_])
        assert shlex.split(page.text_content("#answer code"))[-1] == id_
    assert page.evaluate("[window.ran, document.images.length, document.scripts.length]") == [
        *(None, 0, 2)
    ]


def test_a_search_says_what_it_did_not_cover(log, report):
    write_days(log, range(1, 7))
    secret = "https://docs.example.com/?token=hunter2"
    record(log, [secret, "b"])
    page = report("--detail", "3")
    expect(page.locator("#total-runs")).to_have_text("7")
    expect(page.locator("#changes")).to_contain_text("max_tokens went from 100 to 101")
    assert "hunter2" not in page.content()
    page.fill("#wanted", "only-on-1")
    expect(page.locator("#answer")).to_contain_text("not search the other 4 runs, which may hold")
    suggested = shlex.split(page.text_content("#answer code"))
    assert suggested == ["sieveline", "audit", "why", "--audit", str(log), "only-on-1"]
    page.fill("#wanted", secret)
    expect(page.locator("#sightings")).to_contain_text("quarantined")


def test_it_owns_up_to_observed_failed_and_unpinned_runs(log, report):
    record(log, ["marked", "b"], mode="observe")
    with suppress(sl.InputError):
        record(log, "abc", score="high")
    lock = threading.Lock()
    with recording(log):
        sl.pipeline([lambda records: lock and records])(ROWS)
    page = report()
    for words in "1 run in observe mode", "1 run failed", "1 run under an unpinned policy":
        expect(page.locator("#cautions")).to_contain_text(words)
    page.fill("#wanted", "marked")
    expect(page.locator("#sightings")).to_contain_text("deliveredwould have been dropped by")
    page.select_option("#kind", "failed")
    expect(page.locator("#run-list summary")).to_contain_text(["0 of 3 delivered"])


def test_a_broken_chain(log, report):
    write_days(log, [1, 2])
    tamper(log, "UPDATE entries SET body = replace(body, 'kept', 'held') WHERE seq = 2")
    page = report(status=1)
    expect(page.locator("#chain h2")).to_contain_text("broken")
    expect(page.locator("#chain")).to_contain_text("entry 2")
    expect(page.locator(".run").first).to_contain_text("entry altered")


def test_an_empty_log(log, report):
    AuditLog(log).close()
    expect(report().locator("#chain h2")).to_have_text("The log is empty")


def test_keyboard_narrow_screen_dark_mode_and_print(log, report):
    record(log, ["x" * 300, "b"], tool="y" * 200)
    page = report()
    page.set_viewport_size({"width": 340, "height": 700})
    for key in "Tab", "Enter", "Tab", "x":
        page.keyboard.press(key)
    page.wait_for_selector("#sightings button")
    for key in "Tab", "Tab", "Enter":
        page.keyboard.press(key)
    expect(page.locator("#sightings .facts")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(20, 25, 28)")
    page.emulate_media(media="print")
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_a_funnel_ends_with_the_tokens_that_the_saving_is_counted_from(log, report):
    record(log)
    [run] = json.loads(command("audit", "list", "--json").stdout)
    last = report().locator(".funnel tbody tr").last
    expect(last.locator("th, td.n")).to_have_text(["delivered", "1", str(run["tokens_after"])])
