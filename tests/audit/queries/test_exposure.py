"""What the audit says that the model saw is checked against what was really sent."""

import random
from collections import Counter

import sieveline as sl
from sieveline.audit.queries.exposure import exposures
from tests.support.audit_logs import traced
from tests.support.strategies import MARKER

FLAG = {"use": "quarantine", "action": "flag"}
LATER_STAGES = [
    {"use": "quarantine", "action": "mask"},
    {"use": "select", "fields": ["id", "body"]},
    {"use": "select", "fields": ["id", "meta.comment"]},
    {"use": "where", "field": "id", "op": "!=", "value": 1},
    {"use": "truncate_field", "field": "body", "max_tokens": 40},
    {"use": "redact"},
    {"use": "rank", "by": "id"},
    {"use": "dedupe", "key": "kind"},
]


def text(pick, marked):
    paragraphs = [f"Paragraph {n} is from ann@example.com." for n in range(pick.choice([1, 5, 90]))]
    if marked:
        paragraphs.insert(pick.randint(0, len(paragraphs)), MARKER)
    return "\n\n".join(paragraphs)


def random_case(pick):
    """A result with one marker somewhere, and a policy's document."""
    place = pick.choice(["whole", "note", "body", "comment"])
    stages = [{"use": "quarantine", "action": pick.choice(["flag", "flag", "mask", "drop"])}]
    rule = {"stages": stages, "paging": False}
    if place == "whole":
        result = text(pick, True)
    else:
        size = pick.randint(1, 4)
        marked = pick.randrange(size)
        items = [
            {
                "id": n,
                "kind": n % 3,
                "body": text(pick, (n, place) == (marked, "body")),
                "meta": [
                    {"comment": text(pick, (n, place) == (marked, "comment"))},
                    {"comment": text(pick, False)},
                ],
            }
            for n in range(size)
        ]
        result = {"note": text(pick, place == "note"), "items": items}
        rule["records"] = "items"
        stages += pick.sample(LATER_STAGES, pick.randint(0, 2))
    size = {"max_tokens": pick.choice([200, 600, 5000])}
    field = "text" if place == "whole" else pick.choice(["body", "meta.comment", "*"])
    lines = {"use": "trim_lines", "field": field, **size}
    stages += pick.choice([[], [{"use": "trim_to_budget", **size}], [lines]])
    return result, {"mode": pick.choice(["enforce"] * 9 + ["observe"]), "tools": [rule]}


def answer_and_truth(result, document):
    sent = []
    run, _ = traced(lambda: sent.append(sl.Policy.from_dict(document).shape(result, "tool")))
    return {exposure.seen for _, exposure in exposures(run)}, MARKER in "".join(sent[0].blocks)


def test_a_yes_or_a_no_is_never_wrong_and_a_maybe_is_rare():
    answers = Counter()
    for seed in range(300):
        seen, was_sent = answer_and_truth(*random_case(random.Random(seed)))
        assert seen <= {"maybe", "yes" if was_sent else "no"}, seed
        answers.update(seen)
    assert min(answers["yes"], answers["no"]) > 2 * answers["maybe"]


def test_lines_that_the_budget_cut_were_not_seen_unless_they_can_be_paged():
    lines = [f"Paragraph {n} says little." for n in range(300)]
    rule = {"stages": [FLAG, {"use": "trim_lines", "max_tokens": 300}]}
    for at, paging, expected in (0, False, "yes"), (150, False, "no"), (150, True, "maybe"):
        result = "\n\n".join([*lines[:at], MARKER, *lines[at:]])
        found = answer_and_truth(result, {"tools": [{**rule, "paging": paging}]})
        assert found == ({expected}, expected == "yes")


def test_a_custom_stage_that_shortens_records_leaves_it_open():
    def without_body(records, fields):
        return [{**record, "body": ""} for record in records]

    stages = [sl.stage(sl.quarantine, action="flag"), sl.stage(without_body, fields=["body"])]
    pipe = sl.pipeline(stages, id_field="id")
    run, _ = traced(lambda: pipe([{"id": 1, "title": MARKER, "body": "Some words to lose."}]))
    assert [exposure.seen for _, exposure in exposures(run)] == ["maybe"]
