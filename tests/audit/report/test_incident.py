"""The report as its readers use it, on a keyed log that the real proxy wrote."""

import json
import os
import shlex
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from sieveline.cli.main import app
from tests.support.browser import OTHER_HOST, out_of_view, printed, watched_page
from tests.support.help_desk import LONG_ID, LONG_TOOL, NEW_HOSTS, SECRET_ID, TRACES, write_incident

pytestmark = pytest.mark.xdist_group("incident")
at_both_widths = pytest.mark.parametrize("width", [1200, 360], ids=["desktop", "phone"])

KEY = {"SIEVELINE_AUDIT_KEY": os.urandom(16).hex()}


def run_command(*words):
    done = CliRunner().invoke(app, list(map(str, words)), env=KEY)
    assert done.exit_code == 0, done.exception
    return done.stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("incident")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(*next(iter(KEY.items())))
        write_incident(made / "audit.db")
    run_command("audit", "report", "--audit", made / "audit.db", "-o", made / "report.html")
    return made


@pytest.fixture(scope="module")
def runs(folder):
    return json.loads(run_command("audit", "list", "--json", "--audit", folder / "audit.db"))


@pytest.fixture
def width():
    return 1200


@pytest.fixture
def page(browser, folder, width):
    with watched_page(browser, width) as opened:
        opened.goto((folder / "report.html").as_uri())
        yield opened
        assert out_of_view(opened) == []


def find(page, text):
    page.goto(f"{page.url.partition('#')[0]}#")
    expect(page.locator("#summary")).to_be_visible()
    page.fill("#wanted", text)
    expect(page.locator("#answer")).to_be_visible()
    assert out_of_view(page) == []
    return page.locator("#answer")


def advice(page):
    return [shlex.split(text)[1:] for text in page.locator("#limits .command").all_text_contents()]


@at_both_widths
def test_the_first_screen_says_what_was_withheld_and_why(page, runs):
    expect(page.locator("#withheld h2")).to_have_text("34 of 376 records withheld from the model")
    expect(page.locator("#withheld h2")).to_be_in_viewport()
    reasons = ["A duplicate22", "Not from an allowed source7", "Possible prompt injection5"]
    expect(page.locator("#withheld h2 ~ .reasons").first.locator("li")).to_have_text(reasons)
    expect(page.locator("#hits .tag")).to_have_text(["The model saw 2", "7 withheld"])
    expect(page.locator("#total-runs")).to_have_text(str(len(runs)))
    # A later page is a cost. A refusal and the tools' definitions are no result.
    [later] = [run for run in runs if run["trace_id"] == TRACES["log"]][1:]
    results = [r for r in runs if r["records_out"] and r["tool"] != "tools/list" and r != later]
    saved = sum(run["tokens_before"] - run["tokens_after"] for run in results)
    expect(page.locator("#total-saved")).to_have_text(f"{saved - later['tokens_after']:,}")


@at_both_widths
def test_an_alerts_trace_opens_its_run_with_what_the_model_saw(page):
    for trace, verdict, field, place in [
        ("flagged", "The model saw the hit", "meta.comment", "3T-1"),
        ("envelope", "The model saw the hit", "note", "1outside the records"),
        ("unmatched", "The model did not see the hit", "text", "3no id, position 0"),
        ("long", "The model did not see the hit", "text", f"1{LONG_ID}"),
    ]:
        answer = find(page, TRACES[trace])
        expect(answer.locator(".run h3").first).to_have_text(verdict)
        expect(answer.locator(".verdict tbody")).to_contain_text(f"instructions.en{field}{place}")
        assert advice(page)[0][1] == "show"
    answer = find(page, f"00-{TRACES['flagged']}-00f067aa0ba902b7-01")
    expect(answer.locator(".facts").first).to_contain_text("UserannTenantnorthSessionchat-of-ann")
    expect(answer.locator("td.outcome")).to_have_text(["delivered with a hit", "delivered"])
    expect(answer.locator(".shadow")).to_contain_text("withheld possible prompt injection")


@at_both_widths
def test_any_id_is_found_and_the_advice_works(page, runs):
    run = runs[5]
    for text in run["run_id"], run["run_id"][:12].upper(), run["checkpoint"]:
        expect(find(page, text).locator(".run")).to_contain_text(run["run_id"])
        assert "Not found" not in page.inner_text("#answer")
        assert all(words[1] != "why" for words in advice(page))
    for text, heading, held in [
        ("T-2", "2 records with this id", "redacted"),
        ("cy", "1 run for this user", runs[-1]["run_id"][:12]),
        ("chat-of-bo", "5 runs in this session", runs[2]["run_id"][:12]),
        (TRACES["log"], "2 runs in this trace", runs[-2]["run_id"]),
        (SECRET_ID, "5 records whose id may be this, but had a secret removed", "delivered"),
    ]:
        expect(find(page, text).locator("h2").first).to_have_text(heading)
        [words] = advice(page)
        assert held in run_command(*words)
    assert "hunter2" not in page.url + page.content().replace(page.inner_html("#limits"), "")
    expect(find(page, "nowhere")).to_contain_text("That does not mean that the log lacks it")
    page.go_back()
    expect(page.locator("#wanted")).to_have_value("")
    find(page, "nowhere")
    page.click(".back a")
    expect(page.locator("#summary")).to_be_visible()


@at_both_widths
def test_a_runs_page_says_what_was_cut_and_where_the_rest_went(page, runs):
    page.click(f"#runs a[href*='{runs[-3]['run_id']}']")
    expect(page.locator(".omissions")).to_contain_text("of 400 from the text (trim_lines)")
    page.click(f".facts a[href*='{runs[-2]['run_id']}']")
    expect(page.locator(".omissions")).to_contain_text("Delivered lines ")
    expect(page.locator(".omissions")).to_contain_text("This is a later page of another run")


@at_both_widths
def test_the_view_is_in_the_address(page, browser):
    page.select_option("#outcome", "hit")
    page.select_option("#tenant", "south")
    expect(page.locator("#total-runs")).to_have_text("4")
    shared = page.url
    for leave in lambda: page.click("#runs tbody a >> nth=0"), lambda: page.goto("about:blank"):
        leave()
        page.go_back()
        expect(page.locator("#outcome")).to_have_value("hit")
        expect(page.locator("#runs tbody tr")).to_have_count(4)
    page.go_back()
    expect(page.locator("#tenant")).to_have_value("")
    expect(page.locator("#total-runs")).to_have_text("9")
    with watched_page(browser) as other:
        other.goto(shared)
        expect(other.locator("#narrowed")).to_contain_text("Tenant: south · Outcome: Had a hit")
        other.goto(f"{shared}&tool=gone&since=nonsense")
        expect(other.locator("#tool")).to_have_value("gone")
        expect(other.locator("#nothing")).to_be_visible()


@at_both_widths
def test_a_change_and_a_shadow_are_told_in_full_with_their_effect(page, folder, runs):
    change = page.locator("#changes .change")
    expect(change).to_have_count(1)
    for words in 'dedupe was added, with key = ["text"]', "for north", *NEW_HOSTS:
        expect(change).to_contain_text(words)
    before, after = (f"{run['tokens_after']:,}" for run in (runs[1], runs[-1]))
    expect(change.locator("td.number")).to_have_text(["3", before, "1", "24", after, "1"])
    shadow = page.locator("#shadows .change")
    expect(shadow).to_contain_text("differs on 1 of 1 run. 1 delivered record would be withheld")
    [compared] = json.loads(
        run_command("audit", "compare", "--json", "--audit", folder / "audit.db")
    )
    before, after = (str(side["tokens_after"]) for side in compared["totals"].values())
    expect(shadow.locator("td.number")).to_have_text(["0", before, "1", "1", after, "1"])


def test_a_printed_copy_has_the_records_in_view_and_every_column(page):
    find(page, "https://docs.test/")
    text = printed(page)
    assert text.count(LONG_ID + "withheldpossiblepromptinjection(quarantine)") == 5
    assert text.count("page-69") == 5 and LONG_TOOL in text
    page.goto(f"{page.url.partition('#')[0]}#tenant=south&outcome=withheld")
    page.click("text=Show their records")
    expect(page.locator("#runs .run")).to_have_count(2)
    text = printed(page)
    assert text.count("page-69delivered") == 2 and "Tenant:south" in text


def test_it_works_over_plain_http_from_another_host_name(page, folder):
    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        page.goto(f"http://{OTHER_HOST}:{server.server_port}/report.html")
        server.shutdown()
    assert page.evaluate("isSecureContext") is False
    expect(find(page, SECRET_ID).locator(".sightings tbody tr")).to_have_count(5)
    expect(find(page, TRACES["flagged"])).to_contain_text("The model saw the hit")
