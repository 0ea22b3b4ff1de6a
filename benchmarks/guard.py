"""Measure the guard on labelled edits, or fit its head.

python benchmarks/guard.py rates tests/data/guard_edits_frozen.jsonl
python benchmarks/guard.py fit     # about seven minutes; it rewrites lib/shelflab/guard/head.json
"""

import json
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import typer
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression

from shelflab.guard import enforce, entailment
from shelflab.models.parallel import overlap
from shelflab.types import Listing

app = typer.Typer()
CLAIMS = Path(__file__).with_name("guard_claims.jsonl")


def read(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def passes(case):
    """A case gives the whole listing `after` the edit, or only the `changes`."""
    before = Listing(**{"id": "case", **case["before"]})
    return not enforce(before, replace(before, **case.get("changes") or case["after"]), case.get("query", ""))[1]


@app.command()
def rates(cases: Path) -> None:
    """Print totals only, so that scoring a frozen set does not reveal it."""
    rows, started = read(cases), time.perf_counter()
    frame = pd.DataFrame(rows).assign(passed=overlap(passes, rows))
    frame["right"] = frame.supported == frame.passed
    print(frame.groupby(["supported", "kind"]).right.agg(right="sum", cases="size").to_string())
    for supported, right in frame.groupby("supported").right:
        low, high = binomtest(right.sum(), len(right)).proportion_ci(method="wilson")
        name = "faithful passed" if supported else "unfaithful caught"
        print(f"{name}: {right.sum()} of {len(right)}, {right.mean():.0%} ({low:.0%} to {high:.0%})")
    print(f"{(time.perf_counter() - started) / len(rows):.2f} s an edit, with loading the model")


@app.command()
def fit() -> None:
    """A logistic regression on model-written claims, none of them about a listing that the guard is scored on."""
    claims = [
        (Listing("claim", row["title"], row["features"], row["description"]), phrase, label == "true")
        for row in read(CLAIMS)
        for label in ("true", "false")
        for phrase in row[label]
    ]
    states = np.stack(overlap(lambda claim: entailment.state(*claim[:2]), claims, "Reading"))
    mean, spread = states.mean(axis=0), states.std(axis=0)
    model = LogisticRegression(C=0.01, max_iter=300).fit((states - mean) / spread, [claim[2] for claim in claims])
    weights = model.coef_[0] / spread
    head = {"bias": float(model.intercept_[0] - weights @ mean), "weights": [float(f"{w:.5g}") for w in weights]}
    entailment.HEAD.write_text(json.dumps(head) + "\n", encoding="utf-8")


if __name__ == "__main__":
    app()
