#!/usr/bin/env python3
"""Times the report, as a file and live, on homes of a million trials. See docs/benchmarks.md."""

import argparse
import http.client
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import Any
from urllib.parse import urlsplit

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests/pages"))

from browser import Browser  # noqa: E402

# Notes the time, from the start of navigation, of the end of the first frame with the view in it.
WATCH_FOR_THE_VIEW = """
new MutationObserver((_, observer) => {
  if (document.querySelector('main')?.ariaBusy !== 'false') return;
  observer.disconnect();
  requestAnimationFrame(() => setTimeout(() => window.painted_ms = performance.now()));
}).observe(document, {subtree: true, attributes: true});"""


def time_ms(action: Callable[[], object], runs: int = 3) -> float:
    times_ms = []
    for _ in range(runs):
        start = time.perf_counter()
        action()
        times_ms.append((time.perf_counter() - start) * 1e3)
    return median(times_ms)


def paint_ms(browser: Any, url: str) -> float:
    times_ms: list[float] = []
    for _ in range(3):
        browser.open(url)
        times_ms.append(browser.until(lambda: browser.run("return window.painted_ms")))
    if complaints := browser.complaints():
        raise RuntimeError(complaints)
    return median(times_ms)


def scan(database: Path) -> None:
    """The yardstick: SQLite alone, looking at the last byte of every fact."""
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("SELECT max(substr(body, -1)) FROM facts").fetchall()


def measure_live(program: Path, env: dict[str, str]) -> tuple[dict[str, float], str]:
    """Also gives the latest problem's key."""
    command = [str(program), "serve", "--http", "0", "--misses", "off"]
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as daemon:
        try:
            url = next(line for line in daemon.stderr or () if "the page is on" in line).split()[-1]

            def get(name: str) -> bytes:
                with closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:
                    connection.request("GET", f"/data/{name}")
                    response = connection.getresponse()
                    if response.status != 200:
                        raise RuntimeError(response.read())
                    return response.read()

            figures = {"live list, first (ms)": time_ms(lambda: get("problems"), runs=1)}
            key = json.loads(get("problems"))["rows"][0]["key"]
            figures["live list, again (ms)"] = time_ms(lambda: get("problems"))
            figures["live problem (ms)"] = time_ms(lambda: get(f"problem/{key}"))
            figures["live status (ms)"] = time_ms(lambda: get("status"))
            return figures, key
        finally:
            daemon.terminate()


def measure(browser: Any, programs: Path, folder: Path, layout: str) -> dict[str, float]:
    env = os.environ | {"WARPTUNE_HOME": str(folder)}
    if not folder.exists():
        subprocess.run([programs / "bench_report_home", *layout.split("x")], env=env, check=True)
    page = folder / "report.html"
    report = [str(programs / "warptune"), "report", "-o", str(page), "--ceilings", "stored"]
    figures = {
        "SQLite's scan (ms)": time_ms(lambda: scan(folder / "warptune.db")),
        "write the file (ms)": time_ms(lambda: subprocess.check_output(report, env=env)),
        "its size (kB)": page.stat().st_size / 1e3,
    }
    live, key = measure_live(programs / "warptune", env)
    figures["paint the overview (ms)"] = paint_ms(browser, page.as_uri())
    figures["paint a problem (ms)"] = paint_ms(browser, f"{page.as_uri()}#problem={key}")
    return figures | live


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="with the benchmarks")
    parser.add_argument("--homes", type=Path, help="a folder to keep the homes in, between runs")
    usual = ["100000x10", "10000x100", "10x100000"]
    parser.add_argument("layouts", nargs="*", default=usual, metavar="PROBLEMSxTRIALS")
    arguments = parser.parse_args()

    columns = {}
    with Browser() as browser:
        script = {"source": WATCH_FOR_THE_VIEW}
        browser.driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", script)
        for layout in arguments.layouts:
            with tempfile.TemporaryDirectory() as folder:
                home = (arguments.homes or Path(folder)) / layout
                columns[layout] = measure(browser, arguments.build / "bin", home, layout)
    print(f"{'problems x trials':24}", *(f"{layout:>11}" for layout in columns))
    for name in columns[arguments.layouts[0]]:
        print(f"{name:24}", *(f"{column[name]:11.0f}" for column in columns.values()))


if __name__ == "__main__":
    main()
