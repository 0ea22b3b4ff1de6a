"""Beyond the paper: gain against ranker calls, and globe_plus without each idea."""

from dataclasses import replace

import pandas as pd
from tqdm.auto import tqdm

from shelflab.globe import Handbook
from shelflab.globe.metrics import frame
from shelflab.profiles import Settings
from shelflab.study.globe.runs import BUDGETS, PLUS_IDEAS, Bench
from shelflab.study.records import Records

MOST_LEFT_OUT = 8


def efficiency(settings: Settings) -> Records:
    """Both methods on a quarter, half and all of the ranker calls that GLOBE makes with the same seed."""
    bench, frames, runs = Bench.of(settings), [], []
    for seed in tqdm(bench.seeds, "Budgets", leave=False):
        full = bench.globe(seed)
        for budget in BUDGETS:
            calls = budget * full.calls
            trained = {
                "globe": full if budget == 1 else bench.globe(seed, calls),
                "globe_plus": bench.globe_plus(seed, calls),
            }
            for method, run in trained.items():
                frames.append(bench.test(run.handbook, method=method, budget=budget, seed=seed))
                runs.append(run.summary(method=method, budget=budget, seed=seed))
    return {"episodes": pd.concat(frames), "runs": pd.DataFrame(runs)}


def ideas(settings: Settings) -> Records:
    """globe_plus on half of GLOBE's calls, whole and without each of its ideas."""
    bench, frames = Bench.of(settings), []
    for seed in tqdm(bench.seeds, "Ideas", leave=False):
        calls = bench.globe(seed).calls / 2
        for idea in ("", *PLUS_IDEAS):
            frames.append(bench.test(bench.globe_plus(seed, calls, without=idea).handbook, without=idea, seed=seed))
    return {"episodes": pd.concat(frames)}


def leave_one_out(settings: Settings) -> Records:
    """What each behavior of globe_plus is credited with, and what removing it really costs on development data."""
    bench, rows = Bench.of(settings), []
    for seed in tqdm(bench.seeds, "Leaving out", leave=False):
        handbook = bench.globe_plus(seed, bench.globe(seed).calls).handbook
        tried = sorted(handbook.behaviors, key=lambda behavior: -behavior.uses)[:MOST_LEFT_OUT]
        tried = [replace(behavior, active=True) for behavior in tried if behavior.uses]
        whole = frame(bench.play(Handbook(tuple(tried)), bench.splits.dev))
        for behavior in tried:
            rest = frame(bench.play(Handbook(tuple(b for b in tried if b != behavior)), bench.splits.dev))
            lost = (whole.gain - rest.gain)[whole.behaviors.str.contains(behavior.id)]
            row = {"seed": seed, "behavior": behavior.id, "name": behavior.name, "regression": behavior.effect}
            rows.append(
                row | {"shared_credit": behavior.score / behavior.uses, "left_out": lost.mean(), "n": len(lost)}
            )
    columns = ["seed", "behavior", "name", "regression", "shared_credit", "left_out", "n"]
    return {"behaviors": pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(columns[3:], float))}
