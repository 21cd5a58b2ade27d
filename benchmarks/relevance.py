"""nDCG@10 of `rescore` and `rerank` beside bm25s, on judged collections and variants of them.

    python -m benchmarks.relevance DATA [--tuning] [--only NAME]

DATA holds relevance/NAME/ with docs.jsonl, queries.jsonl and qrels.tsv, and qa/xquad.en.json.
A whole collection is one batch, and a judgment's grade is its gain. Constants are chosen on
every second query of Cranfield, which `--tuning` runs and which is otherwise left out.
"""

import argparse
import json
import math
import random
import re
from heapq import nlargest
from pathlib import Path
from statistics import fmean, stdev

import bm25s
import Stemmer

from benchmarks.timing import header, row
from sieveline import rerank, rescore

DEPTH = 10
TUNING_COLLECTION = "cranfield"
PADDING = [
    "I am interested in articles on the following topic, and would like to find any papers or "
    "descriptions that discuss it.",
    "What information is available? Both theoretical and practical work is of interest, "
    "especially recent results.",
    "We are writing a report and need some background. Please list studies which deal with this "
    "problem in general or in particular cases.",
]


def read_lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines() if line]


def judged_collection(folder):
    """The documents, and each judged query with its gains by document index."""
    documents = read_lines(folder / "docs.jsonl")
    indexes = {str(document["id"]): index for index, document in enumerate(documents)}
    gains = {}
    for line in (folder / "qrels.tsv").read_text(encoding="utf-8").splitlines():
        query, document, grade = line.split()
        if int(grade) > 0 and document in indexes:
            gains.setdefault(query, {})[indexes[document]] = int(grade)
    queries = [q for q in read_lines(folder / "queries.jsonl") if str(q["id"]) in gains]
    return documents, [(query["text"], gains[str(query["id"])]) for query in queries]


def xquad_passages(path):
    """Passages, and questions for which only their own passage is relevant."""
    articles = json.loads(path.read_text(encoding="utf-8"))["data"]
    passages = [passage for article in articles for passage in article["paragraphs"]]
    queries = [(q["question"], {index: 1}) for index, p in enumerate(passages) for q in p["qas"]]
    return [passage["context"] for passage in passages], queries


def variants(documents, queries):
    """Each variant's name, texts and queries."""
    chance = random.Random(0)
    whole = [f"{document['title']} {document['text']}" for document in documents]
    titles = [d["title"] or re.split(r"(?<=[ \w)])\.\s", d["text"])[0] for d in documents]
    mixed = [chance.choice(both) for both in zip(whole, titles, strict=True)]
    wordy = [(f"{query} {chance.choice(PADDING)}", gains) for query, gains in queries]
    keywords = [(longest_words(query), gains) for query, gains in queries]
    yield "whole", whole, queries
    yield "whole, three words", whole, keywords
    yield "titles", titles, queries
    yield "titles, wordy", titles, wordy
    yield "mixed", mixed, queries
    yield "mixed, wordy", mixed, wordy


def longest_words(query):
    longest = nlargest(3, query.split(), key=len)
    return " ".join(word for word in query.split() if word in longest)


def cases(data, tuning):
    for path in sorted(data.glob("relevance/*/qrels.tsv")):
        documents, queries = judged_collection(path.parent)
        if path.parent.name == TUNING_COLLECTION:
            queries = queries[::2] if tuning else queries[1::2]
        elif tuning:
            continue
        for name, texts, asked in variants(documents, queries):
            yield f"{path.parent.name}, {name}", texts, asked
    if not tuning:
        yield "xquad", *xquad_passages(data / "qa" / "xquad.en.json")


def ndcg(scores, gains):
    def discounted(ranked_gains):
        return sum(gain / math.log2(rank + 2) for rank, gain in enumerate(ranked_gains))

    best = nlargest(DEPTH, range(len(scores)), key=scores.__getitem__)
    ideal = nlargest(DEPTH, gains.values())
    return discounted(gains.get(index, 0) for index in best) / discounted(ideal)


def with_bm25s(texts):
    options = {"stopwords": "en", "stemmer": Stemmer.Stemmer("english"), "show_progress": False}
    index = bm25s.BM25()
    index.index(bm25s.tokenize(texts, **options), show_progress=False)
    return lambda query: index.get_scores(bm25s.tokenize(query, return_ids=False, **options)[0])


def with_stage(function, **options):
    def prepare(texts):
        records = [{"snippet": text} for text in texts]
        return lambda query: [record["score"] for record in function(records, query, **options)]

    return prepare


CONTENDERS = {
    "words": with_stage(rescore),
    "stems": with_stage(rescore, match="stem", length_norm=0.75),
    "rerank": with_stage(rerank),
}


def judge(prepare, texts, queries):
    score = prepare(texts)
    return [ndcg(score(query), gains) for query, gains in queries]


def change(ours, theirs):
    """The change in the mean, with the standard error of the paired differences."""
    differences = [(a - b) / fmean(theirs) for a, b in zip(ours, theirs, strict=True)]
    error = stdev(differences) / math.sqrt(len(differences))
    return f"{fmean(differences):+.1%} ± {100 * error:.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--tuning", action="store_true", help="the queries that choose constants")
    parser.add_argument("--only", choices=CONTENDERS)
    options = parser.parse_args()
    names = [options.only] if options.only else list(CONTENDERS)
    header(f"nDCG@{DEPTH} of bm25s, and the change from it", "", "Queries", "bm25s", *names)
    for label, texts, queries in cases(options.data, options.tuning):
        baseline = judge(with_bm25s, texts, queries)
        changes = [change(judge(CONTENDERS[name], texts, queries), baseline) for name in names]
        row(label, len(queries), f"{fmean(baseline):.3f}", *changes)


if __name__ == "__main__":
    main()
