"""Judges `tokens.cautious` against `o200k_base`, on the sources that it was not fitted to.

python -m benchmarks.cautious DATA [--catalogues ... --help-pages ...] [--fitted]
"""

import argparse
import time
from statistics import fmean

from benchmarks import token_corpus
from sieveline import tokens
from sieveline.tokens import Tokenizer

ROW = "{:<44}{:>7}{:>13}{:>11}{:>8}{:>12}{:>8}"


def seconds(tokenizers: list[Tokenizer], texts: list[str]) -> list[float]:
    """The CPU time of each tokenizer: the best of five rounds in which they take turns."""
    best = [float("inf")] * len(tokenizers)
    for _ in range(5):
        for index, tokenizer in enumerate(tokenizers):
            start = time.thread_time()
            for text in texts:
                tokenizer(text)
            best[index] = min(best[index], time.thread_time() - start)
    return best


def report(name: str, texts: list[str], exact: Tokenizer) -> None:
    ratios = [tokens.cautious(text) / exact(text) for text in texts]
    whole = " ".join(texts)
    ours, theirs = seconds([tokens.cautious, exact], texts)
    figures = (
        f"{fmean(ratio >= 1 for ratio in ratios):.1%}",
        f"{fmean(ratios) - 1:+.1%}",
        f"{min(ratios) - 1:+.0%}",
        f"{tokens.cautious(whole) / exact(whole) - 1:+.1%}",
        f"{theirs / ours:.1f}x",
    )
    print(ROW.format(name, len(texts), *figures))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    token_corpus.add_arguments(parser)
    parser.add_argument("--fitted", action="store_true", help="show the fitted sources instead")
    arguments = parser.parse_args()
    sources = token_corpus.load(arguments, most=300)
    chosen = {s: t for s, t in sources.items() if token_corpus.is_held_out(s) != arguments.fitted}
    exact = tokens.tiktoken_tokenizer("o200k_base")

    print(ROW.format("source", "texts", "at or above", "mean", "worst", "as one text", "speed"))
    for name, texts in chosen.items():
        report(name, texts, exact)
    for family in dict.fromkeys(name.partition("/")[0] for name in chosen):
        members = [text for name in chosen if name.startswith(family) for text in chosen[name]]
        report(f"all of {family}", members, exact)
    report("all", [text for texts in chosen.values() for text in texts], exact)

    print("\nTimes as fast as tiktoken, by characters in a text")
    for name in ("xquad/en-odd", "xquad/ru-odd", "xquad/zh-odd", "api/github_issues"):
        whole = " ".join(sources[name])
        speeds = []
        for length in (10, 30, 100, 1000, len(whole)):
            pieces = [whole[start : start + length] for start in range(0, len(whole), length)]
            ours, theirs = seconds([tokens.cautious, exact], pieces)
            speeds.append(f"{length:,}: {theirs / ours:.1f}x")
        print(f"{name:<20}", *speeds, sep="  ")


if __name__ == "__main__":
    main()
