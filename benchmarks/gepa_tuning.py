"""Choose GEPA's settings on development episodes, with about half of the work that GLOBE's training takes.

    python benchmarks/gepa_tuning.py

Notebook 07's `GEPA` holds the best of them.
"""

from shelflab import load_settings
from shelflab.study import shelf
from shelflab.study.globe import Bench

WORK = 33_000
TRIED = [(True, 8, 16), (True, 16, 32), (False, 16, 32)]

if __name__ == "__main__":
    bench, gepa_runs = Bench.of(load_settings("development", batches=4)), shelf.function("gepa_runs")
    print("| One proposal alone | Minibatch | Validation | Work | MRG |\n|---|---|---|---|---|")
    for settings in TRIED:
        run = gepa_runs(bench, 0, WORK, *settings)[-1]
        print("| {} | {} | {} |".format(*settings), f"{run.cost['work']:,.0f} | {run.test().gain.mean():+.2f} |")
