"""What stays of each kind of text."""

import csv
import inspect
import io
import json
import logging
import sqlite3
import subprocess
import sys
import urllib.error

import pytest

from sieveline import tokens
from sieveline.stages.lines import log_ranking
from sieveline.stages.lines.log_features import features
from sieveline.stages.lines.log_lines import measure
from sieveline.stages.lines.log_model import fitted_model
from sieveline.stages.lines.pages import page_of, spans_of_lines, spans_with_words
from sieveline.stages.lines.trimming import trim_text
from sieveline.stages.marks import ANY_MARK


def trimmed(text, budget=400, query=None):
    excerpt = trim_text(text, budget, tokens.estimate, query)
    assert tokens.estimate(excerpt.text) <= budget < tokens.estimate(text)
    return excerpt


def among(routine, odd, count=3000, at=1200):
    lines = [routine.format(n=n) for n in range(count)]
    lines[at] = odd
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("options", [["--color=no"], ["--color=yes"], ["--tb=no", "-rN"]])
def test_a_real_test_run_keeps_its_failure_and_verdict(tmp_path, options):
    (tmp_path / "test_it.py").write_text(
        "import pytest\n"
        "@pytest.mark.parametrize('n', range(150))\n"
        "def test_error_handling(n):\n"
        "    assert n != 70, 'the total is off'\n"
    )
    command = [sys.executable, "-m", "pytest", "-v", *options]
    environment = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    sent = trimmed(run.stdout, 600).text
    assert "test_error_handling[70] FAILED" in sent
    assert "1 failed, 149 passed" in sent
    assert ("AssertionError: the total is off" in sent) == ("--tb=no" not in options)
    assert "\x1b" not in sent


@pytest.mark.parametrize(
    ("routine", "odd"),
    [
        ("2024-05-01T10:00:00Z ERROR upstream timeout id={n}", "FATAL no space left on device"),
        ("=== RUN   TestCase{n}", "--- FAIL: TestCheckout (0.02s)"),
        ("a.c:{n}:1: warning: unused variable 'v{n}'", "a.c:9:3: error: 'total' undeclared"),
        ("  ✓ throws an error for case {n}", "  ✗ adds up the basket"),
        ("ok {n} - case {n}", "not ok 1200 - adds up"),
        ("processed item {n}", "item 1200 could not be saved: permission denied"),
        ('{{"level": "info", "msg": "served {n}"}}', '{"level": "error", "msg": "disk full"}'),
        ("[INFO] Compiling module {n}", "[ERROR] A.java:[1,19] cannot find symbol"),
        ("10:00:00 信息 已处理 {n}", "10:00:00 错误 数据库连接超时"),
    ],
)
@pytest.mark.parametrize("at", [40, 1200, 2900])
def test_a_lone_failure_stays_with_its_context_and_the_end(routine, odd, at):
    lines = trimmed(among(routine, odd, at=at)).text.splitlines()
    place = lines.index(odd)
    assert lines[place - 1 : place + 2] == [routine.format(n=at - 1), odd, routine.format(n=at + 1)]
    assert lines[-1] == routine.format(n=2999)


def test_a_failure_in_an_early_block_of_a_long_log_stays(monkeypatch):
    monkeypatch.setattr(log_ranking, "_BLOCK_LINES", 50)
    monkeypatch.setattr(log_ranking, "_MOST_CANDIDATES", 0)
    excerpt = trimmed(among("10:00:00 ERROR slow reply {n}", "10:00:00 FATAL disk full", at=300))
    assert "FATAL disk full" in excerpt.text
    assert any(first <= 301 <= last for first, last in excerpt.kept_lines)


def test_a_huge_line_in_a_log_keeps_both_ends():
    odd = "ERROR bad payload " + "[1, 2], " * 5000 + "at offset 7"
    sent = trimmed(among("INFO served {n}", odd, count=30, at=10)).text
    assert "ERROR bad payload [1, 2], " in sent
    assert " characters omitted][1, 2], " in sent
    assert "at offset 7\n" in sent


def test_terminal_codes_and_progress_go_only_when_the_text_is_cut():
    progress = "".join(f"\r{n}%" for n in range(101))
    text = f"\x1b[1mfetching\x1b[0m\n{progress}\n\x1b[31merror: no route\x1b[0m\nplain\r\n"
    assert trim_text(text, 400, tokens.estimate).text is text
    assert trimmed(text, 60).text == "fetching\n100%\nerror: no route\nplain\r\n"


def test_every_feature_has_a_weight():
    assert list(features(measure("a line"))) == fitted_model().names


@pytest.mark.parametrize("module", [logging, urllib.error, subprocess, json.decoder])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_source_that_speaks_of_errors_keeps_one_run_and_its_end(module, line_end):
    source = inspect.getsource(module).replace("\n", line_end)
    excerpt = trimmed(source)
    (start, stop), (_, end) = excerpt.kept_lines
    assert (start, end) == (1, excerpt.total_lines)
    assert excerpt.text.startswith("".join(source.splitlines(keepends=True)[:stop]))


def test_a_page_keeps_the_line_that_says_how_to_read_on():
    last = "<error>Content truncated. Ask again from 5000 to get the rest of the page.</error>"
    page = "# Errors\n\n" + "An error is raised when the call fails, and that is all.\n\n" * 90
    sent = trimmed(page + last, 80).text
    assert sent.startswith("# Errors\n\n")
    assert sent.endswith(last)


@pytest.fixture(scope="module")
def git(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")

    def run(*arguments):
        command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com", *arguments]
        return subprocess.check_output(command, cwd=folder, text=True)

    run("init", "-q")
    for word in "raise", "error":
        for n in range(27):
            (folder / f"file_{n}.py").write_text(f"{word}: {n}\n" * (400 if n == 0 else 40))
        run("add", ".")
        run("commit", "-qm", f"Say {word}")
    return run


@pytest.mark.parametrize("command", ["diff HEAD~", "show", "log -p", "diff --color HEAD~"])
@pytest.mark.parametrize("budget", [1000, 2000])
def test_a_diff_names_every_file(git, command, budget):
    sent = trimmed(git(*command.split()), budget).text
    assert all(f"b/file_{n}.py" in sent for n in range(27))
    assert "\x1b" not in sent


def test_a_diff_with_little_room_names_files_by_their_shortest_lines(git):
    sent = trimmed("Unstaged changes:\n" + git("diff", "HEAD~"), 400).text
    assert all(f"+++ b/file_{n}.py\n" in sent for n in range(27))


def test_a_diff_without_git_headers_names_every_file(git):
    lines = git("show").splitlines(keepends=True)
    sent = trimmed("".join(x for x in lines if not x.startswith(("diff ", "index "))), 900).text
    assert all(f"+++ b/file_{n}.py\n" in sent for n in range(27))


@pytest.mark.parametrize("command", ["diff HEAD~", "log -p", "diff --color HEAD~"])
@pytest.mark.parametrize("query", [None, "error"])
def test_a_diff_with_no_room_for_each_gap_mark_lists_its_files(git, command, query):
    sent = trimmed(git(*command.split()), 150, query).text
    names = sorted(f"file_{n}.py" for n in range(27))
    assert sent.endswith(f" omitted]\n[files in this diff: {', '.join(names)}]")


def test_a_list_of_files_names_a_folder_once_and_says_if_it_is_not_whole():
    paths = [f"src/shop/basket/{n}.py" for n in range(40)]
    text = "".join(f"--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n-old\n+new\n" for path in paths)
    names = ",".join(f"{n}.py" for n in range(40))
    assert trimmed(text, 100).text.endswith(f"[files in this diff: src/shop/basket/{{{names}}}]")
    assert trimmed(text, 30).text.endswith(
        "basket/{0.py,1.py,2.py,3.py,4.py,5.py,6.py,7.py} and more]"
    )


ROWS = [{"id": n, "status": "ERROR" if n % 7 else "ok, thanks"} for n in range(500)]


def as_csv():
    file = io.StringIO()
    csv.writer(file).writerows([["id", "status"], *(row.values() for row in ROWS)])
    return "\ufeff" + file.getvalue()


@pytest.mark.parametrize(
    "table",
    [
        as_csv(),
        "| id | status |\n|---|---|\n" + "".join("| {id} | {status} |\n".format(**r) for r in ROWS),
        " id | status\n----+---\n"
        + "".join(" {id} | {status}\n".format(**r) for r in ROWS)
        + "(500 rows)",
        json.dumps(ROWS, indent=2),
        "Orders\n\nid,status,note\n" + "".join("{id},{status},\n".format(**r) for r in ROWS),
    ],
    ids=["csv", "markdown", "psql", "json", "titled"],
)
def test_a_table_keeps_its_header_and_last_rows(table):
    excerpt = trimmed(table)
    assert len(excerpt.kept_lines) == 2
    assert excerpt.text.startswith(table[:200])
    assert excerpt.text.endswith(table[-400:])


def test_a_snapshot_keeps_its_ends_and_the_controls_between():
    row = '  - listitem [ref=e{n}]:\n    - button "Add" [ref=b{n}]'
    odd = '  - textbox "Coupon" [ref=c1]'
    sent = trimmed("- main [ref=e0]:\n" + among(row, odd)).text
    assert sent.startswith("- main [ref=e0]:\n")
    assert f"\n{odd}\n" in sent
    assert sent.endswith("[ref=b2999]\n")


def test_one_line_of_rows_is_cut_between_rows():
    with sqlite3.connect(":memory:") as database:
        database.row_factory = sqlite3.Row
        count = "with t(n) as (select 1 union select n + 1 from t where n < 500)"
        text = repr([dict(row) for row in database.execute(f"{count} select n, 'a, b' s from t")])
    database.close()
    excerpt = trimmed(text)
    [(start, stop)] = excerpt.omitted
    assert excerpt.text == f"{text[:start]}[{stop - start} characters omitted]{text[stop:]}"
    assert text[:start].endswith("}, ")
    assert text[stop:].startswith("{'n': ")


@pytest.mark.parametrize(
    ("budget", "sent"),
    [(0, ""), (1, ""), (5, "one [rest omitted]"), (10, "one two three [266 characters omitted]")],
)
def test_tiny_budgets(budget, sent):
    assert trimmed("one two three " * 20, budget).text == sent
    assert not sent or ANY_MARK.search(sent)


def test_a_cut_splits_no_grapheme_unless_it_is_endless():
    family = "👩‍👩‍👧"
    [(start, stop)] = trimmed(family * 900, 101).omitted
    assert start % len(family) == stop % len(family) == 0
    assert len(trimmed("a" + "\u0301" * 100_000).text) > 1000


@pytest.mark.parametrize("separator", ["\n", " "])
def test_a_query_keeps_its_matches_in_context(separator):
    text = among("Part {n} is in stock.", "Refunds take five days.").replace("\n", separator)
    assert "Refunds" not in trimmed(text).text
    wanted = ["Part 1199 is in stock.", "Refunds take five days.", "Part 1201 is in stock."]
    assert separator.join(wanted) in trimmed(text, query="how long does a refund take").text


def test_a_query_with_no_match_changes_nothing():
    text = among("Part {n} is in stock.", "")
    assert trimmed(text, query="zebra") == trimmed(text)


def test_a_page_says_where_its_lines_lie():
    text = among("row {n}", "the Disk is  full", count=20, at=9)

    def page(spans):
        return page_of(text, spans, 100, tokens.estimate).text

    assert (
        page(spans_of_lines(text, 2, 2))
        == "[line 1 of 20 omitted]\nrow 1\n[lines 3-20 of 20 omitted]"
    )
    found = spans_of_lines(text, 8, 12)
    assert spans_with_words(text, "disk is full") == spans_with_words(text, "full disk") == found
    assert spans_with_words(text, "disk row") == spans_with_words(text, " ") == []


def test_a_long_message_stays_before_the_frames_under_it():
    message = "[ERROR] Failed to build: " + "a dependency could not be resolved, so " * 20
    frames = [f"    at org.build.{word}.run({word}.java:12)" for word in dir(logging) + dir(sys)]
    text = "\n".join(["[INFO] Building"] * 200 + [message, *frames, "[INFO] BUILD FAILURE"])
    assert message in trimmed(text, 1000).text


def test_a_page_of_a_coloured_log_is_as_displayed_and_its_words_are_found():
    odd = "1%\r2%\r\x1b[31mdisk\x1b[0m \x1b[1mis fu\x1b[m\x1b[Kll"
    text = among("\x1b[32mrow\x1b[0m {n}", odd, count=20, at=9)
    found = spans_with_words(text, "disk is full")
    assert found == spans_with_words(text, "full disk") == spans_of_lines(text, 8, 12)
    assert page_of(text, found, 100, tokens.estimate).text == (
        "[lines 1-7 of 20 omitted]\nrow 7\nrow 8\ndisk is full\nrow 10\nrow 11\n"
        "[lines 13-20 of 20 omitted]"
    )


def test_a_page_of_a_source_file_keeps_its_control_characters():
    text = among("width = {n}", 'RED = "\x1b[31m"', count=20, at=9)
    assert page_of(text, [(0, len(text))], 500, tokens.estimate).text == text


@pytest.mark.parametrize("routine", ["INFO served {n}", "width = {n}"])
def test_lines_may_end_in_carriage_returns_alone(routine):
    text = among(routine, "ERROR disk full")
    with_returns, expected = text.replace("\n", "\r"), trimmed(text)
    assert trimmed(with_returns) == expected._replace(text=expected.text.replace("\n", "\r"))
    found = spans_with_words(with_returns, "disk")
    assert found == spans_of_lines(with_returns, 1199, 1203)
    page = page_of(with_returns, found, 100, tokens.estimate).text
    assert page.startswith("[lines 1-1198 of 3000 omitted]\r")
    assert "\rERROR disk full\r" in page
