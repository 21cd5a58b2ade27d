import copy
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sieveline import PolicyError, arg, pipeline, stage, tokens, trace, trim_to_budget
from sieveline.stages.budget import price
from sieveline.stages.focus import focus
from sieveline.tokens.counting import estimate

pytestmark = pytest.mark.usefixtures("with_estimate")

FILLER = "Nothing else happened that morning. "
PIECES = [
    "disk",
    "Full",
    "数据库",
    "น้ำ",
    "e\u0301",
    "\ud83d",
    '"',
    " ",
    " ",
    ". ",
    "。",
    "\n",
    "x" * 90,
]
texts = st.lists(st.sampled_from(PIECES), max_size=30).map("".join)
values = st.one_of(texts, st.none(), st.integers(), st.lists(texts, max_size=3))
batches = st.lists(st.fixed_dictionaries({}, optional={"snippet": values, "x": texts}), max_size=9)


def test_the_best_record_comes_first_with_its_best_sentences_in_order():
    records = [
        {"id": 1, "snippet": FILLER * 4},
        {"id": 2, "snippet": f"{FILLER * 2}A disk was added. {FILLER * 3}The disk is full."},
    ]
    assert focus(records, "is the disk full", 19) == [
        {"id": 2, "snippet": "… A disk was added. … The disk is full."}
    ]


def test_what_fits_is_only_reordered():
    records = [{"snippet": " Rain.  Sun.\n"}, {"snippet": "Disk full. Again."}, {"id": 3}]
    exact = sum(price(record, estimate) for record in records)
    assert focus(records, "disk", exact) == [records[1], records[0], records[2]]


@given(batches, texts, st.integers(0, 150), st.sampled_from(["snippet", "*"]), st.booleans())
def test_the_output_fits_and_is_accounted_for(tiny_vocabulary, batch, query, budget, field, real):
    tokenizer = tiny_vocabulary if real else None
    before = copy.deepcopy(batch)
    with trace() as traced:
        output = focus(batch, query, budget, field, tokenizer)
    assert batch == before
    assert output == focus(batch, query, budget, field, tokenizer)
    assert trim_to_budget(output, budget, tokenizer) == output
    [run] = traced.runs
    fates = run.fates()
    for position, record in zip(run.delivered, output, strict=True):
        assert (record != batch[position]) == ("focused" in fates[position].changes)
        if isinstance(text := record.get("snippet"), str):
            in_order = ".*".join(re.escape(part.strip()) for part in text.split("…"))
            assert re.search(in_order, batch[position]["snippet"], re.DOTALL)
    assert {fate.reason for fate in fates.values()} <= {None, "over_budget"}
    emptied = bool(batch) and not output
    assert run.steps[0].details == {"budget": budget, "overrun": 0, "emptied": emptied}


# Model-written. Each query has the words of its answer only in other forms.
@pytest.mark.parametrize(
    ("query", "answer", "other"),
    [
        ("مكتبه الجامعه", "وبالمَكْتَبَةِ كتب للجامعة؟", "كان الطقس جميلا في الصباح."),
        ("ΒΙΒΛΙΟΘΗΚΗ", "Πού είναι οι βιβλιοθήκες;", "Ο καιρός ήταν καλός σήμερα."),
        ("cancion", "¿Quién escribió las canciones?", "Ayer llovió durante horas."),
        ("किताब 1947", "किताबें १९४७ में छपीं।", "आज मौसम बहुत अच्छा है।"),
        ("सम्बन्ध", "दोनों का संबंध पुराना है।", "सम्राट का बन्दर भाग गया।"),
        ("नदी", "यहाँ कई नदियाँ बहती हैं।", "आज मौसम बहुत अच्छा है।"),
        ("الحرب", "ثم وقعت حرب.", "كان الحر شديدا."),
        ("ابن", "هذا ٱبن.", "كان الطقس جميلا في الصباح."),
        ("ştiinţă", "Academia științelor a decis.", "Vremea a fost frumoasă ieri."),
        ("ırmak istanbul", "İSTANBUL'un IRMAKLARI uzundur.", "Bugün hava çok güzeldi."),
        ("dai hoc", "Trường đại học mở cửa.", "Hôm nay trời rất mát mẻ."),
        ("Bibliothek", "Die Stadtbibliotheken schließen.", "Gestern war das Wetter schön."),
        ("数据库", "数据库连接超时了。", "今天的天气非常好，适合出门。"),
        ("ห้องสมุด", "ห้องสมุดของมหาวิทยาลัยเปิดทุกวันจันทร์", "วันนี้อากาศดีมากและท้องฟ้าแจ่มใสตลอดวัน"),
    ],
)
def test_any_language_without_being_told(query, answer, other):
    records = [{"snippet": other}, {"snippet": " ".join([other] * 3 + [answer] + [other] * 3)}]
    expected = {"snippet": f"… {answer} …"}
    assert focus(records, query, price(expected, estimate)) == [expected]


@pytest.mark.parametrize("query", ["zebra", ""])
def test_with_no_match_the_leading_text_stays(query):
    records = [{"snippet": f"Opening {name}. {FILLER * 9}"} for name in ("first", "second")]
    assert focus(records, query, 11) == [{"snippet": "Opening first. …"}]


@pytest.mark.parametrize("filler", ["lorem ipsum ", "文字"])
@pytest.mark.parametrize("budget", [15, 60, 400])
def test_a_giant_sentence_is_cut_around_the_match(filler, budget):
    [record] = focus([{"snippet": f"{filler * 900} needle {filler * 900}"}], "needle", budget)
    assert "needle" in record["snippet"]
    assert budget // 2 < price(record, estimate) <= budget


@pytest.mark.parametrize("budget", range(7))
def test_a_tiny_budget_gives_nothing(budget):
    assert focus([{"snippet": FILLER}], "morning", budget) == []


@pytest.mark.parametrize("filler", [FILLER, "ok\n", "天气很好。"])
def test_a_very_long_text_gives_its_best_sentence(filler):
    half = filler * (150_000 // len(filler))
    records = [{"id": 1}, {"snippet": f"{half}The disk is full. {half}"}]
    [record] = focus(records, "disk", 12)
    assert "The disk is full." in record["snippet"]


def test_records_without_text_stay_whole_or_go():
    records = [{"snippet": 7, "title": "rain"}, {"title": "disk"}, {"title": "disk " * 99}]
    assert focus(records, "disk", 10) == [{"title": "disk"}]


def test_records_whose_other_fields_are_too_large_are_passed_over():
    records = [{"snippet": "disk", "blob": "x" * 999}] * 20 + [{"snippet": "rain"}]
    assert focus(records, "disk", 20) == [{"snippet": "rain"}]


def test_paths_and_lists():
    record = {"notes": [{"body": FILLER * 3}, {"body": f"{FILLER}Disk full."}, {"body": None}]}
    assert focus([record], "disk", 19, "notes.body") == [
        {"notes": [{"body": "…"}, {"body": "… Disk full."}, {"body": None}]}
    ]
    lines = ["heartbeat was fine"] * 50
    assert focus([{"log": [*lines, "disk full", *lines]}], "disk", 10, "log") == [
        {"log": ["…", "disk full", "…"]}
    ]


def test_every_string_leaves_labels_alone():
    record = {"id": "a. B", "body": f"{FILLER * 5}Disk full."}
    assert focus([record], "disk", 12, "*") == [{"id": "a. B", "body": "… Disk full."}]


def test_it_fits_under_any_serializer_and_tokenizer():
    records = [{"snippet": "Диск полон. " * 40}]

    def superadditive(text):
        return len(text) ** 2 // 2000

    with tokens.scoped(superadditive, json.dumps):
        output = focus(records, "диск", 100)
        assert output and trim_to_budget(output, 100) == output


def test_the_tokenizer_sees_little_of_a_large_batch():
    seen = []

    def tokenizer(text):
        seen.append(text)
        return estimate(text)

    records = [{"snippet": f"{FILLER * 9}Disk {number} is full."} for number in range(2000)]
    assert "Disk 1234 is" in focus(records, "disk 1234", 100, tokenizer=tokenizer)[0]["snippet"]
    assert len(seen) < 40


def test_parameters():
    pipe = pipeline([stage(focus, query=arg("q"), max_tokens=9)])
    assert pipe([{"snippet": f"{FILLER}Got 404."}], q=404) == [{"snippet": "… Got 404."}]
    for bad in ({"max_tokens": -1}, {"query": {"a"}}, {"field": ""}):
        with pytest.raises(PolicyError, match=next(iter(bad))):
            stage(focus, **{"query": "a", "max_tokens": 9, **bad})
