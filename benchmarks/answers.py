"""How often the answer to an XQuAD question survives a token budget.

    python -m benchmarks.answers DATA [--budget 200] [--ours-only]

DATA holds qa/xquad.LANGUAGE.json. Each question gets the passages of its article and others
up to 50, shuffled. The answer survives if its text is in what is left of its own passage.
"""

import argparse
import json
import random
import time
from pathlib import Path
from statistics import fmean

from benchmarks.timing import duration, header, row
from sieveline import focus, tokens
from sieveline.stages.budget import price

PASSAGES = 50


def cases(path):
    """Each question, its records, the id of its passage, and its answers."""
    articles = json.loads(path.read_text(encoding="utf-8"))["data"]
    passages = [(a, p) for a, article in enumerate(articles) for p in article["paragraphs"]]
    shuffler = random.Random(0)
    for own, (article, passage) in enumerate(passages):
        related = [index for index, (a, _) in enumerate(passages) if a == article]
        others = [index for index, (a, _) in enumerate(passages) if a != article]
        for question in passage["qas"]:
            batch = related + shuffler.sample(others, PASSAGES - len(related))
            shuffler.shuffle(batch)
            records = [{"id": index, "snippet": passages[index][1]["context"]} for index in batch]
            yield question["question"], records, own, [a["text"] for a in question["answers"]]


def ours(budget, tokenizer):
    def shape(records, question):
        kept = focus(records, question, budget, tokenizer=tokenizer)
        if sum(price(record, tokenizer) for record in kept) > budget:
            raise SystemExit("focus went over its budget")
        return kept

    return shape


def with_contexel(budget, tokenizer, match):
    """The best passages first, each clipped so that the first always fits."""
    import contexel

    def shape(records, question):
        ranked = contexel.rank(contexel.rescore(records, question, match=match), by="score")
        best = contexel.select(ranked[:10], ["id", "snippet"])
        clipped = contexel.truncate_field(best, "snippet", budget - 20, tokenizer=tokenizer)
        return contexel.trim_to_budget(clipped, budget, tokenizer=tokenizer)

    return shape


def with_tooltrim(budget, render):
    """It returns one string, counted its own way, and an answer anywhere in that counts."""
    from tooltrim import ToolCompressor

    compressor = ToolCompressor(budget, store=None, add_footer=False)
    return lambda records, question: compressor.compress(render(records), query=question).text


def as_json(records):
    return json.dumps(records, ensure_ascii=False)


def as_text(records):
    return "\n\n".join(record["snippet"] for record in records)


def judge(shape, questions):
    """The share of answers that survive, and the CPU seconds of each call."""
    survived, seconds = [], []
    for question, records, own, answers in questions:
        start = time.thread_time()
        kept = shape(records, question)
        seconds.append(time.thread_time() - start)
        if not isinstance(kept, str):
            kept = "".join(record["snippet"] for record in kept if record["id"] == own)
        survived.append(any(answer in kept for answer in answers))
    return fmean(survived), fmean(seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--budget", type=int, default=200)
    parser.add_argument("--ours-only", action="store_true")
    options = parser.parse_args()
    files = sorted(options.data.glob("qa/xquad.*.json"))
    if not files:
        parser.error(f"no qa/xquad.LANGUAGE.json under {options.data}")
    languages = {path.suffixes[-2][1:]: list(cases(path)) for path in files}
    budget, tokenizer = options.budget, tokens.tiktoken_tokenizer("o200k_base")
    contenders = {"sieveline `focus`": ours(budget, tokenizer)}
    if not options.ours_only:
        contenders |= {
            "contexel, words": with_contexel(budget, tokenizer, "word"),
            "contexel, substrings": with_contexel(budget, tokenizer, "substring"),
            "tooltrim, given JSON": with_tooltrim(budget, as_json),
            "tooltrim, given text": with_tooltrim(budget, as_text),
        }
    header(f"Answers that survive {budget} tokens", "", *languages, "Mean", "Per call")
    for name, shape in contenders.items():
        shares, seconds = zip(*(judge(shape, some) for some in languages.values()), strict=True)
        percentages = [f"{share:.1%}" for share in (*shares, fmean(shares))]
        row(name, *percentages, duration(fmean(seconds)))


if __name__ == "__main__":
    main()
