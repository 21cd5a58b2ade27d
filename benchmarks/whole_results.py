"""Times a policy on real API responses, from JSON text to the model's text, beside two peers."""

import json
import os
import statistics
from pathlib import Path

import sieveline
from benchmarks.timing import duration, header, paired, row

BUDGET = 2000
OFFLINE = {
    "HEADROOM_OFFLINE": "1",
    "HEADROOM_BEACON": "off",
    "HEADROOM_TELEMETRY": "off",
    "HEADROOM_UPDATE_CHECK": "off",
}
QUERY = "error in the new version"


def policy_for(response):
    """It screens and scores all of the result, as the peers read all of it."""
    id_field, texts = response["id_field"], response["text_fields"]
    stages = [
        {"use": "quarantine"},
        {"use": "dedupe", "key": id_field},
        {"use": "rescore", "query": {"arg": "q"}, "fields": "*"},
        {"use": "rank", "by": "score"},
        {"use": "select", "fields": [id_field, *texts]},
        {"use": "truncate_field", "field": texts, "max_tokens": 200},
        {"use": "trim_to_budget", "max_tokens": BUDGET},
    ]
    path = {"records": response["records"]} if response["records"] else {}
    return sieveline.Policy.from_dict({"tools": [{"id_field": id_field, "stages": stages, **path}]})


def peers():
    os.environ.update(OFFLINE)
    from headroom import SmartCrusher
    from headroom.config import CCRConfig
    from tooltrim import ToolCompressor

    # Neither keeps a copy of the original, which would only slow it down.
    trimmer = ToolCompressor(BUDGET, store=None, add_footer=False)
    crusher = SmartCrusher(ccr_config=CCRConfig(enabled=False))
    return {
        "tooltrim": lambda text: trimmer.compress(text, query=QUERY),
        "headroom-ai": lambda text: crusher.crush(text, query=QUERY),
    }


def table(data):
    folder, others = Path(data, "tool_outputs"), peers()
    header("Whole results", "Response", "kB", "sieveline", *others)
    ratios = {name: [] for name in others}
    for response in json.loads((folder / "manifest.json").read_text()):
        text, policy = (folder / response["file"]).read_text(), policy_for(response)

        def ours(text, policy=policy):
            return policy.shape(json.loads(text), "search", {"q": QUERY}).blocks

        quoted = json.dumps(text)
        (own, *times), _ = paired([ours, *others.values()], lambda _, quoted=quoted: quoted, 0.3, 5)
        for name, seconds in zip(others, times, strict=True):
            ratios[name].append(seconds / own)
        cells = (f"{duration(seconds)} ({seconds / own:.1f}×)" for seconds in times)
        row(Path(response["file"]).stem, len(text.encode()) // 1000, duration(own), *cells)
    row("Median", "", "", *(f"{statistics.median(found):.1f}×" for found in ratios.values()))
