import pytest
from hypothesis import given
from hypothesis import strategies as st

from sieveline.stages.text.sentences import pieces, sentences


@pytest.mark.parametrize(
    "marked",
    [
        "It failed. |Why? |Nobody knows!",
        "Dr. Lee met J. K. Rowe, e.g. in the U.S. Senate. |It cost 3.50 in 1999. |Then it fell.",
        'He said "stop." |She left.[3] |So did he.',
        "We saw it. |Ask Bob. |Error 42. |Next one.",
        "Am 19. Mai kam er. |Dann ging er.",
        "the flow is laminar . |it separates later. |nothing follows",
        "GET /a 200\r\n|GET /b 500\n\n|done",
        "A line of prose that was wrapped by hand at about the seventieth\ncolumn goes on.",
        "他走了。|“为什么？”|没人知道!|好",
        "Πού είναι; |Εδώ είναι.",
        "a; b",
        "أين هو؟ |هو هنا. |نعم",
        "वह गया। |वह आया।",
        "¿Dónde está? |¡Aquí!",
        "Vivió en EE. UU. desde el siglo XIX. |Véase la pág. 12 del núm. 3. |Murió en 44 a. C.",
        "عاش د. أحمد هنا.\u200f |ثم رحل.",
        "Ο Δρ. Νίκου ήρθε το 300 π.Χ. στην πόλη. |Βλ. σελ. 12 και περ. 40 άλλες. |Τέλος.",
        "डॉ. ए. पी. जे. कलाम और प्रो. राव आए। |वह घर पर है. |सब ठीक था. |अब चलो।",
        "Dl. Pop are aprox. 300 de cărți la nr. 5. |A spus „da”. |Apoi a plecat.",
        "Kasaba II. Dünya Savaşı'nda yıkıldı. |Takım 50. Super Bowl'u kazandı. |1990'da bitti.",
        "It ended with World War II. |Then came peace.",
        "Ông sống ở Hoa Kỳ. |Bà ở châu Âu. |Họ gặp TS. Lan ở TP. Huế.",
        "Er sagte: „Nein.“ |Dann ging er.",
    ],
)
def test_where_sentences_end(marked):
    text = marked.replace("|", "")
    assert [text[start:stop] for start, stop in sentences(text)] == [
        sentence.strip() for sentence in marked.split("|")
    ]


@given(st.text("aB1.,!。ก \n\u0301\u2003", max_size=60), st.integers(1, 20))
def test_spans_cover_all_but_space_once_and_in_order(text, longest):
    for spans in (sentences(text), list(pieces(text, longest))):
        parts = [text[start:stop] for start, stop in spans]
        assert all(part and part == part.strip() for part in parts)
        assert "".join("".join(parts).split()) == "".join(text.split())
    assert all(len(part) <= longest for part in parts)


def test_a_bar_stands_for_the_danda():
    assert sentences("वह गया| वह आया | a | b") == [(0, 7), (8, 16), (17, 22)]


def test_a_cut_falls_between_graphemes():
    assert list(pieces("e\u0301" * 4, 5)) == [(0, 4), (4, 8)]
