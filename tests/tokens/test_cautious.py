import base64
import json
import pickle
import random
import subprocess
import sys
import tracemalloc
import uuid
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sieveline import tokens
from sieveline.tokens import byte_weights, cautious, cautious_count, names
from sieveline.tokens.counting import count_each
from tests.support.strategies import batches

fragments = st.sampled_from(["1", "2345", "},{", "[", "]", " the", "\n", "数据", "😀", "\ud83d"])
any_text = st.lists(fragments | st.text(max_size=5), max_size=20).map("".join)

# Written for this test, and not among the texts that the tables were fitted to.
PROSE = {
    "en": "The harbour closed at dawn because the storm had torn two ferries from their moorings.",
    "es": "El puerto cerró al amanecer porque la tormenta había soltado dos barcos de sus amarras.",
    "de": "Der Hafen schloss im Morgengrauen, weil der Sturm zwei Fähren losgerissen hatte.",
    "ro": "Portul s-a închis în zori, deoarece furtuna smulsese două feriboturi de la cheiuri.",
    "tr": "Fırtına iki feribotu iskeleden kopardığı için liman şafak vakti kapatıldı.",
    "vi": "Bến cảng đóng cửa lúc rạng sáng vì cơn bão đã cuốn hai chiếc phà ra khỏi nơi neo đậu.",
    "el": "Το λιμάνι έκλεισε την αυγή, επειδή η καταιγίδα είχε παρασύρει δύο πλοία.",
    "ru": "Порт закрыли на рассвете, потому что шторм сорвал два парома с причала.",
    "ar": "أغلق الميناء عند الفجر لأن العاصفة جرفت سفينتين من مرساهما.",
    "he": "הנמל נסגר עם שחר מפני שהסערה סחפה שתי מעבורות מן הרציף.",
    "hi": "तूफ़ान दो नौकाओं को बहा ले गया, इसलिए बंदरगाह सुबह बंद कर दिया गया।",
    "th": "ท่าเรือปิดตั้งแต่เช้าเพราะพายุพัดเรือสองลำออกจากที่จอด",
    "zh": "由于暴风雨把两艘渡轮吹离了泊位，港口在黎明时关闭。",
    "ja": "嵐で二隻のフェリーが流されたため、港は夜明けに閉鎖された。",
    "ko": "폭풍으로 여객선 두 척이 떠내려가 항구는 새벽에 폐쇄되었다.",
    "lo": "ທ່າເຮືອປິດແຕ່ເຊົ້າຍ້ອນພາຍຸ",
    "am": "ወደቡ በማዕበል ምክንያት ተዘጋ።",
    "emoji": "🚢⛈️🌊 👩🏽‍✈️ 🇬🇷",
}


def slowly(text):
    """The same count, a byte at a time and with Python's own integers."""
    window, weight, digits = b"}}}}", 0, 0
    for byte in text.encode(errors="surrogatepass"):
        digits = digits + 1 if byte in b"0123456789" else 0
        code = bytes([byte]).replace(b"[", b",").replace(b"]", b",")
        if digits:
            code = b"0" if digits % 3 else b"1"
        window = window[1:] + code
        number = int.from_bytes(window, "little")
        by_pair = byte_weights._BY_PAIR[number >> 16]
        by_hash = byte_weights._BY_HASH[number * 0x9E3779B1 % 2**32 >> 16]
        weight += max(int(by_pair) + int(by_hash), 0)
    return cautious_count.in_tokens(len(text), weight)


def test_it_is_the_default():
    assert tokens.count(PROSE["zh"]) == cautious(PROSE["zh"])
    assert names.tokenizer_named(names.POLICY_DEFAULT) is cautious
    assert names.name_of(cautious) == "cautious"
    assert pickle.loads(pickle.dumps(cautious)) is cautious


def test_only_the_empty_text_is_free():
    assert cautious("") == 0
    assert min(cautious(chr(code)) for code in [*range(0x300), 0xD83D, 0x10FFFF]) >= 1


@given(any_text)
def test_it_is_the_sum_of_its_weights_and_never_below_the_estimate(text):
    assert cautious(text) == slowly(text) >= tokens.estimate(text)


@pytest.mark.parametrize("shift", range(4))
def test_long_texts_lose_nothing_at_the_seams(shift):
    text = "x" * shift + "7" * 33_000 + "ທ່😀\ud83d" * 9000 + " ".join(PROSE.values())
    weight = cautious_count.weigh(text.encode(errors="surrogatepass"))
    assert cautious(text) == cautious_count.in_tokens(len(text), weight) == slowly(text)


def test_a_long_text_takes_little_memory():
    text = "错误 12345 in module\n" * 500_000
    cautious("warm")
    tracemalloc.start()
    list(count_each(["a", text, "b"], cautious))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2_000_000


@given(st.lists(any_text, max_size=8), st.sampled_from([0, 30, 10**9]))
def test_counting_in_bulk_gives_the_same(texts, ahead):
    assert list(count_each(texts, cautious, ahead)) == list(map(cautious, texts))


def test_the_shares_of_lines_come_near_the_count_of_their_text():
    lines = [f"[{n:04}] {sentence}\n" for n in range(100) for sentence in PROSE.values()]
    shares = cautious_count.shares(lines)
    assert len(shares) == len(lines)
    assert sum(shares) == pytest.approx(cautious("".join(lines)), rel=0.05)


@given(batches, any_text)
def test_weight_adds_up_over_the_records_of_a_list(records, text):
    def weight(records):
        return cautious_count.weigh(tokens.serialize(records).encode())

    records = [*records, {}, {text: 123}, {"a": [text]}]
    opening = 2 * weight([{}]) - weight([{}, {}])
    assert weight(records) - opening == sum(weight([record]) - opening for record in records)


def test_the_tables_keep_what_the_sums_rely_on():
    for table in byte_weights._BY_PAIR, byte_weights._BY_HASH:
        assert -64 <= table.min() <= table.max() <= 63  # so two fit in a byte
    assert byte_weights._BY_PAIR[int.from_bytes(b",{", "little")] == -64


def test_the_tables_wait_for_the_first_count():
    script = f"import sieveline.tokens, sys; sys.exit({byte_weights.__name__!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@given(any_text)
def test_a_longer_prefix_never_counts_less(text):
    counts = [cautious(text[:end]) for end in range(len(text) + 1)]
    assert counts == sorted(counts)


@pytest.mark.parametrize("language", PROSE)
def test_prose_is_at_or_above_o200k(o200k, language):
    assert 1 <= cautious(PROSE[language]) / o200k(PROSE[language]) < 1.7


def test_rows_of_ids_and_numbers_err_high_but_not_far(o200k):
    rng = random.Random(2026)
    rows = [
        {
            "trace": str(uuid.UUID(int=rng.getrandbits(128))),
            "commit": rng.randbytes(20).hex(),
            "cursor": base64.b64encode(rng.randbytes(24)).decode(),
            "latency_ms": round(rng.expovariate(0.01), 2),
            "status": rng.choice(["ok", "failed", "timed out"]),
        }
        for _ in range(300)
    ]
    ratios = [tokens.count(row, cautious) / tokens.count(row, o200k) for row in rows]
    assert fmean(ratio >= 1 for ratio in ratios) >= 0.97
    assert fmean(ratios) <= 1.25
    assert tokens.count(rows, cautious) >= tokens.count(rows, o200k)


def coloured_line(rng):
    return f"\x1b[32m✓\x1b[0m case {rng.randrange(999)} \x1b[90m({rng.randrange(99)}ms)\x1b[0m\r"


LINES = {
    "coloured log": coloured_line,
    "numbers": lambda rng: f"{rng.randrange(10**4)},{rng.random():.4f},{rng.gauss(0, 99):.2f}",
    "short words": lambda rng: rng.choice(["cat", "dog", "red", "yes", "no", "ok", "up", "sun"]),
    "base64": lambda rng: base64.b64encode(rng.randbytes(57)).decode(),
    "code": lambda rng: f"\tif (n[{rng.randrange(9)}] != -1) {{ free(p->next); return 0; }}",
}


@pytest.mark.parametrize("kind", LINES)
@pytest.mark.parametrize("written", [str, json.dumps])
def test_lines_of_each_kind_err_high_but_not_far(o200k, kind, written):
    rng = random.Random(kind)
    text = written("\n".join(LINES[kind](rng) for _ in range(200)))
    assert 1 <= cautious(text) / o200k(text) <= 1.3  # one text; the goal of 1.25 is for a mean


@pytest.mark.parametrize("repeated", "x-= ")
def test_a_long_run_counts_as_its_estimate_or_near(o200k, repeated):
    text = repeated * 100
    assert o200k(text) <= cautious(text) <= tokens.estimate(text) + 2
