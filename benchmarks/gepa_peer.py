"""The real `gepa` package as a peer of GLOBE: the same editor, proposer, episodes and ranker budgets.

    python benchmarks/gepa_peer.py [PROFILE]

Run it after notebook 02. It stores records beside the profile's others, and notebook 07 adds them to
`globe_efficiency`.
"""

import sys
from dataclasses import dataclass, replace
from functools import partial

import gepa
import pandas as pd

from shelflab.globe import SEED_HANDBOOK, Handbook
from shelflab.globe.loop import credited, curate, retired
from shelflab.globe.rankers import Counted
from shelflab.study.globe import BUDGETS, Bench, Run
from shelflab.study.notebook import Study

# Minibatch and validation episodes. For each budget, the best pair on development data is used.
SIZES = [(25, 25), (25, 50), (50, 25), (50, 50), (100, 50)]


@dataclass
class Adapter:
    """A candidate is a handbook's JSON, and GLOBE's Reflector and Moderator propose the next one."""

    bench: Bench

    def evaluate(self, batch, candidate, capture_traces=False):
        episodes = self.bench.play(Handbook.from_json(candidate["handbook"]), batch)
        scores = [0.0 if episode.failed else float(episode.gain) for episode in episodes]
        return gepa.EvaluationBatch(episodes, scores, episodes if capture_traces else None)

    def make_reflective_dataset(self, candidate, eval_batch, components_to_update):
        return {"handbook": [{"episode": episode} for episode in eval_batch.trajectories if not episode.failed]}

    def propose_new_texts(self, candidate, reflective_dataset, components_to_update):
        episodes, roles = [row["episode"] for row in reflective_dataset["handbook"]], self.bench.roles
        handbook = credited(Handbook.from_json(candidate["handbook"]), episodes)
        proposals = roles.moderator.review(handbook, roles.reflector.propose(handbook, episodes), episodes)
        return {"handbook": retired(curate(handbook, proposals), handbook).to_json()}


class Silent:
    def log(self, message):
        pass


def optimise(bench, seed, budget, sizes):
    """GEPA stops after the iteration that reaches the budget, so it may spend a little more than the others."""
    ranker, slates, (minibatch, validation) = Counted(bench.roles.ranker), bench.training(seed), sizes
    validation = min(validation, len(slates) // 3)
    result = gepa.optimize(
        {"handbook": SEED_HANDBOOK.to_json()},
        trainset=slates[validation:],
        valset=slates[:validation],
        adapter=Adapter(replace(bench, roles=bench.roles._replace(ranker=ranker))),
        skip_perfect_score=False,
        reflection_minibatch_size=min(minibatch, len(slates) - validation),
        stop_callbacks=lambda state: len(ranker.slates) >= budget or state.i > 100,
        logger=Silent(),
        seed=seed,
    )
    return Run(bench, "gepa", seed, Handbook.from_json(result.best_candidate["handbook"]), calls=len(ranker.slates))


def globe_gepa_peer(settings):
    bench, frames, runs = Bench.of(settings), [], []
    calls = {seed: bench.train("globe", seed).calls for seed in bench.seeds}

    def on_development(budget, sizes):
        run = optimise(bench, settings.seed, budget * calls[settings.seed], sizes)
        return run.test(bench.splits.dev).gain.mean()

    for budget in BUDGETS:
        sizes = max(SIZES, key=partial(on_development, budget))
        for seed in bench.seeds:
            run = optimise(bench, seed, budget * calls[seed], sizes)
            frames.append(run.test(budget=budget))
            runs.append(run.summary(budget=budget, minibatch=sizes[0], validation=sizes[1]))
    return {"episodes": pd.concat(frames), "runs": pd.DataFrame(runs)}


globe_gepa_peer.beside = "globe_main"

if __name__ == "__main__":
    result = Study(*sys.argv[1:]).run(globe_gepa_peer)
    print(result["episodes"].groupby("budget").gain.mean(), result["runs"].groupby("budget").ranker_calls.mean())
