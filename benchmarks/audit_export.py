"""Time and peak memory of `audit export` and `audit report`, and how fast the report opens.

python -m benchmarks.audit_export [--runs 100000] [--picture docs/images/report.png]
"""

import argparse
import json
import os
import shlex
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.audit import AUDIT, measured
from benchmarks.timing import duration, header, row
from tests.support.browser import chromium
from tests.support.fortnight import totals_in_page, totals_of_listed, write_fortnight
from tests.support.servers import receiving

VIEWS = [
    "tool=fetch_pages",
    "tenant=south&outcome=hit",
    "since=2026-11-05T09:17&until=2026-11-10T13:41&tenant=west&tool=search_docs",
]


def measure(folder, runs):
    log = folder / f"{runs}.db"
    write_fortnight(log, runs)
    header(f"{runs:,} runs", "Command", "CPU time", "Peak memory", "Output")
    for command, name in [
        ("export", "runs.jsonl"),
        ("export", "runs.csv"),
        ("export", "spans.json"),
        ("report", "report.html"),
    ]:
        _, _, seconds, peak = measured(*AUDIT, command, "--audit", log, "-o", folder / name)
        size = f"{(folder / name).stat().st_size / 1e6:,.1f} MB"
        row(f"{command} -o {name}", duration(seconds), f"{peak:.0f} MB", size)
        if command == "export":
            os.remove(folder / name)
    with receiving(lambda *_: None) as url:
        _, _, seconds, peak = measured(*AUDIT, "export", "--audit", log, "--to", url)
    row("export --to URL", duration(seconds), f"{peak:.0f} MB", "spans and logs")
    use_report(folder / "report.html")


def use_report(path):
    """Times what a reader does, and checks each narrowed view against `audit list`."""
    print()
    with chromium() as browser:
        page = browser.new_page()
        start = time.perf_counter()
        page.goto(path.as_uri())
        page.wait_for_selector("#runs")
        print(f"Chromium opens the report in {duration(time.perf_counter() - start)}.")
        for view in VIEWS:
            start = time.perf_counter()
            page.goto(f"{path.as_uri()}#{view}")
            shown = totals_in_page(page)
            took = duration(time.perf_counter() - start)
            words = shlex.split(page.text_content("#same-runs .command"))[2:]
            listed = json.loads(subprocess.check_output([*AUDIT, *words]))
            assert shown == totals_of_listed(listed), view
            print(f"It narrows to {view} in {took}, with the command line's totals: {shown}")
        start = time.perf_counter()
        page.fill("#wanted", "kb-1")
        page.wait_for_selector(".sightings tr")
        print(f"It answers a search in {duration(time.perf_counter() - start)}.")


def take_picture(folder, path):
    write_fortnight(folder / "picture.db", 4800)
    measured(*AUDIT, "report", "--audit", folder / "picture.db", "-o", folder / "picture.html")
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1120, "height": 800})
        page.goto((folder / "picture.html").as_uri())
        changes = page.locator("#changes").bounding_box()
        clip = {"x": 0, "y": 0, "width": 1120, "height": changes["y"] + changes["height"] + 20}
        page.screenshot(path=path, full_page=True, clip=clip)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100_000)
    parser.add_argument("--picture", help="only take the picture of the report")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.picture:
            take_picture(Path(folder), options.picture)
            return
        for runs in options.runs // 10, options.runs:
            measure(Path(folder), runs)


if __name__ == "__main__":
    main()
