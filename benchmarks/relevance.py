"""nDCG@10 of `rescore` beside bm25s and contexel, on judged collections.

    python -m benchmarks.relevance DATA

DATA holds relevance/NAME/ with docs.jsonl, queries.jsonl and qrels.tsv. The whole collection is
one batch, a document is its title and text, and a judgment's grade is its gain.
"""

import argparse
import json
import math
from heapq import nlargest
from pathlib import Path
from statistics import fmean

import bm25s
import contexel
import Stemmer

from benchmarks.timing import header, row
from sieveline import rescore

DEPTH = 10
BASELINE = "bm25s, stems and stop words"


def read_lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines() if line]


def load(folder):
    """The documents' texts, and each judged query with its gains by document index."""
    documents = read_lines(folder / "docs.jsonl")
    indexes = {str(document["id"]): index for index, document in enumerate(documents)}
    gains = {}
    for line in (folder / "qrels.tsv").read_text(encoding="utf-8").splitlines():
        query, document, grade = line.split()
        if int(grade) > 0 and document in indexes:
            gains.setdefault(query, {})[indexes[document]] = int(grade)
    queries = [q for q in read_lines(folder / "queries.jsonl") if str(q["id"]) in gains]
    texts = [f"{document['title']} {document['text']}" for document in documents]
    return texts, [(query["text"], gains[str(query["id"])]) for query in queries]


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
    BASELINE: with_bm25s,
    "contexel `rescore`": with_stage(contexel.rescore),
    "`rescore`": with_stage(rescore),
    '`match="stem"`': with_stage(rescore, match="stem"),
    '`match="stem", length_norm=0.75`': with_stage(rescore, match="stem", length_norm=0.75),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    found = sorted(data.glob("relevance/*/qrels.tsv"))
    if not found:
        parser.error(f"no relevance/NAME/qrels.tsv under {data}")
    collections = {path.parent.name: load(path.parent) for path in found}
    header(f"nDCG@{DEPTH}, and the change from bm25s", "", *collections)
    baseline = {}
    for name, prepare in CONTENDERS.items():
        cells = []
        for collection, (texts, queries) in collections.items():
            score = prepare(texts)
            mean = fmean(ndcg(score(query), gains) for query, gains in queries)
            change = mean / baseline.setdefault(collection, mean) - 1
            cells.append(f"{mean:.3f}" if name == BASELINE else f"{mean:.3f} ({change:+.1%})")
        row(name, *cells)


if __name__ == "__main__":
    main()
