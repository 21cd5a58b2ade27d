"""Judges `tokens.cautious` against `o200k_base`, on the sources that it was not fitted to.

python -m benchmarks.cautious DATA [--texts ... --catalogues ...] [--part check]
"""

import argparse
import time
from collections import defaultdict
from statistics import fmean

from benchmarks import token_corpus
from sieveline import tokens, trim_to_budget, truncate_field

SIZES = {30: 200, 100: 200, 400: 120, 2000: 60, 10_000: 20}  # tokens, and texts of each kind
ROW = "{:<28}{:>6}{:>13}{:>8}{:>8}{:>13}{:>8}" + "{:>12}" * len(SIZES)


def summary(name: str, counts: list[tuple[int, float, float]]) -> str:
    """`counts` holds each text's size, and its cautious count and estimate over its real one."""
    ratios = [ratio for _, ratio, _ in counts]
    by_size = [[ratio for size, ratio, _ in counts if size == wanted] for wanted in SIZES]
    return ROW.format(
        name,
        len(ratios),
        f"{fmean(ratio >= 1 for ratio in ratios):.1%}",
        f"{fmean(ratios) - 1:+.1%}",
        f"{min(ratios) - 1:+.0%}",
        f"{fmean(ratio == estimated for _, ratio, estimated in counts):.0%}",
        f"{fmean(estimated for _, _, estimated in counts) - 1:+.0%}",
        *(f"{fmean(r >= 1 for r in each):.0%} {fmean(each) - 1:+.0%}" for each in by_size),
    )


def accuracy(documents: list[token_corpus.Document]) -> None:
    exact = tokens.tiktoken_tokenizer("o200k_base")
    kinds = defaultdict(list)
    for size, each in SIZES.items():
        for kind, text in token_corpus.excerpts(documents, [size], each):
            real = exact(text)
            counts = size, tokens.cautious(text) / real, tokens.estimate(text) / real
            kinds[kind.removesuffix(" in JSON")].append(counts)
            if kind.endswith(" in JSON"):
                kinds["~ all, inside JSON"].append(counts)
    heads = "kind", "texts", "at or above", "mean", "lowest", "at estimate", "estim."
    print(ROW.format(*heads, *SIZES))
    for kind, counts in sorted(kinds.items()):
        print(summary(kind, counts))


def microseconds(function, *arguments) -> float:
    """The CPU time of a call: the best of five rounds."""
    best = float("inf")
    for _ in range(5):
        calls, start = 0, time.process_time()
        while (spent := time.process_time() - start) < 0.05:
            for _ in range(10):
                function(*arguments)
            calls += 10
        best = min(best, spent / calls)
    return best * 1e6


def speed(documents: list[token_corpus.Document]) -> None:
    log = "".join(each.text for each in documents if each.kind == "log-coloured")
    print()
    for length in 30, 500, 1_000_000:
        text = log[:length]
        spent = microseconds(tokens.cautious, text)
        print(f"{length:>9,} characters: {spent:8.1f} µs, {len(text.encode()) / spent:.0f} MB/s")
    for count in 20, 10_000:
        records = [{"id": n, "text": log[n * 400 : n * 400 + 400]} for n in range(count)]
        pricing = microseconds(trim_to_budget, records, 10**9) / count
        clipping = microseconds(truncate_field, records, "text", 40) / count
        print(f"{count:>9,} records: {pricing:.1f} µs to price each, {clipping:.1f} µs to clip")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    token_corpus.add_arguments(parser)
    parser.add_argument("--part", choices=sorted(set(token_corpus.PARTS)), default="held-out")
    arguments = parser.parse_args()
    documents = token_corpus.load(arguments)
    accuracy([document for document in documents if document.part == arguments.part])
    speed(documents)


if __name__ == "__main__":
    main()
