"""OptAgent+: three functions for the same loop, which ask the shoppers only what could change the winner.

No candidate is dropped from the population, and each is estimated again as labels come in.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from random import Random

from shelflab.models.parallel import overlap
from shelflab.optagent.loop import Breeder, evolve, select
from shelflab.optagent.panel import Page, Panel
from shelflab.optagent.population import Candidate, ranked
from shelflab.optagent.roles import TOP, Fitness
from shelflab.types import Listing

Stakes = dict[Listing, float]
CHILDREN = 6
NEGLIGIBLE = 0.005  # a hope of gaining less fitness than this is not worth a call


def stakes(page: Page) -> Stakes:
    """How far each product's label moves the page's fitness, under the published weights."""
    top, whole = Fitness.top / 2, Fitness.page / 2  # labels span 2, and relevance 1
    return {item: top / TOP * (n < TOP) + whole / max(TOP, len(page)) for n, item in enumerate(page)}


def _support(pages: Sequence[Page]) -> Stakes:
    """From 0 to 1: how many of the pages hold a product, and how high."""
    total: Counter[Listing] = Counter()
    for weights in map(stakes, pages):
        total.update({item: w / max(weights.values()) / len(pages) for item, w in weights.items()})
    return dict(total)


@dataclass(frozen=True)
class Race:
    """Judge one product at a time: the one that most divides the leader from those who could still beat it."""

    shoppers: int = 1
    doubt: float = 0.8  # how far an unjudged product's label may lie from our guess
    trust: float = 0.6  # how far the guess rises for a product that the first rewrites agree on
    first: float = 0.4  # the most products judged by the end of the first generation, in pages
    later: float = 0.2  # and in each generation after it

    def __call__(self, panel: Panel, candidates: Sequence[Candidate]) -> list[Candidate]:
        pages = [panel.roles.results(candidate.text) for candidate in candidates]
        support = _support([page for c, page in zip(candidates, pages, strict=True) if c.generation == 0])
        allowed = max(TOP, panel.roles.rules.page_size) * (
            self.first + self.later * max(c.generation for c in candidates)
        )
        panel.bill([page for c, page in zip(candidates, pages, strict=True) if math.isnan(c.fitness)])
        weights = [stakes(page) for page in pages]
        while True:
            asked = {listing: panel.consensus(listing) for listing, _ in panel.judgments}
            known = {listing: judgment for listing, judgment in asked.items() if judgment}
            guess = self._guesser({listing: j.label for listing, j in known.items()}, support)
            scores = [panel.roles.rules.fitness(panel.visit(page, [*map(guess, page)])) for page in pages]
            unjudged = [{item: w for item, w in page.items() if item not in asked} for page in weights]
            if len(asked) >= round(allowed) or not (product := self._decisive(scores, unjudged)):
                break
            panel.judge([product], panel.shoppers[: self.shoppers])
        feedback = tuple(known.values())
        if asked and not known:  # every call failed, so the guesses rest on nothing
            scores = [math.nan] * len(scores)
        return [replace(c, fitness=f, feedback=feedback) for c, f in zip(candidates, scores, strict=True)]

    def _guesser(self, labels: Stakes, support: Stakes) -> Callable[[Listing], float]:
        usual = sum(labels.values()) / (len(labels) + 2)  # shrunk towards 0 while there are few
        return lambda item: labels.get(item, usual + self.trust * (support.get(item, 0) - 0.5))

    def _decisive(self, scores: Sequence[float], unjudged: Sequence[Stakes]) -> Listing | None:
        """The product to judge next, or None if no rival can hope to pass the leader."""
        leader = unjudged[scores.index(max(scores))]
        worth: Stakes = {}
        for score, rival in zip(scores, unjudged, strict=True):
            gaps = {item: leader.get(item, 0) - rival.get(item, 0) for item in leader | rival}
            hope = score + self.doubt * math.hypot(*gaps.values()) - max(scores)
            if hope > NEGLIGIBLE:
                worth |= {item: worth.get(item, 0) + hope * gap**2 for item, gap in gaps.items()}
        return max(worth, key=worth.__getitem__, default=None)


def joined(population: Sequence[Candidate], children: Sequence[Candidate]) -> list[Candidate]:
    """The population, then those children that are new."""
    distinct: dict[str, Candidate] = {}
    for candidate in (*population, *children):
        distinct.setdefault(candidate.text, candidate)
    return list(distinct.values())


def towards_liked(
    population: Sequence[Candidate], generation: int, breeder: Breeder, children: int = CHILDREN
) -> list[Candidate]:
    """Every child is a mutation of a leader, guided by all the labels so far."""

    def child(place: int) -> Candidate:
        seed = f"{breeder.seed}/{generation}/{place}"
        parent, _ = select(ranked(population)[:3], Random(f"{breeder.query}/{seed}"))
        return breeder.mutate(parent, parent.feedback, generation, seed)

    return joined(population, overlap(child, range(children)))


def clearly_better(panel: Panel, candidates: Sequence[Candidate], margin: float = 0.05) -> Candidate:
    """The fittest by the latest estimates, unless it leads the original by no more than `margin`."""
    latest = {candidate.text: candidate for candidate in candidates}
    best, typed = ranked(latest.values())[0], latest[panel.query]
    return best if best.fitness > typed.fitness + margin else typed


evolve_plus = partial(evolve, score=Race(), breed=towards_liked, choose=clearly_better)
