"""Real texts of each kind, and questions about them.

The sources of each kind are dealt into two halves. One is for tuning, and the other is held out
for the published figures.
"""

import ast
import json
import random
import re
import sysconfig
from functools import cache
from pathlib import Path

from benchmarks.log_data import builds
from sieveline.records.fields import lookup

KINDS = {
    "prose": "Prose",
    "typographic": "Typographic",
    "code": "Python",
    "logs": "Logs",
    "api": "API JSON",
    "zh": "Chinese",
    "ru": "Russian",
    "th": "Thai",
}
PASSAGE_CHARS = 400
LONGEST_PIECE = 800  # of a log or a response
LOG_LINES = 5
QUESTION_WORDS = 7
SHORT_QUESTION_CHARS = {"zh": 4, "th": 10}  # about two words, in the scripts without spaces
XQUAD_LANGUAGES = {"typographic": "en", "de": "de", "ru": "ru", "th": "th", "zh": "zh"}


@cache
def texts(data, kind, held_out=False):
    if kind == "code":
        return _functions(held_out)
    if kind == "logs":
        return _log_pieces(data, held_out)
    if kind == "api":
        return _response_pieces(data, held_out)
    if kind == "prose":
        return _passages(" ".join(_half(_lines(data, "docs"), held_out)))
    text = " ".join(part["context"] for part in _paragraphs(data, kind, held_out))
    return _passages(_typeset(text) if kind == "typographic" else text)


def question(data, kind, seed, long=True, held_out=False):
    """A long question has seven words, or is a whole one of XQuAD's. A short one has two."""
    pick = random.Random(f"{kind} {seed}")
    whole = pick.choice(_questions(data, kind, held_out))
    if long:
        return whole
    if kind in SHORT_QUESTION_CHARS:
        return whole[: SHORT_QUESTION_CHARS[kind]]
    return " ".join(sorted(whole.split(), key=len)[-2:])


@cache
def _questions(data, kind, held_out):
    if kind in XQUAD_LANGUAGES:
        parts = _paragraphs(data, kind, held_out)
        return [asked["question"] for part in parts for asked in part["qas"]]
    if kind == "prose":
        sources = _half(_lines(data, "queries"), held_out)
    else:
        sources = [text[len(text) // 2 :] for text in texts(data, kind, held_out)[:2000]]
    phrases = (re.findall(r"\b[A-Za-z]{2,}\b", text)[:QUESTION_WORDS] for text in sources)
    return [" ".join(words) for words in phrases if len(words) == QUESTION_WORDS]


def _half(sources, held_out):
    return sources[held_out::2]


def _lines(data, name):
    files = sorted(Path(data, "relevance").glob(f"*/{name}.jsonl"))
    return [json.loads(line)["text"] for file in files for line in file.read_bytes().splitlines()]


def _paragraphs(data, kind, held_out):
    file = Path(data, "qa", f"xquad.{XQUAD_LANGUAGES[kind]}.json")
    articles = _half(json.loads(file.read_bytes())["data"], held_out)
    return [part for article in articles for part in article["paragraphs"]]


def _passages(text):
    starts = re.finditer(r"(?<=[ 。，])\w", text[:-PASSAGE_CHARS])
    return [text[found.start() : found.start() + PASSAGE_CHARS] for found in starts]


def _typeset(text):
    """With the quotation marks, apostrophes and dashes of a published page."""
    text = re.sub(r'"([^"]*)"', r"“\1”", text)
    return text.replace("'", "’").replace(", and ", " — and ").replace("; ", "… ")


def _functions(held_out):
    """Whole functions of the standard library."""
    found = []
    for path in _half(sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")), held_out):
        source = path.read_text(encoding="utf-8")
        lines = source.split("\n")
        nodes = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef)]
        found += ["\n".join(lines[node.lineno - 1 : node.end_lineno]) for node in nodes]
    return found


def _log_pieces(data, held_out):
    """Lines as the build wrote them, colour codes included."""
    pick = random.Random(0)
    pieces = []
    for log in builds(data, held_out):
        lines = log["text"].split("\n")
        for start in pick.choices(range(len(lines)), k=100):
            pieces.append("\n".join(lines[start : start + LOG_LINES])[:LONGEST_PIECE])
    pick.shuffle(pieces)
    return pieces


def _response_pieces(data, held_out):
    """The JSON text of real records."""
    folder = Path(data, "tool_outputs")
    pieces = []
    for response in _half(json.loads((folder / "manifest.json").read_bytes()), held_out):
        whole = json.loads((folder / response["file"]).read_bytes())
        for record in lookup(whole, response["records"]) if response["records"] else whole:
            text = json.dumps(record, ensure_ascii=False)
            pieces += [text[at : at + LONGEST_PIECE] for at in range(0, len(text), LONGEST_PIECE)]
    return pieces
