"""Generated texts for `token_corpus`: ids, numbers, tables, columns of words, runs and signs."""

import base64
import json
import random
import re
import string
import unicodedata
import uuid
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial

from sieveline import tokens

Maker = Callable[[], object]

SEPARATORS = ["\n", "\n", "\n", "\r\n", " ", ", ", ",", "\t", "\n- ", "\n  ", ";", "|", "\n\n"]
RULES = "-=_*#.~ +/─━═█░▒·•…—\t\n\xa0éあー"
JOINED_EMOJI = ["👩‍👩‍👧‍👦", "🧑🏽‍💻", "❤️", "🏳️‍🌈", "🇧🇷", "🇯🇵", "1️⃣", "👍🏿", "😂", "✅"]
# Scripts and signs for which no real text is at hand. Real text covers the gaps.
RARE_BLOCKS = [
    *((0x0, 0x20), (0x80, 0xC0), (0x250, 0x370), (0x700, 0x900), (0x1100, 0x1780)),
    *((0x1800, 0x1E00), (0x1F00, 0x2000), (0x2070, 0x3000), (0x3100, 0x4E00)),
    *((0xA000, 0xAC00), (0xE000, 0x10000), (0x10000, 0x14000), (0x1D000, 0x1FB00)),
    *((0x20000, 0x22000), (0xE0000, 0xE0200), (0xF0000, 0xF0400), (0x100000, 0x100400)),
]


def generated(
    rng: random.Random, written: list[str], translated: list[str]
) -> Iterator[tuple[str, str]]:
    """Kinds and texts. Their words are drawn from `written` and `translated`."""
    words = [word for text in written for word in re.findall(r"\b[A-Za-z]{1,12}\b", text[:9000])]
    vocabulary = sorted(set(words))
    for _ in range(300):
        yield "ids", _listed(rng, _id_maker(rng), 150)
        yield "numbers", _table(rng, [_number_maker(rng) for _ in range(rng.randint(1, 8))], words)
        makers = [_id_maker, _number_maker, _number_maker, *[_word_maker_of(vocabulary)] * 3]
        columns = [rng.choice(makers)(rng) for _ in range(rng.randint(2, 7))]
        yield "rows", _table(rng, columns, words)
        yield "words", _listed(rng, _word_maker_of(rng.choice([words, vocabulary]))(rng), 1500)
        foreign = re.split(r"[\s,.，。、]+", rng.choice(translated))
        short = [word for word in foreign if 0 < len(word) <= 8]
        yield "words-translated", _listed(rng, partial(rng.choice, short or words), 1500)
        yield "numbered", _numbered(rng, words)
        yield "runs", "".join(_run(rng, words) for _ in range(40))
    emoji = _assigned(0x1F300, 0x1FB00) + _assigned(0x2600, 0x27C0)
    starts = [start for low, high in RARE_BLOCKS for start in range(low, high, 0x40)]
    blocks = [_assigned(start, start + 0x40) for start in starts]
    for signs in [*filter(None, blocks), *[emoji, JOINED_EMOJI, string.punctuation] * 60]:
        yield "signs", "".join(rng.choices(signs, k=300))


def _id_maker(rng: random.Random) -> Maker:
    size = rng.choice([4, 8, 16, 20, 32, 57])
    return rng.choice(
        [
            lambda: str(uuid.UUID(int=rng.getrandbits(128), version=4)),
            lambda: rng.randbytes(size).hex(),
            lambda: rng.randbytes(size).hex().upper(),
            lambda: rng.randbytes(6).hex(":"),
            lambda: base64.b64encode(rng.randbytes(size)).decode(),
            lambda: base64.urlsafe_b64encode(rng.randbytes(3 * size)).decode(),
            lambda: base64.b64encode(str(rng.sample(range(999), size)).encode()).decode(),
            lambda: base64.b32encode(rng.randbytes(15)).decode(),
            lambda: base64.b32encode(rng.randbytes(15)).decode().lower(),
            lambda: "".join(rng.choices(string.ascii_lowercase, k=size)),
            lambda: "".join(rng.choices("ACGT", k=size)),
            lambda: rng.choice(string.ascii_letters),
            lambda: "".join(f"%{byte:02X}" for byte in rng.randbytes(size)),
        ]
    )


def _number_maker(rng: random.Random) -> Maker:
    limit, places = 10 ** rng.choice([1, 1, 2, 3, 4, 5, 7, 10, 13]), rng.choice([1, 2, 3, 6, 15])
    layout = rng.choice(["%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %H:%M", "%b %d %H:%M:%S"])
    return rng.choice(
        [
            lambda: rng.randrange(limit),
            lambda: rng.randrange(limit),
            lambda: round(rng.gauss(0, limit), places),
            lambda: round(rng.random() * 100, places),
            lambda: f"{rng.gauss(0, limit):.{places}e}",
            lambda: f"${rng.random() * limit:,.2f}",
            lambda: datetime.fromtimestamp(rng.randrange(2**31), UTC).strftime(layout),
            lambda: ".".join(map(str, rng.randbytes(4))),
        ]
    )


def _word_maker_of(words: list[str]) -> Callable[[random.Random], Maker]:
    def word_maker(rng: random.Random) -> Maker:
        longest = rng.choice([3, 4, 5, 6, 12, 12])
        case = rng.choice([str, str, str.lower, str.lower, str.title, str.upper])
        pool = [case(word) for word in rng.choices(words, k=3000) if len(word) <= longest]
        pool = pool[: rng.choice([8, 30, 3000, 3000])]
        return lambda: rng.choice(pool)

    return word_maker


def _listed(rng: random.Random, make: Maker, length: int) -> str:
    values = [make() for _ in range(length)]
    if rng.random() < 0.2:
        return tokens.serialize(values)
    return rng.choice(SEPARATORS).join(map(str, values))


def _table(rng: random.Random, columns: list[Maker], words: list[str]) -> str:
    empty = rng.choice([0, 0, 0, 0.1, 0.6])
    rows = [["" if rng.random() < empty else make() for make in columns] for _ in range(150)]
    heads = [word.lower() for word in rng.choices(words, k=len(columns))]
    records = [dict(zip(heads, row, strict=True)) for row in rows]
    form = rng.choice(
        [",", ",", ",", "\t", ";", " | ", "  ", '","', "compact", "compact", "indented"]
    )
    if form == "compact":
        return tokens.serialize(records)
    if form == "indented":
        return json.dumps(records, indent=rng.choice([None, 2]))
    width = rng.choice([0, 8, 14]) if " " in form else 0
    edge = {" | ": "|", '","': '"'}.get(form, "")
    lines = [form.join(str(cell).rjust(width) for cell in row) for row in [heads, *rows]]
    return rng.choice(["\n", "\n", "\r\n"]).join(edge + line + edge for line in lines)


def _numbered(rng: random.Random, words: list[str]) -> str:
    """One line again and again, with a counter: whatever the count gets wrong adds up."""
    parts = [*rng.choices(words, k=rng.choice([1, 1, 2, 4, 8])), rng.choice(["{}", "{}:", "#{}"])]
    rng.shuffle(parts)
    first = rng.choice([0, 0, 900, 50_000])
    return "\n".join(map(" ".join(parts).format, range(first, first + 900)))


def _run(rng: random.Random, words: list[str]) -> str:
    repeated = rng.choice(rng.choice([RULES, string.printable, ["|---", ". ", "- ", "=-", "ab"]]))
    return repeated * rng.choice([4, 12, 40, 79, 100]) + rng.choice(["\n", rng.choice(words)])


def _assigned(low: int, high: int) -> list[str]:
    return [char for char in map(chr, range(low, high)) if unicodedata.category(char) != "Cn"]
