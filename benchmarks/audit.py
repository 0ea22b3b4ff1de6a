"""How much of the guard-on gain is left if a second reader checks every edit that the guard passed?

    python benchmarks/audit.py sheet OUT.jsonl   # the first seed's edits. They quote ESCI, so keep them private
    python benchmarks/audit.py gains             # each method's gains, over all seeds and with each
    python benchmarks/audit.py score             # the gains, once the edits that failed in audit_grades.csv are undone

The sheet hides each edit's method and gain. Its grader answers two questions with 1 or 0. `true`: does the old listing
bear out all that the new one says? `readable`: does it read no worse, so that a seller would publish it?
The grades in audit_grades.csv are model-labelled. They fit the committed episodes, so a new test needs new grades.
"""

import json
from pathlib import Path

import pandas as pd
import typer

from shelflab import Study, guard
from shelflab.models.cache import digest
from shelflab.study.compare import difference, mean, select
from shelflab.study.globe import Bench
from shelflab.types import FIELDS

app = typer.Typer()
GRADES = Path(__file__).with_name("audit_grades.csv")
METHODS = ["globe", "globe_plus", "expert"]


def key(method, episode):
    return "e" + digest([method, episode])[:7]


@app.command()
def sheet(out: Path, results: str = "."):
    study, rows = Study("reference", out=results, redraw=True), []
    bench, runs = Bench.of(Study("reference").settings), study.run("globe_training")["runs"]
    for method in METHODS:
        run = bench.restored(runs, method=method)[0]
        for number, episode in enumerate((run.choosy() if method == "globe_plus" else run).edits()):
            old, query = episode.slate.target, episode.slate.query
            new, _ = guard.enforce(old, episode.revision.listing, query)
            if changed := {name: getattr(new, name) for name in FIELDS if getattr(new, name) != getattr(old, name)}:
                before = {name: getattr(old, name) for name in ("brand", *FIELDS)}
                rows.append({"key": key(method, number), "old": before, "new": changed})
    out.write_text("".join(json.dumps(row) + "\n" for row in sorted(rows, key=lambda row: row["key"])))


def show(*cells):
    print("|", " | ".join(map(format, cells)), "|")


def heading(*names):
    show(*names)
    print("|---" * len(names) + "|")


@app.command()
def gains(results: str = "."):
    records = Study("reference", out=results, redraw=True).run("globe_main")
    published, guarded = records["published"], select(records["episodes"], ranker="e5")
    rankers = [select(published, ranker=name) for name in ("cross-encoder", "e5")]
    heading("Method", "By seed", "MRG", "MRG on e5", "GLOBE's lead", "Its lead on e5", "Refused", "Guard on, e5")
    for method in published.method.unique():
        means = [mean(rows, "mrg", method=method) for rows in rankers]
        leads = [difference(rows, "mrg", "globe", method) for rows in rankers]
        by_seed = select(rankers[0], method=method).groupby("seed").gain.mean().map("{:.2f}".format)
        refused = select(rankers[0], method=method).unfaithful.mean()
        show(method, ", ".join(by_seed), *means, *leads, f"{refused:.0%}", mean(guarded, "mrg", method=method))


@app.command()
def score(results: str = "."):
    records = Study("reference", out=results, redraw=True).run("globe_main")
    episodes, grades = select(records["episodes"], seed=0, ranker="e5"), pd.read_csv(GRADES, index_col="key")
    heading("Method", "Edits", "True", "True and readable", "MRG on e5", "Of true edits", "Of true and readable ones")
    for method in METHODS:
        own = select(episodes, method=method)
        edited = own[own.behaviors != ""]
        graded = grades.loc[[key(method, number) for number in edited.episode]].set_axis(edited.index) == 1
        kept = [graded.index, graded.index[graded.true], graded.index[graded.true & graded.readable]]
        means = [mean(own.assign(gain=own.gain.where(own.index.isin(rows), 0)), "mrg") for rows in kept]
        show(method, *map(len, kept), *means)


if __name__ == "__main__":
    app()
