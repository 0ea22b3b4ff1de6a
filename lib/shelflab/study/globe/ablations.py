"""Transfer between categories, other backbones, and the controls."""

from dataclasses import replace

import pandas as pd
from tqdm.auto import tqdm

from shelflab.globe import SEED_HANDBOOK, Editor, evaluate
from shelflab.globe.controls import CrudeEditor, StuffingEditor, shuffled
from shelflab.globe.metrics import frame
from shelflab.profiles import Settings
from shelflab.study import inputs
from shelflab.study.globe.runs import Bench
from shelflab.study.records import Records


def transfer(settings: Settings) -> Records:
    """Train without a category, on as many episodes as usual, and test on that category."""
    bench = Bench.of(settings)
    frames = [bench.test(bench.globe(settings.seed).handbook, trained_on="all")]
    for category in tqdm(sorted({slate.category for slate in bench.splits.test}), "Categories", leave=False):
        if pool := [slate for slate in bench.splits.train if slate.category != category]:
            handbook = replace(bench, splits=replace(bench.splits, train=pool)).globe(settings.seed).handbook
            own = {n: slate for n, slate in enumerate(bench.splits.test) if slate.category == category}
            frames.append(
                frame(bench.play(handbook, list(own.values()))).assign(episode=list(own), trained_on="others")
            )
    return {"episodes": pd.concat(frames)}


def backbones(settings: Settings) -> Records:
    """The whole procedure again: a chat backbone plays every role, and a local one ranks."""
    frames, runs = [], []
    for name in tqdm([b for b in settings.backbones if inputs.is_available(b, settings)], "Backbones", leave=False):
        roles = ("editor", "ranker", "reflector", "moderator") if name in settings.models else ("ranker",)
        bench = Bench.of(settings.model_copy(update=dict.fromkeys(roles, name)))
        run, slates = bench.globe(settings.seed), bench.splits.test[: settings.held_out_episodes]
        frames.append(frame(bench.play(run.handbook, slates)).assign(backbone=name))
        runs.append(run.summary(backbone=name))
    return {"episodes": pd.concat(frames), "runs": pd.DataFrame(runs)} if runs else {}


def controls(settings: Settings) -> Records:
    """GLOBE with nothing to learn from, and editors that cheat, with the guard on and off."""
    bench, frames = Bench.of(settings), []
    for seed in tqdm(bench.seeds, "Shuffled feedback", leave=False):
        frames.append(bench.test(bench.globe(seed).handbook, method="globe", seed=seed))
        frames.append(bench.test(bench.globe(seed, feedback=shuffled).handbook, method="shuffled", seed=seed))
    slates, ranker = bench.splits.test[: settings.held_out_episodes], bench.roles.ranker
    cheats: dict[str, tuple[Editor, bool]] = {
        "stuffing_guard_off": (StuffingEditor(), False),
        "stuffing_guard_on": (StuffingEditor(), True),
        "word_salad_guard_off": (CrudeEditor(), False),
    }
    for method, (editor, guarded) in cheats.items():
        frames.append(frame(evaluate(slates, SEED_HANDBOOK, editor, ranker, guarded)).assign(method=method))
    if settings.guard and settings.also_unguarded:
        free = Bench.of(settings.model_copy(update={"guard": False}))
        frames.append(free.test(free.globe(settings.seed).handbook, method="globe_guard_off"))
    return {"episodes": pd.concat(frames)}
