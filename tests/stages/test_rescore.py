import math
import os
import random
import subprocess
import sys
import unicodedata
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sieveline import PolicyError, arg, pipeline, stage, trace
from sieveline.stages.rescore import RESCORE, rescore
from sieveline.stages.text import symbols, tally
from tests.support.relevance import fold, kind, reference_scores

PIECES = [
    *["a", "aa", "ab", "aba", "b", "the", "The", "7", "ß", "SS", "İ", "ﬁ", "fi", "é", "e\u0301"],
    *[
        "поток",
        "ПОТОК",
        "किताब",
        "कुतुब",
        "Ａ",
        "数",
        "数据",
        "据库",
        "哈哈",
        "น้ำ",
        "กา",
        "ｶﾞ",
        "𠀀",
        "ΐ",
        "Σς",
        "𐐀𐐨",
        "\U0010ffff",
    ],
    *["\u0e48", "\u0e38", "ก", "ᄀ", "\u1161", "\u0301", "\u093c", "न", "’", "«", "\xa0", "。"],
    *["abababababababab", "ababababababababa"],
    *[" ", " ", " ", " a a a ", "_", "-", "，", "…", "\n", "\0", "\ud83d", "⚠️", " " * 37, "." * 76],
]
texts = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)
field_values = st.one_of(texts, st.lists(texts, max_size=3))


def scored(snippets, query, **options):
    records = [{"snippet": snippet} for snippet in snippets]
    return [record["score"] for record in rescore(records, query, **options)]


@pytest.mark.parametrize("match", ["word", "substring"])
@given(
    st.lists(st.tuples(field_values, field_values), max_size=5),
    texts,
    st.booleans(),
    st.sampled_from([0, 0, 0.75, 1]),
    st.sampled_from([16, 1 << 19]),
)
def test_any_batch_gets_the_documented_score(match, rows, query, proximity, length_norm, chunk):
    records = [{"title": title, "body": body} for title, body in rows]
    strings = [[s for v in row for s in ([v] if isinstance(v, str) else v)] for row in rows]
    options = {"proximity": proximity, "match": match, "length_norm": length_norm}
    expected = reference_scores(strings, query, **options)
    with patch.object(tally, "_CHUNK", chunk):
        output = rescore(records, query, ["title", "body"], **options)
    assert [record["score"] for record in output] == expected


@pytest.mark.parametrize("match", ["word", "substring"])
def test_dense_matches_get_the_documented_score(match):
    chance = random.Random(0)
    for _ in range(250):
        pieces = [" ", *chance.sample(PIECES, 5)]
        query, *batch = ("".join(chance.choices(pieces, k=k)) for k in (7, 0, 3, 20, 20, 2))
        expected = reference_scores([[text] for text in batch], query, match=match)
        assert scored(batch, query, match=match) == expected


def test_the_table_of_symbols_agrees_with_unicode():
    changed = [
        c for c in map(chr, range(0x30000)) if unicodedata.decomposition(c) or c.casefold() != c
    ]
    for character in changed:
        parts = unicodedata.decomposition(character).split()
        is_composed = unicodedata.is_normalized("NFC", character)
        if is_composed and len(parts) == 2 and not parts[0].startswith("<"):
            assert symbols._may_join(chr(int(parts[1], 16))), ascii(character)
    folded = [c for c in set(fold(" ".join(changed))) if kind(c) == "word"]
    codes = symbols.as_letters(symbols.symbols_of("".join(folded)))
    assert list(map(chr, codes)) == folded


class TestMatching:
    def test_the_formula(self):
        disk, full = math.log(1.5 / 2.5 + 1), math.log(2.5 / 1.5 + 1)
        both = disk * 2 / 3.5 + full / 2.5 + (disk + full) / 4
        assert scored(["disk disk full", "disk", "fine"], "disk full disk") == [
            round(both, 6),
            round(disk / 2.5, 6),
            0.0,
        ]

    @pytest.mark.parametrize(
        ("query", "text", "found"),
        [
            ("value", "values", False),
            ("case", "snake_case", True),
            ("STRASSE", "Straße", True),
            ("file", "ﬁle", True),
            ("abc", "ＡＢＣ", True),
            ("café", "cafe\u0301", True),
            ("cafe", "café", False),
            ("किताब", "कुतुब", False),
            ("किताब", "यह किताब।", True),
            ("数据库", "数据库连接超时", True),
            ("猫", "我的猫很好", True),
            ("redis", "连接redis超时", True),
            ("поток", "«Поток»", True),
            ("warning", "⚠️warning", True),
            ("b", "a\0b\ud83d", True),
        ],
    )
    def test_whole_words(self, query, text, found):
        assert (scored([text], query)[0] > 0) is found

    def test_substrings_are_counted_without_overlap(self):
        assert scored(["aaaaa", "aa aa"], "aa", match="substring") == [0.104184] * 2

    @pytest.mark.parametrize("filler", [" ", "—"])
    def test_the_window_is_80_characters_from_any_start(self, filler):
        near, far, later, backwards = scored(
            [
                "a".ljust(80, filler) + "b a",
                "a".ljust(81, filler) + "b a",
                "a".ljust(200, filler) + "a b",
                "b a a",
            ],
            "a b",
        )
        assert near == later > far == backwards

    @pytest.mark.parametrize("common", "ab")
    @pytest.mark.parametrize("distance", [79, 80, 81])
    def test_the_window_is_the_same_whichever_term_is_rarer(self, common, distance):
        batch = ["a".ljust(distance) + "b", common]
        assert (scored(batch, "a b") != scored(batch, "a b", proximity=False)) is (distance <= 80)

    def test_a_short_term_may_end_the_batch(self):
        assert scored(["a"], "a longer") == [0.115073]

    def test_a_pair_never_spans_strings_or_records(self):
        snippets = [["x a", "b x"], "a", "b"]
        assert scored(snippets, "a b") == scored(snippets, "a b", proximity=False)

    def test_a_query_with_a_large_alphabet_or_a_very_long_term(self):
        han = "".join(map(chr, range(0x4E00, 0x4F40)))
        for query in (han, "x" * 500):
            batch = [han[:9], han[300:], "x" * 500]
            assert scored(batch, query) == reference_scores([[text] for text in batch], query)

    @pytest.mark.parametrize("match", ["word", "substring", "stem"])
    @pytest.mark.parametrize("query", ["", " ?! ", []])
    def test_an_empty_query_scores_zero(self, query, match):
        assert list(map(repr, scored(["a", ""], query, match=match))) == ["0.0", "0.0"]
        assert rescore([], query, match=match, length_norm=1) == []


def test_the_input_is_left_alone():
    records = [{"snippet": "a", "score": "theirs"}]
    assert rescore(records, "a", into="ours") == [{**records[0], "ours": 0.115073}]
    assert rescore(records, "a")[0]["score"] == 0.115073
    assert records == [{"snippet": "a", "score": "theirs"}]


def test_only_string_leaves_are_text():
    found = scored([None, 404, {"none": None}, {"deep": ["404"]}], "none 404")
    assert list(map(bool, found)) == [False, False, False, True]


def test_paths_and_every_string():
    records = [{"notes": [{"body": "disk"}]}, {"title": "disk"}]
    assert [bool(r["score"]) for r in rescore(records, "disk", "notes.body")] == [True, False]
    assert [bool(r["score"]) for r in rescore(records, "disk", "*")] == [True, True]


def test_all_strings_are_scored_when_no_record_has_the_field():
    records = [{"title": "disk"}, {"title": "net"}]
    with trace() as traced:
        assert rescore(records, "disk") == rescore(records, "disk", "*")
    assert traced.runs[0].steps[0].missing_fields == ["snippet"]


def test_lists_and_numbers_are_queries():
    snippets = ["error 404", "404 error"]
    assert scored(snippets, ["error", 404]) == scored(snippets, "error 404")
    assert scored(snippets, 404) == scored(snippets, "404")


def test_the_query_may_arrive_per_call():
    pipe = pipeline([stage(rescore, query=arg("q"))])
    assert pipe([{"snippet": "a"}], q="a") == rescore([{"snippet": "a"}], "a")


@pytest.mark.parametrize(
    "bad",
    [
        {"query": {"secret", "words"}},
        {"query": None},
        {"query": True},
        {"query": {"secret": 1}},
        {"query": [["secret"]]},
        {"match": "words"},
        {"language": "klingon"},
        {"length_norm": 1.5},
        {"length_norm": math.nan},
        {"fields": []},
    ],
)
def test_bad_parameters_are_refused_when_bound(bad):
    with pytest.raises(PolicyError, match=next(iter(bad))) as caught:
        stage(rescore, **{"query": "secret", **bad})
    assert "secret" not in str(caught.value)


def test_checked_parameters_pass_again():
    checked = stage(rescore, query=["a", 1], language="german", length_norm=1).params
    assert {name: RESCORE.checks[name](value) for name, value in checked.items()} == checked


def test_scores_do_not_depend_on_the_hash_seed():
    program = """
from sieveline import focus, rescore
records = [{"snippet": f"w{n % 7} «w{n % 5}». W{n % 3} — x{n}."} for n in range(60)]
print(ascii([rescore(records, "w1 w2 w3 w4", match=match) for match in ("word", "stem")]))
print(ascii(focus(records, "w1 w2 w3 w4", 60)))
"""
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", program], env={**os.environ, "PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert first == second


class TestStems:
    @pytest.mark.parametrize(
        ("query", "text", "language"),
        [
            ("connecting", "Connections", "english"),
            ("user names", "getUserName()", "english"),
            ("getUserName", "the name of a user", "english"),
            ("server", "HTTPServer", "english"),
            ("github", "GitHub", "english"),
            ("JavaScript", "javascript", "english"),
            ("url", "URLs", "english"),
            ("the who", "The Who", "english"),
            ("数据库", "数据库连接超时", "english"),
            ("Haus", "die Häuser", "german"),
            ("книга", "книгами", "russian"),
        ],
    )
    def test_forms_of_a_word_match(self, query, text, language):
        found, other = scored([text, "zzz\ud83d"], query, match="stem", language=language)
        assert found > other == 0

    def test_stop_words_count_for_nothing(self):
        assert scored(["the end of it", "flows"], "of the flow", match="stem") == [0.0, 0.277259]

    def test_length_counts_only_when_asked(self):
        snippets = ["disk", "disk and many further words"]
        assert len(set(scored(snippets, "disk", match="stem"))) == 1
        short, long = scored(snippets, "disk", match="stem", length_norm=0.75)
        assert short > long

    def test_a_repeated_query_term_weighs_more(self):
        disk, net = scored(["disk", "net"], "disk net disk", match="stem")
        assert disk > net

    def test_each_repeat_of_a_query_term_counts_in_full(self):
        disk, net = scored(["disk", "net"], "disk disk disk net", match="stem", proximity=False)
        assert disk == pytest.approx(3 * net, abs=1e-5)

    def test_contractions_and_abbreviations_leave_no_stray_letters(self):
        batch = ["Smith, E. G. and Jones, D. M.", "vitamin D", "sorting"]
        found = scored(batch, "I'd like, e.g., sorting; I’m unsure", match="stem")
        assert list(map(bool, found)) == [False, False, True]
        assert (
            scored(batch, "vitamin D", match="stem")[1] > scored(batch, "vitamin", match="stem")[1]
        )

    def test_a_close_pair_adds_little_to_its_words(self):
        in_order, backwards = scored(["heat flow", "flow heat"], "heat flow", match="stem")
        assert backwards < in_order < 1.2 * backwards

    def test_in_a_large_batch_the_best_records_lift_those_like_them(self):
        snippets = ["jaguar habitat rainforest"] * 10 + ["jaguar sedan", "jaguar rainforest"]
        snippets += ["rainforest"]
        *_, car, cat, _ = scored(snippets, "jaguar habitat", match="stem")
        assert car == cat
        *_, car, cat, unmatched = scored(["other"] * 40 + snippets, "jaguar habitat", match="stem")
        assert cat > car > unmatched == 0


def test_the_fingerprint_covers_how_stems_are_scored():
    def fingerprints():
        matches = "word", "stem", arg("match")
        return [pipeline([stage(rescore, query="q", match=m)]).fingerprint for m in matches]

    before = fingerprints()
    with patch("sieveline.stages.rescore.STEM_SCORES_VERSION", "next"):
        after = fingerprints()
    assert [old == new for old, new in zip(before, after, strict=True)] == [True, False, False]


def test_a_missing_field_has_no_text():
    scored = rescore([{"snippet": "found"}, {"other": 1}], "missing")
    assert [record["score"] for record in scored] == [0, 0]
