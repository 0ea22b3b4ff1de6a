"""OptAgent against its baselines, generation by generation."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from shelflab.optagent import best_of_n, best_within, evolve, original, single_rewrite
from shelflab.optagent.population import ranked
from shelflab.profiles import Settings
from shelflab.study import inputs
from shelflab.study.optagent import cast, runs
from shelflab.study.optagent.runs import Row, Trial


def _methods(trial: Trial) -> Iterator[Row]:
    """Rows with no generation are final answers. The rest are the best so far, with best-of-N at that cost."""
    yield trial.outcome("original", trial.run(original))
    yield trial.outcome("single_rewrite", trial.run(single_rewrite))
    yield trial.outcome("best_of_n", trial.run(best_of_n))
    result = trial.run(evolve)
    for n, cost in enumerate(result.costs):
        leader = ranked(candidate for population in result.generations[: n + 1] for candidate in population)[0]
        matched = trial.run(best_within, judge_calls=cost.judge_calls)
        yield trial.row("optagent", leader, cost, generation=n)
        yield trial.row("best_of_n_matched", matched.best, matched.cost, generation=n)
    yield trial.outcome("best_of_n_matched", matched)
    yield trial.outcome("optagent", result)


def comparison(settings: Settings) -> dict[str, pd.DataFrame]:
    """A role set by import path is run through OptAgent too, and its answers go before the baseline's shoppers."""
    bench, own = runs.bench(settings), inputs.own_roles(settings, "optagent")
    theirs = cast.roles(settings, bench.data.listings.values()) if own else None

    def work(trial: Trial) -> Iterator[Row]:
        if theirs:
            searching = replace(trial, roles=replace(trial.roles, engine=theirs.engine))
            yield searching.outcome(f"optagent with {', '.join(own.values())}", trial.run(evolve, theirs))
        yield from _methods(trial)

    rows = bench.each(work, "Evolving queries")
    final = rows.generation.isna()
    return {
        "outcomes": rows[final].drop(columns="generation"),
        "generations": rows[~final].astype({"generation": int}),
        "catalogue": pd.DataFrame({"listings": [len(bench.data.listings)]}),
    }
