"""Time and peak memory of `audit export` and `audit report`, and how fast the report opens.

python -m benchmarks.audit_export [--runs 100000] [--picture docs/images/report.png]
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

from benchmarks.audit import AUDIT, measured
from benchmarks.timing import duration, header, row
from tests.support.browser import chromium
from tests.support.fortnight import write_fortnight
from tests.support.servers import receiving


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
    with chromium() as browser:
        page = browser.new_page()
        start = time.perf_counter()
        page.goto((folder / "report.html").as_uri())
        page.wait_for_selector(".run")
        opened = time.perf_counter()
        page.fill("#wanted", "kb-1")
        page.wait_for_selector("#sightings tr")
        times = duration(opened - start), duration(time.perf_counter() - opened)
    print("\nChromium opens the report in {}, and searches it in {}.".format(*times))


def take_picture(folder, path):
    write_fortnight(folder / "picture.db", 4800)
    measured(*AUDIT, "report", "--audit", folder / "picture.db", "-o", folder / "picture.html")
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1120, "height": 800})
        page.goto((folder / "picture.html").as_uri())
        first = page.locator(".policy").first.bounding_box()
        clip = {"x": 0, "y": 0, "width": 1120, "height": first["y"] + first["height"] + 8}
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
