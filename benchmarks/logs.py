"""What survives of failed builds, and how fast: `python -m benchmarks.logs DATA [--held-out]`."""

import argparse
import os
import statistics
import time
from collections import defaultdict

import sieveline
from benchmarks.log_data import builds, forms, surviving_share
from benchmarks.timing import duration, header, peak_bytes, row
from benchmarks.whole_results import OFFLINE
from sieveline import tokens
from sieveline.stages.lines.trimming import trim_text

BUDGET = 2000
MEGABYTE = 1_000_000


def baselines():
    import tiktoken

    encoding = tiktoken.get_encoding("o200k_base")

    def head(text, budget):
        return encoding.decode(encoding.encode_ordinary(text[: 50 * budget])[:budget])

    def tail(text, budget):
        return encoding.decode(encoding.encode_ordinary(text[-50 * budget :])[-budget:])

    return {
        "The tail": lambda text: tail(text, BUDGET),
        "Head and tail": lambda text: head(text, BUDGET // 2) + tail(text, BUDGET // 2),
    }


def peers():
    os.environ.update(OFFLINE)
    from headroom.transforms import LogCompressor, LogCompressorConfig
    from tooltrim import ToolCompressor

    # Neither keeps a copy of the original. headroom's log compressor takes no token budget.
    trimmer = ToolCompressor(BUDGET, store=None, add_footer=False)
    compressor = LogCompressor(LogCompressorConfig(enable_ccr=False))
    return {
        "tooltrim": lambda text: trimmer.compress(text).text,
        "headroom": lambda text: compressor.compress(text).compressed,
    }


def ours():
    policy = sieveline.Policy.default(max_tokens=BUDGET)
    return {
        "The default policy": lambda text: "\n".join(policy.shape(text, "build").blocks),
        "Trimming alone": lambda text: trim_text(text, BUDGET, tokens.cautious).text,
    }


def survival(logs):
    """Contenders take turns on each log, and are timed by the processor's clock."""
    untimed = baselines()
    contenders = ours() | untimed | peers()
    count = tokens.tiktoken_tokenizer()
    shares, sizes, seconds = defaultdict(list), defaultdict(list), defaultdict(list)
    for shrink in contenders.values():
        shrink(logs[0]["text"])  # imports, and patterns compiled on first use
    for log in logs:
        for name, shrink in contenders.items():
            start = time.process_time()
            sent = shrink(log["text"])
            seconds[name].append(time.process_time() - start)
            shares[name].append(surviving_share(log, sent))
            sizes[name].append(count(sent))
    title = f"{len(logs)} logs of {len({log['project'] for log in logs})} projects"
    header(title, "", "Failure lines kept", "Mean tokens", "Over budget", "Mean time")
    for name in contenders:
        over = sum(size > BUDGET for size in sizes[name])
        taken = "" if name in untimed else duration(statistics.mean(seconds[name]))
        kept = f"{statistics.mean(shares[name]):.1%}"
        row(name, kept, round(statistics.mean(sizes[name])), over, taken)


def in_other_forms(logs):
    shrink = ours()["The default policy"]
    shares = defaultdict(lambda: defaultdict(list))
    for original in logs:
        for form, log in forms(original):
            shares[form][log["project"]].append(surviving_share(log, shrink(log["text"])))
    header("The default policy", "", "Logs", "Failure lines kept", "In the worst project")
    for form, by_project in shares.items():
        every = [share for project in by_project.values() for share in project]
        worst = min(map(statistics.mean, by_project.values()))
        row(form, len(every), f"{statistics.mean(every):.1%}", f"{worst:.0%}")


def scale(logs):
    together = "".join(log["text"] for log in logs).encode("ascii", "replace").decode()
    header("One long log", "", "MB", "Time", "Peak extra memory, MB")
    for name, shrink in ours().items():
        for megabytes in 10, 100:
            length = megabytes * MEGABYTE
            text = (together * (length // len(together) + 1))[:length]
            start = time.process_time()
            shrink(text)
            taken = time.process_time() - start
            peak = peak_bytes(shrink, text)
            row(name, megabytes, duration(taken), round(peak / MEGABYTE))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder that holds logs/build_logs.jsonl.xz")
    parser.add_argument("--held-out", action="store_true", help="the projects kept from fitting")
    parser.add_argument("--scale", action="store_true", help="time logs of 10 and 100 MB instead")
    options = parser.parse_args()
    logs = builds(options.data, options.held_out)
    if options.scale:
        scale(logs)
    else:
        survival(logs)
        in_other_forms(logs)


if __name__ == "__main__":
    main()
