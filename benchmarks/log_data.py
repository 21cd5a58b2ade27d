"""The failed builds of LogChunks, split by project, and the measure taken on them."""

import hashlib
import json
import lzma
import re
from pathlib import Path

COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def builds(data, held_out):
    """Every third project, in the order of their names' hashes, is held out of all fitting."""
    with lzma.open(Path(data, "logs", "build_logs.jsonl.xz")) as lines:
        logs = [json.loads(line) for line in lines]
    projects = {log["project"] for log in logs}
    aside = sorted(projects, key=lambda name: hashlib.sha256(name.encode()).hexdigest())[::3]
    return [log for log in logs if (log["project"] in aside) == held_out]


def collapsed(text):
    return " ".join(COLOUR.sub("", text).split())


def surviving_share(log, sent):
    """Some labels are parts of lines, so a label survives if it is anywhere in what was sent."""
    plain = collapsed(sent)
    return sum(line in plain for line in log["failure_lines"]) / len(log["failure_lines"])
