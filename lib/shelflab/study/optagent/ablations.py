"""OptAgent with one part changed at a time. Every answer is still scored by the full, unchanged panel."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from shelflab.optagent import Candidate, Fitness, LocalShopper, Roles, evolve
from shelflab.optagent.breeding import Breeder
from shelflab.optagent.population import ranked
from shelflab.optagent.shoppers import ExpectedShopper, WithoutReviews
from shelflab.profiles import Settings
from shelflab.study.optagent import runs
from shelflab.study.optagent.runs import Row, Trial


def climb(population: Sequence[Candidate], generation: int, breeder: Breeder) -> list[Candidate]:
    """Greedy hill climbing: the best query so far, and one mutation of it."""
    best = ranked(population)[0]
    return [best, breeder.mutate(best, best.feedback, generation, f"{breeder.seed}/{generation}")]


def _variants(trial: Trial) -> dict[str, Roles]:
    roles = trial.roles
    variants = {
        "optagent": roles,
        "no_evolution": trial.with_rules(generations=1),
        "no_crossover": trial.with_rules(crossover=0.0),
        "no_mutation": trial.with_rules(mutation=0.0),
        "one_shopper": trial.with_rules(temperatures=(0.0,)),
        "no_purchases": trial.with_rules(fitness=Fitness(purchase=0.0)),
        "reviews_hidden": replace(roles, shopper=WithoutReviews(roles.shopper)),
    }
    if isinstance(roles.shopper, LocalShopper):  # a chat model gives a label, and no probabilities
        variants["expected_labels"] = replace(roles, shopper=ExpectedShopper(roles.shopper.model))
    return variants


def _ablate(trial: Trial) -> Iterator[Row]:
    for name, roles in _variants(trial).items():
        yield trial.outcome(name, trial.run(evolve, roles))
    rules = trial.roles.rules
    steps = rules.population - 1 + (rules.generations - 1) * max(1, rules.population - rules.elites)
    as_many_tries = trial.with_rules(population=2, generations=steps)
    yield trial.outcome("hill_climbing", trial.run(evolve, as_many_tries, breed=climb))


def ablations(settings: Settings) -> dict[str, pd.DataFrame]:
    return {"outcomes": runs.bench(settings).each(_ablate, "Ablations")}
