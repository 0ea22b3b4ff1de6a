"""OptAgent+: judge one pool of products once, and then search for the query that ranks the liked ones highest.

Trying a query on the engine costs no model work, so it tries hundreds. The winner is a list of keywords for that
engine, and not a search that a person would type.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from scipy.special import expit

from shelflab.optagent.local_rewriter import PlainRule
from shelflab.optagent.loop import Breeder, evolve
from shelflab.optagent.metrics import DEPTH, DISCOUNTS
from shelflab.optagent.panel import Panel
from shelflab.optagent.population import Candidate, Cost, Evolution, ranked
from shelflab.optagent.roles import TOP, Judgment, Roles
from shelflab.text import content
from shelflab.types import Listing

STEPS = 8  # words added or dropped
WORDS = 60  # of the liked products' titles, that are tried
UNJUDGED = 0.1  # the chance that a product outside the pool is relevant


def chance(judgment: Judgment, place: int) -> float:
    """How likely a product is to be relevant. The judge is too sure of itself, and the engine's order counts too."""
    odds = 4 * judgment.label if judgment.odds is None else judgment.odds
    return float(expit(0.35 * odds - 0.03 * place + 0.3))


def judged_pool(panel: Panel, start: str, size: int) -> tuple[Judgment, ...]:
    """The top ten as typed, and then the results of `start`. Each label is that product's chance."""
    found = panel.roles.results(start, size)
    pool = list(dict.fromkeys([*panel.roles.results(panel.query, TOP), *found]))[:size]
    panel.judge(pool, [0])
    judged = filter(None, map(panel.consensus, pool))
    return tuple(replace(j, label=chance(j, found.index(j.listing) if j.listing in found else size)) for j in judged)


@dataclass(frozen=True)
class SureGain:
    """A query's fitness: the DCG@10 that it should gain over the query as typed, minus `doubt` standard deviations."""

    pool: int
    doubt: float

    def __call__(self, panel: Panel, candidates: Sequence[Candidate]) -> list[Candidate]:
        pool = candidates[0].feedback or judged_pool(panel, candidates[-1].text, self.pool)
        chances = defaultdict(lambda: UNJUDGED, {judgment.listing.id: judgment.label for judgment in pool})

        def weights(text: str) -> dict[str, float]:
            return {item.id: DISCOUNTS[n] for n, item in enumerate(panel.roles.results(text, TOP))}

        def fitness(old: dict[str, float], new: dict[str, float]) -> float:
            moves = [(new.get(item, 0) - old.get(item, 0), chances[item]) for item in old | new]
            spread = math.sqrt(sum(move**2 * p * (1 - p) for move, p in moves))
            return sum(move * p for move, p in moves) - self.doubt * spread

        typed = weights(panel.query)
        return [replace(c, fitness=fitness(typed, weights(c.text)), feedback=pool) for c in candidates]


def neighbours(population: Sequence[Candidate], generation: int, breeder: Breeder) -> list[Candidate]:
    """The leader, and each query that has one word fewer, or one more from the titles that the judge liked."""
    leader = population[-1] if generation == 1 else ranked(population)[0]
    if leader.generation < generation - 1 or not leader.feedback:
        return [leader]  # the last step found nothing better
    usual, merit, has = fmean(j.label for j in leader.feedback), defaultdict[str, float](float), leader.text.split()
    for judgment in leader.feedback:
        for word in content(judgment.listing.title):
            merit[word] += judgment.label - usual
    texts = [has[:n] + has[n + 1 :] for n in range(len(has)) if len(has) > 1]
    texts += [[*has, word] for word in sorted(merit, key=lambda word: -merit[word])[:WORDS] if word not in has]
    return [leader, *(Candidate(" ".join(text), "one word changed", generation, (leader,)) for text in texts)]


def if_sure(panel: Panel, candidates: Sequence[Candidate]) -> Candidate:
    """The fittest if it is sure to gain, and otherwise the first rewrite."""
    best = ranked(candidates)[0]
    return best if best.fitness > 0 else candidates[1]


class AsTyped(PlainRule):
    def rewrite(self, query: str, earlier: Sequence[str], seed: str) -> str:
        return query


def evolve_plus(
    query: str,
    roles: Roles,
    seed: int = 0,
    pool: int = 0,
    doubt: float = 0.6,
    steps: int = STEPS,
    rule: bool = True,
) -> Evolution:
    """`evolve`, starting from the plain rule. Its one shopper judges a `pool` of two and a half pages by default."""
    rules = replace(roles.rules, population=2, generations=steps + 1, temperatures=(0.0,))
    roles = replace(roles, rewriter=(PlainRule if rule else AsTyped)(roles.lexicon, roles.engine), rules=rules)
    result = evolve(query, roles, seed, SureGain(pool or 5 * rules.page_size // 2, doubt), neighbours, if_sure)
    costs = tuple(replace(cost, rewriter_calls=0) for cost in result.costs)  # the rule is no model
    return replace(result, costs=costs)


@dataclass(frozen=True)
class FixedOrder:
    """An engine that has one answer."""

    listings: Sequence[Listing]

    def search(self, query: str, size: int) -> Sequence[Listing]:
        return self.listings[:size]


def reranked(query: str, roles: Roles) -> tuple[FixedOrder, Cost]:
    """The baseline that skips the search: the same pool, in the order of its chances."""
    result = evolve_plus(query, roles, steps=0)
    pool = [judgment.listing for judgment in sorted(result.best.feedback, key=lambda judgment: -judgment.label)]
    return FixedOrder(list(dict.fromkeys([*pool, *roles.results(query, DEPTH)]))), result.cost
