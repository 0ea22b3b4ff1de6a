"""The three roles that the genetic algorithm is written against, its fitness, and its numbers."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean, median
from typing import Protocol

from shelflab.optagent.lexicon import Lexicon
from shelflab.types import Listing

TOP = 10
TEMPERATURES = (0.0, 0.25, 0.5, 0.75, 1.0)


@dataclass(frozen=True)
class Visit:
    """A page, each product's mean label (None where no shopper gave one), and the shoppers' mean spend."""

    page: Sequence[Listing]
    labels: Sequence[float | None]
    spend: float = 0.0
    places: int = TOP  # a page shorter than this has empty places, which count as irrelevant

    def relevance(self, first: int | None = None) -> float:
        """The mean label of the `first` places, or of them all, mapped to [0, 1]. NaN if none has a label."""
        filled = [*self.labels, *[-1.0] * (self.places - len(self.labels))]
        known = [(label + 1) / 2 for label in filled[:first] if label is not None]
        return fmean(known) if known else math.nan


@dataclass(frozen=True)
class Fitness:
    """F = 0.5 s10 + 0.4 sa + 0.1 p, where p = 1 - exp(-spend / 50)."""

    top: float = 0.5
    page: float = 0.4
    purchase: float = 0.1
    spend_scale: float = 50.0

    def __call__(self, visit: Visit) -> float:
        bought = 1 - math.exp(-visit.spend / self.spend_scale)
        return self.top * visit.relevance(TOP) + self.page * visit.relevance() + self.purchase * bought


def prices(listings: Iterable[Listing]) -> Callable[[Listing], float]:
    """A listing's price, or else the median of its category, or else the catalogue's."""
    known = defaultdict(list)
    for listing in listings:
        if listing.price is not None:
            known[listing.category].append(listing.price)
    medians = {category: median(values) for category, values in known.items()}
    overall = median([price for values in known.values() for price in values] or [0.0])
    return lambda listing: medians.get(listing.category, overall) if listing.price is None else listing.price


@dataclass(frozen=True)
class Judgment:
    """A product's relevance, from -1 (irrelevant) through 0 (partly) to 1 (fully relevant), and why."""

    listing: Listing
    label: float
    reason: str = ""
    odds: float | None = None  # the log odds of fully relevant against irrelevant, if the shopper knows them


class SearchEngine(Protocol):
    """An engine that is set by import path is built from the catalogue: `MyEngine(listings, **arguments)`."""

    def search(self, query: str, size: int) -> Sequence[Listing]:
        """At most `size` results, best first. An engine that is set by import path may give their ids."""


class Shopper(Protocol):
    """`query` is always the original. The same `seed` should give the same answer."""

    def judge(self, query: str, listing: Listing, temperature: float, seed: str) -> Judgment:
        """How well does the product meet the query?"""

    def buy(self, query: str, page: Sequence[Judgment], temperature: float, seed: str) -> Sequence[Listing]:
        """What the shopper buys from a page that it has judged, which may be nothing."""


class Rewriter(Protocol):
    """`query` is always the original. The same `seed` should give the same answer."""

    def rewrite(self, query: str, earlier: Sequence[str], seed: str) -> str:
        """A rewrite with the same intent, unlike the `earlier` ones."""

    def crossover(self, query: str, first: str, second: str, seed: str) -> str:
        """One query that joins the strengths of two."""

    def mutate(self, query: str, text: str, feedback: Sequence[Judgment], seed: str) -> str:
        """A small change to `text`, in the light of what shoppers said."""


@dataclass(frozen=True)
class Rules:
    """The published method's numbers. An ablation changes one of them."""

    page_size: int = 20
    population: int = 5
    generations: int = 4
    elites: int = 2
    crossover: float = 0.7
    mutation: float = 0.1
    temperatures: tuple[float, ...] = TEMPERATURES
    fitness: Callable[[Visit], float] = Fitness()


@dataclass(frozen=True)
class Roles:
    """Everything that a method needs but the query."""

    engine: SearchEngine
    shopper: Shopper
    rewriter: Rewriter
    price: Callable[[Listing], float] = lambda listing: listing.price or 0.0
    rules: Rules = Rules()
    lexicon: Lexicon = field(default_factory=lambda: Lexicon(()))  # the catalogue's words

    def results(self, text: str, size: int = 0) -> tuple[Listing, ...]:
        """A page of results, with the sponsored ones dropped and their places filled from below."""
        size = size or self.rules.page_size
        return tuple(listing for listing in self.engine.search(text, 2 * size) if not listing.sponsored)[:size]
