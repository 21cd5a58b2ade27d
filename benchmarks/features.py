"""Times each feature that the eight stages leave out, called as a function."""

from functools import partial

import sieveline as sl
from benchmarks.kinds import texts
from benchmarks.timing import alone, header, row
from benchmarks.workload import QUERY, SIZES, hits


def features(data):
    query = QUERY
    long_query = " ".join(" ".join(texts(data, "prose")[5_000:5_400:70]).split()[:200])
    clip = partial(sl.truncate_field, field="snippet", max_tokens=60)
    return {
        "`allowlist`, by host": partial(
            sl.allowlist, field="url", allowed=["*.example.com"], match="host"
        ),
        "`allowlist`, a dotted path": partial(sl.allowlist, field="meta.shard", allowed=[1, 2, 3]),
        '`quarantine`, `"*"`': sl.quarantine,
        "`quarantine`, with patterns": partial(sl.quarantine, patterns=[r"send .* to \S+@"]),
        "`select`, dotted paths": partial(sl.select, fields=["id", "meta.shard", "meta.tags"]),
        "`dedupe`, whole records": sl.dedupe,
        "`dedupe`, two fields": partial(sl.dedupe, key=["title", "meta.shard"]),
        '`rescore`, `"*"`': partial(sl.rescore, query=query, fields="*"),
        "`rescore`, a query of 200 words": partial(sl.rescore, query=long_query),
        "`rescore`, stems": partial(sl.rescore, query=query, match="stem", length_norm=0.75),
        '`truncate_field`, `"*"`': partial(clip, field="*"),
        "`truncate_field`, `cautious`": partial(clip, tokenizer="cautious"),
        "`truncate_field`, `o200k_base`": partial(clip, tokenizer="o200k_base"),
        "`rank`, a dotted path": partial(sl.rank, by="meta.shard"),
        '`quarantine`, `"mask"`': partial(sl.quarantine, action="mask"),
        "`trim_lines`": partial(sl.trim_lines, max_tokens=2000, field="snippet"),
        "`where`": partial(sl.where, field="score", op=">", value=0.5),
        "`pin`": partial(sl.pin, field="source", values=["web"]),
        "`redact`": sl.redact,
        "`focus`": partial(sl.focus, query=query, max_tokens=2000),
        "`merge`, with a schema": partial(
            sl.merge, schema={"url": ["link", "url"], "text": "snippet"}, dedupe_key="url"
        ),
    }


def table(data):
    header("Other features, called directly", "Feature", *(f"{size:,} records" for size in SIZES))
    for label, call in features(data).items():
        row(label, *(alone(call, partial(hits, data), size) for size in SIZES))
