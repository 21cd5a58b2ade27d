"""The failed builds of LogChunks, split by project, and the measure taken on them."""

import hashlib
import json
import lzma
import re
from pathlib import Path

from sieveline.stages.lines.terminal import as_displayed

COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
CI_LINE = re.compile(r"\$ |The command |Done\. ")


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


def without_ci(text):
    """As the tools alone would print it into a pipe."""
    return "\n".join(line for line in as_displayed(text).split("\n") if not CI_LINE.match(line))


def with_timestamps(text):
    """As GitHub Actions would store the tools' output."""
    lines = enumerate(without_ci(text).split("\n"))
    return "\n".join(
        f"2025-03-04T10:{n // 600 % 60:02}:{n // 10 % 60:02}.{n * 7919 % 10**7:07}Z {line}"
        for n, line in lines
    )


def forms(log):
    """The log in each form. Labels that are among Travis's own lines go with those lines."""
    yield "As it ran", log
    plain = without_ci(log["text"])
    left = collapsed(plain)
    wanted = [line for line in log["failure_lines"] if line in left]
    if wanted:
        yield "No colour or Travis lines", {**log, "text": plain, "failure_lines": wanted}
        stamped = with_timestamps(log["text"])
        yield "The same, with timestamps", {**log, "text": stamped, "failure_lines": wanted}
