"""What holds for any text, budget and tokenizer."""

import json
import re
import zlib

from hypothesis import given, settings
from hypothesis import strategies as st

from sieveline import tokens
from sieveline.stages.lines.excerpt import fewest_spans, with_line_feeds
from sieveline.stages.lines.pages import page_of, spans_of_lines, spans_with_words
from sieveline.stages.lines.terminal import as_displayed
from sieveline.stages.lines.trimming import trim_text
from sieveline.stages.marks import ANY_MARK

LINES = [
    "",
    "   ",
    "ERROR: disk full",
    "2024-01-02 03:04:05 INFO started",
    "tests/test_a.py::test_b PASSED [ 10%]",
    "3 failed, 2 passed",
    "def main():",
    "diff --git a/x b/x",
    "--- a/x\n+++ b/x",
    "+added",
    "a,b,c",
    '  - button "Go" [ref=e1]',
    "✖ 错误 e\u0301 👩‍👩‍👧 \ud83d",
    "{'id': 1}, " * 70,
    "x" * 700,
    "word " * 150,
]
TERMINAL_LINES = ["\x1b[31mfailed\x1b[0m", "1%\r2%\r", "gone\r\x1b[0K", "\x1b[", "\r", "\0"]
MARK = re.compile(r"\[(?:lines? (\d+)(?:-(\d+))? of (\d+)|(\d+) characters) omitted\]")


def texts(lines):
    line = st.sampled_from(lines) | st.text("ab ,é", max_size=30)
    runs = st.lists(st.tuples(line, st.sampled_from([1, 1, 2, 20])), max_size=12)
    return st.builds(
        lambda runs, end, last: end.join(t for t, times in runs for _ in range(times)) + last,
        runs,
        st.sampled_from(["\n", "\r\n"]),
        st.sampled_from(["", "\n"]),
    )


def as_json(text):
    return tokens.cautious(json.dumps(text)) if text else 0


def erratic(text):
    return len(text) // 3 + zlib.crc32(text.encode("utf-8", "replace")) % 7 if text else 0


counts = st.sampled_from([tokens.estimate, tokens.cautious, len, as_json, erratic])
budgets = st.integers(0, 40) | st.integers(40, 900)
queries = st.sampled_from([None, None, "disk", "word id", "?"])
quick = settings(max_examples=200, deadline=None, derandomize=True)


def read_back(text, sent):
    """The spans that `sent` shows, found by trusting its marks, as a reader would."""
    starts = [0, *(match.end() for match in re.finditer("\n(?!\\Z)", text)), len(text)]
    shown, position, done = [], 0, 0
    for mark in [*MARK.finditer(sent), None]:
        piece = sent[done : mark.start() if mark else None]
        assert text.startswith(piece, position)
        shown.append((position, position + len(piece)))
        position += len(piece)
        if not mark:
            break
        assert ANY_MARK.fullmatch(mark[0])
        first, last, total, characters = mark.groups()
        done = mark.end()
        if characters:
            assert "\n" not in text[position : position + int(characters)]
            position += int(characters)
        else:
            assert (position, int(total)) == (starts[int(first) - 1], len(starts) - 1)
            position = starts[int(last or first)]
            done += 1
    assert text[position:] in ("", "\n")
    return shown


def without_breaks(text, spans):
    return [at for start, stop in spans for at in range(start, stop) if text[at] != "\n"]


def lines_of(text, spans):
    ends = [(text.count("\n", 0, start), text.count("\n", 0, stop - 1)) for start, stop in spans]
    return {line + 1 for first, last in ends for line in range(first, last + 1)}


@quick
@given(texts(LINES + TERMINAL_LINES), budgets, counts, queries)
def test_the_budget_holds_and_the_account_is_true(text, budget, count, query):
    excerpt = trim_text(text, budget, count, query)
    assert count(excerpt.text) <= budget
    assert excerpt == trim_text(text, budget, count, query)
    assert (excerpt.text is text) == (count(text) <= budget)
    assert list(excerpt.omitted) == fewest_spans(excerpt.omitted)
    text = with_line_feeds(text)
    cut = {line for first, last in excerpt.cut_lines for line in range(first, last + 1)}
    kept = {line for first, last in excerpt.kept_lines for line in range(first, last + 1)}
    assert cut == lines_of(text, excerpt.omitted)
    assert cut | kept == set(range(1, excerpt.total_lines + 1))
    lines = text.split("\n")
    for number in kept - cut:
        assert lines[number - 1] in excerpt.text or as_displayed(lines[number - 1]) in excerpt.text


@quick
@given(texts(LINES), st.integers(70, 900), counts, queries)
def test_text_is_verbatim_and_marks_are_true(text, budget, count, query):
    excerpt = trim_text(text, budget, count, query)
    sent = excerpt.text.partition("\n[files in this diff: ")[0]
    spans = sorted([*read_back(text, sent), *excerpt.omitted])
    assert without_breaks(text, spans) == without_breaks(text, [(0, len(text))])


@settings(quick, max_examples=80)
@given(texts(LINES), budgets, st.integers(200, 1500), counts)
def test_pages_hold_all_that_was_cut_exactly_once(text, budget, page_budget, count):
    omitted = rest = trim_text(text, budget, count).omitted
    shown = []
    while rest:
        page = page_of(text, rest, page_budget, count)
        assert count(page.text) <= page_budget
        assert list(page.omitted) != list(rest)
        shown += read_back(text, page.text)
        rest = page.omitted
    assert without_breaks(text, shown) == without_breaks(text, omitted)


@settings(quick, max_examples=80)
@given(texts(LINES + TERMINAL_LINES), st.integers(200, 1500), counts)
def test_pages_of_terminal_output_hold_every_line_as_it_is_or_as_displayed(text, budget, count):
    rest, lines, seen = [(0, len(text))] * bool(text), with_line_feeds(text).split("\n"), set()
    while rest:
        page = page_of(text, rest, budget, count)
        assert count(page.text) <= budget
        for first, last in page.kept_lines:
            seen.update(range(first, last + 1))
            for line in lines[first : last - 1]:
                assert line in page.text or as_displayed(line) in page.text
        rest = page.omitted
    assert len(seen) == len(lines) - (lines[-1] == "")


@quick
@given(st.text("ab \n👩\u200d", min_size=1, max_size=40), st.integers(1, 5))
def test_pages_too_small_for_marks_still_move_on(text, budget):
    rest, pages = [(0, len(text))], []
    while rest:
        page = page_of(text, rest, budget, len)
        assert 0 < len(page.text) <= budget
        pages.append(page.text)
        rest = page.omitted
    assert "".join(pages) == text


@quick
@given(texts(LINES), st.integers(-2, 60), st.integers(-2, 300))
def test_a_range_of_lines(text, first, last):
    wanted = re.findall(".*\n|.+", text)[max(first, 1) - 1 : max(last, 0)]
    assert "".join(text[a:b] for a, b in spans_of_lines(text, first, last)) == "".join(wanted)


@quick
@given(texts(LINES), st.sampled_from(["disk", "É", "{'id':", "b"]))
def test_every_match_of_a_word_is_found(text, word):
    spans = spans_with_words(text, word)
    matches = [match.span() for match in re.finditer(re.escape(word), text, re.IGNORECASE)]
    assert fewest_spans(spans + matches) == spans
    assert bool(spans) == bool(matches)
