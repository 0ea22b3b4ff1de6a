"""Time and peak memory of `optimize` and `rewrite` on ESCI's listings, with the rule-based editor and rewriter.

    python benchmarks/scale.py [--listings 1000] [--catalogue 100000] [--queries 10]

Each run is a new process with an empty call cache, so its time includes imports and loading the models.
Let any command download the models first. Needs Linux or macOS.
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from shelflab.data import public
from shelflab.text import counted

COMMAND = [sys.executable, "-m", "shelflab"]
QUICK = ["--out", "out.csv", "--profile", "quick"]
OPTIONS = "out='out.csv', settings=shelflab.load_settings('quick')"
WAYS = {
    ("optimize", "command"): [*COMMAND, "optimize", "shop.csv", "--queries", "asked.csv", *QUICK],
    ("rewrite", "command"): [*COMMAND, "rewrite", "asked.csv", "--catalogue", "shop.csv", *QUICK],
    ("optimize", "function"): f"shelflab.optimize('shop.csv', 'asked.csv', {OPTIONS})",
    ("rewrite", "function"): f"shelflab.rewrite('asked.csv', 'shop.csv', {OPTIONS})",
}


@dataclass(frozen=True)
class Run:
    seconds: float
    ready: float  # when the bar for the rows appeared, after imports, reading and indexing
    gigabytes: float


def run(job: str, way: str, shop: pd.DataFrame, asked: pd.DataFrame) -> Run:
    call = WAYS[job, way]
    words = [sys.executable, "-c", f"import shelflab; {call}"] if isinstance(call, str) else call
    bar = f"\r{counted(len(asked), 'listing' if job == 'optimize' else 'query')}:".encode()
    with tempfile.TemporaryDirectory() as folder:
        shop.to_csv(Path(folder, "shop.csv"), index=False)
        asked.to_csv(Path(folder, "asked.csv"), index=False)
        variables = os.environ | {"SHELFLAB_CACHE": folder}
        started, ready, said = time.monotonic(), float("nan"), b""
        child = subprocess.Popen(words, cwd=folder, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        while chunk := child.stdout.read1():
            if bar not in said and bar in said + chunk:
                ready = time.monotonic() - started
            said += chunk
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.monotonic() - started
        if status or len(pd.read_csv(Path(folder, "out.csv"))) != len(asked):
            sys.exit(f"{job} failed:\n{said.decode()[-2000:]}")
    return Run(seconds, ready, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024))


def show(measure: str, value: float, most: float) -> None:
    print(f"| {measure} | {value:.2f} | {most:g} | {'met' if value <= most else 'missed'} |", flush=True)


def time_help() -> None:
    def once() -> float:
        started = time.monotonic()
        subprocess.run([*COMMAND, "--help"], check=True, capture_output=True)
        return time.monotonic() - started

    show("`shelflab --help`, median seconds", statistics.median(once() for _ in range(5)), 0.5)


def time_optimize(products: pd.DataFrame, labels: dict, size: int) -> None:
    """Real listings, each with a query for which people labelled it an exact match."""
    exact = {id: query for query, gains in labels.items() for id, gain in gains.items() if gain == 1}
    shop = products[products.asin.isin(exact)].sample(size, random_state=0)
    asked = pd.DataFrame({"query": shop.asin.map(exact), "listing_id": shop.asin})
    tenth = run("optimize", "command", shop[: size // 10], asked[: size // 10])
    whole = {way: run("optimize", way, shop, asked) for way in ("command", "function")}
    for way, result in whole.items():
        show(f"`optimize` {way}, {size:,} listings, seconds", result.seconds, 120)
        show(f"`optimize` {way}, peak GB", result.gigabytes, 4)
    show("`optimize`, time for ten times the listings", whole["command"].seconds / tenth.seconds, 12)


def recombined(products: pd.DataFrame, size: int) -> pd.DataFrame:
    """Real listings, each with its own model number and another's description, so no two are alike."""
    shop = products.sample(size, replace=True, random_state=0).reset_index(drop=True)
    other = products.description.sample(size, replace=True, random_state=1).to_numpy()
    numbers = shop.index.astype(str)
    return shop.assign(asin=numbers, title="M" + numbers + " " + shop.title, description=other)


def time_rewrite(products: pd.DataFrame, labels: dict, size: int, count: int) -> None:
    shop = recombined(products, size)
    asked = pd.DataFrame({"query": random.Random(0).sample(sorted(labels), count)})
    tenth = run("rewrite", "command", shop[: size // 10], asked[: max(1, count // 10)])
    counts = {"command": count, "function": max(1, count // 2)}
    whole = {way: run("rewrite", way, shop, asked[:n]) for way, n in counts.items()}
    for way, result in whole.items():
        each = (result.seconds - result.ready) / counts[way]
        show(f"`rewrite` {way}, seconds to read and index {size:,} listings", result.ready, 60)
        show(f"`rewrite` {way}, seconds a query, over {counts[way]}, with loading the models", each, 10)
        show(f"`rewrite` {way}, peak GB", result.gigabytes, 4)
    show("`rewrite`, time to index ten times the listings", whole["command"].ready / tenth.ready, 12)
    show("`rewrite`, time for ten times the listings and queries", whole["command"].seconds / tenth.seconds, 12)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--listings", type=int, default=1000, help="for optimize; 0 skips it")
    parser.add_argument("--catalogue", type=int, default=100_000, help="for rewrite; 0 skips it")
    parser.add_argument("--queries", type=int, default=10, help="for rewrite")
    sizes = parser.parse_args()
    products = pd.read_json(public.files("esci")[0], lines=True, dtype=False).drop(columns="_id")
    labels = dict(public.esci().labels)
    print("| Measure | Value | At most | Target |\n|---|---|---|---|")
    time_help()
    if sizes.listings:
        time_optimize(products, labels, sizes.listings)
    if sizes.catalogue:
        time_rewrite(products, labels, sizes.catalogue, sizes.queries)


if __name__ == "__main__":
    main()
