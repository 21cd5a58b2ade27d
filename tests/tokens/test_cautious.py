import base64
import pickle
import random
import sys
import uuid
from itertools import pairwise
from math import ceil, sqrt
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sieveline import tokens
from sieveline.tokens import cautious, cautious_count, names
from sieveline.tokens import cautious_weights as tables

any_text = st.text(st.characters(exclude_categories=()), max_size=60)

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
    """The same count, a byte at a time."""
    data = text.encode(errors="surrogatepass")
    weight = 0
    for before, byte in pairwise(b"\n" + data):
        weight += tables.PAIRS[16 * tables.CLASSES[byte] + tables.CLASSES[before]]
        weight += tables.BYTES[byte]
        if row := cautious_count.BLOCK_ROWS[before]:
            weight += tables.BLOCKS[row + cautious_count.BLOCK_COLUMNS[byte]]
    expected = weight / cautious_count.UNIT
    return ceil(expected + tables.MARGIN * sqrt(expected) + tables.FLOOR) if text else 0


def test_it_is_the_default_of_policy_files():
    assert names.tokenizer_named(names.POLICY_DEFAULT) is cautious
    assert names.name_of(cautious) == "cautious"
    assert pickle.loads(pickle.dumps(cautious)) is cautious


def test_only_the_empty_text_is_free():
    assert cautious("") == 0
    assert min(cautious(chr(code)) for code in [*range(0x300), 0xD83D, 0x10FFFF]) >= 1


def test_no_weight_can_overflow_the_checksum():
    assert max(tables.PAIRS + tables.BYTES + tables.BLOCKS) <= cautious_count.HEAVIEST
    assert max(tables.CLASSES) < 16


@given(any_text)
def test_it_is_the_sum_of_its_weights(text):
    assert cautious(text) == slowly(text)


@pytest.mark.parametrize("shift", range(4))
@pytest.mark.parametrize("with_numpy", [False, True])
def test_long_texts_lose_nothing_at_the_seams(shift, with_numpy, monkeypatch):
    import numpy

    if not with_numpy:
        monkeypatch.delitem(sys.modules, numpy.__name__)
    text = "x" * shift + "ທ่😀\ud83d" * 6000 + " ".join(PROSE.values()) * 20
    assert cautious(text) == slowly(text)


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
