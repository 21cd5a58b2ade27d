import json
import shlex
import threading
from contextlib import closing, suppress

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

import sieveline as sl
from sieveline.audit.audit_log import AuditLog
from sieveline.audit.log.store import Query
from sieveline.audit.report import findings
from sieveline.audit.report.page import render
from sieveline.audit.report.run_table import RunTable
from sieveline.cli.main import app
from tests.support.audit_logs import DAY, ROWS, entries, recording, tamper, traced, write_days
from tests.support.browser import out_of_view
from tests.support.exports import AWKWARD_IDS, Several, record
from tests.support.fortnight import totals_in_page, totals_of_listed, write_fortnight


def test_ids_and_names_stay_text(log, report):
    with sl.bind(tenant=AWKWARD_IDS[0], user="<!--rows-->"):
        record(log, AWKWARD_IDS, tool=AWKWARD_IDS[1])
    page = report()
    page.click("#runs tbody a")
    expect(page.locator(".run h2")).to_contain_text(AWKWARD_IDS[1])
    shown = page.locator(".run > .table td.id").all_text_contents()
    assert shown[:8] == AWKWARD_IDS[:8] and shown[-1] == str(2**70)
    assert all(text.isprintable() for text in shown)
    for id_ in *AWKWARD_IDS[:3], "it's":
        page.fill("#wanted", id_)
        expect(page.locator(".sightings td.id")).to_have_text([id_])
        assert shlex.split(page.text_content("#limits .command"))[-1] == id_
    assert page.evaluate("[window.ran, document.images.length, document.scripts.length]") == [
        *(None, 0, 3)
    ]


def test_it_says_which_runs_have_no_detail_and_still_finds_them(log, report):
    write_days(log, range(1, 8))
    page = report("--detail", "3")
    expect(page.locator("#coverage")).to_contain_text("No detail in this page for 4 of these 7")
    page.click("text=List those without it")
    expect(page.locator("#runs .tag")).to_have_text(["no detail here"] * 4)
    page.fill("#wanted", "only-on-1")
    expect(page.locator("#limits")).to_contain_text("the records of 4 runs with no detail here")
    suggested = shlex.split(page.text_content("#limits .command"))
    assert suggested == ["sieveline", "audit", "why", "--audit", str(log), "only-on-1"]
    oldest = entries(log)[0].document()
    page.fill("#wanted", oldest["trace_id"])
    expect(page.locator(".run .notice")).to_contain_text(f"show --audit {log} {oldest['run_id']}")


@pytest.mark.parametrize("most_rows", [1000, 40], ids=["listed", "summed"])
def test_narrowed_totals_equal_the_command_lines(log, report, monkeypatch, most_rows):
    monkeypatch.setattr(RunTable.__init__, "__defaults__", (most_rows,))
    write_fortnight(log, 300)
    page = report("--detail", "10", "--since", "2026-11-03")
    assert ("are not listed either" in page.inner_text("#coverage")) == (most_rows == 40)
    for view in [
        "tool=fetch_pages",
        "tenant=south&outcome=hit",
        "since=2026-11-05T09:00&until=2026-11-10T13:00&tenant=west",
        "since=2026-11-01T00:00&tool=list_tickets",
    ]:
        page.goto(f"{page.url.partition('#')[0]}#{view}")
        page.reload()
        words = shlex.split(page.text_content("#same-runs .command"))[1:]
        listed = json.loads(CliRunner().invoke(app, words).stdout)
        assert listed and totals_in_page(page) == totals_of_listed(listed)


def test_charts_follow_the_view_and_a_loss_hangs_below_the_zero_line(log, report):
    run, receipt = traced()
    with AuditLog(log) as writer:
        for day, saved in enumerate([40, -25, 10, 30]):
            tokens = {"tokens_before": 100, "tokens_after": 100 - saved}
            writer.append(run._replace(id=f"{day:032}", start_ns=day * DAY, **tokens), receipt)
    page = report()
    zero = page.locator("#chart-saved .zero").bounding_box()["y"]
    gain, loss, *_ = (bar.bounding_box() for bar in page.locator("#chart-saved .bar").all())
    assert gain["y"] + gain["height"] == pytest.approx(zero, abs=1)
    assert loss["y"] == pytest.approx(zero, abs=1)
    assert loss["height"] / gain["height"] == pytest.approx(25 / 40, abs=0.02)
    expect(page.locator("#chart-hits, #changes, #shadows, #tools, #cautions")).to_have_count(0)
    page.locator("#chart-saved a").nth(1).click()
    expect(page.locator("#total-saved")).to_have_text("-25")
    expect(page.locator("figure")).to_have_count(0)
    page.fill("#until", "1970-01-03T12:00")
    expect(page.locator("#total-saved")).to_have_text("-15")


def test_it_owns_up_to_observed_failed_and_unpinned_runs(log, report):
    record(log, ["marked", "b"], mode="observe")
    with suppress(sl.InputError):
        record(log, "abc", score="high")
    lock = threading.Lock()
    with recording(log):
        sl.pipeline([lambda records: lock and records])(ROWS)
    page = report()
    for words in "1 run only observed", "1 run failed", "1 run under an unpinned policy":
        expect(page.locator("#cautions")).to_contain_text(words)
    page.select_option("#outcome", "failed")
    expect(page.locator("#runs td.tags")).to_contain_text(["3 of 3 withheld"])
    page.fill("#wanted", "marked")
    expect(page.locator(".sightings")).to_contain_text("delivered with a hithad it been enforced")


def test_a_broken_chain_names_the_time_tool_and_run(log, report):
    write_days(log, [1, 2, 3, 4, 5])
    ids = [entry.document()["run_id"] for entry in entries(log)]
    tamper(log, "UPDATE entries SET body = replace(body, 'kept', 'held') WHERE seq = 2")
    tamper(log, "DELETE FROM entries WHERE seq = 4")
    page = report("--detail", "3", status=1)
    expect(page.locator("#chain h2")).to_contain_text("The log was altered")
    changed, removed = page.locator("#chain li").all()[:2]
    expect(changed).to_contain_text(f"run {ids[1]} of search, at 1970-01-03 00:00:00")
    expect(removed).to_contain_text(f"in entry 5, is run {ids[4]} of search, at 1970-01-06")
    changed.locator("a").click()
    expect(page.locator(".run .tags")).to_contain_text("entry altered")


def test_a_log_that_cannot_be_checked_is_not_called_altered(log, report, new_machine):
    record(log)
    new_machine()
    expect(report(status=2).locator("#chain h2")).to_contain_text("could not be checked")


def test_an_empty_log(log, report):
    AuditLog(log).close()
    expect(report().locator("#chain h2")).to_have_text("The log is empty")


def test_several_chains(page, tmp_path):
    paths = tmp_path / "old.db", tmp_path / "new.db"
    record(paths[0], mode="observe")
    record(paths[1])
    with closing(Several(*paths)) as store:
        (tmp_path / "report.html").write_bytes(render(findings.gather(store, Query(), 10)))
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("#chain h2")).to_contain_text("All 2 logs are intact")
    expect(page.locator("#changes")).to_contain_text("went from only observed to enforced")
    page.fill("#wanted", "entry 1")
    expect(page.locator("#answer h2").first).to_have_text("2 runs in a log entry with this number")
    [entry] = entries(paths[1])
    page.fill("#wanted", entry.checkpoint)
    expect(page.locator(".run h3").first).to_have_text("The model did not see the hit")
    expect(page.locator(".run")).to_have_count(1)


def test_keyboard_narrow_screen_and_dark_mode(log, report):
    record(log, ["x" * 300, "b"], tool="y" * 200)
    page = report()
    page.set_viewport_size({"width": 340, "height": 700})
    assert out_of_view(page) == []
    for key in "Tab", "Tab", "x":
        page.keyboard.press(key)
    page.wait_for_selector(".sightings")
    for key in "Tab", "Tab", "Tab", "Enter":
        page.keyboard.press(key)
    expect(page.locator(".run .facts").first).to_be_visible()
    for width in 340, 700, 840, 1000:
        page.set_viewport_size({"width": width, "height": 700})
        assert out_of_view(page) == []
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(20, 25, 28)")
    page.emulate_media(media="print")
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
