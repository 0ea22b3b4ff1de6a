"""A failure-to-fix case. It always uses the bundled sample and the local cast, since its records hold text."""

import json
from dataclasses import asdict

import pandas as pd

from shelflab.globe import SEED_HANDBOOK
from shelflab.profiles import Settings
from shelflab.study.globe.runs import Bench
from shelflab.study.records import Records


def case_study(settings: Settings) -> Records:
    """Of the episodes that fall under the seed handbook, the one that rises most under the trained one.

    The guard is off, as in the paper.
    """
    bench = Bench.of(Settings(batches=4, batch_size=100, dev_episodes=24, test_episodes=72, guard=False))
    run = bench.globe(settings.seed)
    fell = [episode for episode in bench.play(SEED_HANDBOOK, bench.splits.train) if episode.gain < 0]
    pairs = zip(fell, bench.play(run.handbook, [episode.slate for episode in fell]), strict=True)
    fixed = [pair for pair in pairs if pair[1].gain > 0]
    rows = [
        {"query": e.slate.query, "before": e.before, "after": e.after, "behaviors": " ".join(e.revision.behaviors)}
        | {"original": json.dumps(asdict(e.slate.target)), "rewrite": json.dumps(asdict(e.revision.listing))}
        for e in max(fixed, key=lambda pair: pair[1].gain, default=())
    ]
    return {"case": pd.DataFrame(rows), "runs": pd.DataFrame([run.summary(fell=len(fell), fixed=len(fixed))])}
