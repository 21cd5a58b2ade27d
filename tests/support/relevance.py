"""The score that `rescore` documents, written for clarity and with no care for speed."""

import math
import unicodedata
from itertools import groupby, pairwise

SPACELESS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")


def fold(text):
    return unicodedata.normalize("NFKC", text).casefold()


def kind(character):
    name, category = unicodedata.name(character, ""), unicodedata.category(character)
    if category[0] not in "LMN" or category == "Me" or "VARIATION SELECTOR" in name:
        return None
    return "spaceless" if name.startswith(SPACELESS) else "word"


def terms(text):
    """Each term of folded text, with its offset."""
    for run_kind, run in groupby(enumerate(text), lambda item: kind(item[1])):
        offsets = [offset for offset, _ in run]
        if run_kind == "spaceless" and len(offsets) > 1:
            yield from ((text[offset : offset + 2], offset) for offset in offsets[:-1])
        elif run_kind:
            yield text[offsets[0] : offsets[-1] + 1], offsets[0]


def starts(term, text, match):
    if match == "word" and kind(term[0]) == "word":
        return [offset for found, offset in terms(text) if found == term]
    return [offset for offset in range(len(text)) if text.startswith(term, offset)]


def frequency(term, text, match):
    raw = match == "substring" and kind(term[0]) == "word"
    return text.count(term) if raw else len(starts(term, text, match))


def reference_scores(batch, query, proximity=True, match="word", length_norm=0):
    """`batch` holds the strings of each record."""
    batch = [list(map(fold, strings)) for strings in batch]
    wanted = [term for term, _ in terms(fold(query))]
    lengths = [sum(len(list(terms(text))) for text in strings) for strings in batch]
    totals, idf = [0.0] * len(batch), {}
    for term in dict.fromkeys(wanted):
        tfs = [sum(frequency(term, text, match) for text in strings) for strings in batch]
        df = sum(map(bool, tfs))
        idf[term] = math.log((len(batch) - df + 0.5) / (df + 0.5) + 1)
        for index, tf in enumerate(tfs):
            if tf:
                relative = lengths[index] / (sum(lengths) / len(batch))
                half = 1.5 * (1 - length_norm + length_norm * relative)
                totals[index] += idf[term] * tf / (tf + half)
    for first, second in dict.fromkeys(pairwise(wanted)) if proximity else ():
        for index, strings in enumerate(batch):
            if any(
                1 <= later - earlier <= 80
                for text in strings
                for later in starts(second, text, match)
                for earlier in starts(first, text, match)
            ):
                totals[index] += (idf[first] + idf[second]) / 4
    return [round(total, 6) for total in totals]
