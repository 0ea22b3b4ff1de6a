"""Two checks on the Modify sign test: how it judges Modifies that we force, and a direct replay."""

import random
from dataclasses import replace

import pandas as pd
from tqdm.auto import tqdm

from shelflab.globe import SEED_HANDBOOK, Handbook, NoModerator
from shelflab.globe.controls import ForcedReflector
from shelflab.globe.local.reflector import narrowed
from shelflab.globe.metrics import frame
from shelflab.globe.sign_test import comparisons, usage
from shelflab.profiles import Settings
from shelflab.study.globe.runs import Bench
from shelflab.study.records import Records

LOCAL = {"editor": "local", "ranker": "cross-encoder", "reflector": "local", "moderator": "local"}
NULL_BATCHES = 4
MOST_REPLAYS = 12
ARMS = {
    "placebo": ForcedReflector(),
    "below average": ForcedReflector(narrowed),
    "above average": ForcedReflector(narrowed, best=True),
}


def null(settings: Settings) -> Records:
    """The real loop, many times, with Modifies that change nothing; and on the same batches, with ones that do.

    Each run starts from the learned behaviors that were never modified, and its last handbook plays the
    development episodes. This tests the test, so its cast is local.
    """
    bench, size = Bench.of(settings.model_copy(update=LOCAL)), settings.batch_size
    learned, pool = bench.globe(settings.seed).handbook, bench.training(settings.seed)
    start = Handbook(tuple(replace(b, helpful=0, harmful=0, neutral=0) for b in learned.active if b.version == 1))
    found, played = [], []
    for run in tqdm(range(settings.null_runs), "Forced Modifies", leave=False):
        slates = random.Random(run).choices(pool, k=size * NULL_BATCHES)
        for arm, reflector in ARMS.items():
            steps = bench.recast(reflector=reflector, moderator=NoModerator()).train(slates, start=start).steps
            found.append(comparisons(usage(start, steps)).assign(run=run, arm=arm))
            played.append(frame(bench.play(steps[-1].handbook, bench.splits.dev)).assign(run=run, arm=arm))
    rows = pd.concat(found)
    placebo = rows.arm == "placebo"
    return {"comparisons": rows[placebo], "narrowed": rows[~placebo], "episodes": pd.concat(played)}


def replay(settings: Settings) -> Records:
    """Each modified behavior alone, before and after its first Modify, on the same development episodes."""
    bench, frames = Bench.of(settings), []
    for seed in bench.seeds:
        handbooks = [SEED_HANDBOOK, *(step.handbook for step in bench.globe(seed).steps)]
        versions = {(b.id, b.version): b for handbook in handbooks for b in handbook.behaviors}
        modified = [name for name, version in versions if version == 2 and (name, 1) in versions]
        for name in tqdm(modified[:MOST_REPLAYS], "Replays", leave=False):
            for version in (1, 2):
                alone = Handbook((replace(versions[name, version], active=True),))
                frames.append(
                    frame(bench.play(alone, bench.splits.dev)).assign(seed=seed, behavior=name, version=version)
                )
    return {"episodes": pd.concat(frames)} if frames else {}
