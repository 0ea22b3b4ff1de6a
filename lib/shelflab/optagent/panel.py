"""The shoppers who judge one query's candidates, and the count of what they were asked."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import fmean

from shelflab.errors import FailedCall
from shelflab.models.parallel import overlap
from shelflab.models.work import Meter
from shelflab.optagent.population import Candidate, Cost
from shelflab.optagent.roles import TOP, Judgment, Roles, Visit
from shelflab.types import Listing

Page = tuple[Listing, ...]


@dataclass
class Panel:
    """A label depends only on the original query, the product and the shopper, so each is asked for once.

    A shopper goes by its place in the list of temperatures. A failed call is kept as None.
    """

    query: str
    roles: Roles
    seed: int | str = 0

    def __post_init__(self) -> None:
        self.shoppers = range(len(self.roles.rules.temperatures))
        self.judgments: dict[tuple[Listing, int], Judgment | None] = {}
        self.spends: dict[tuple[Page, int], float | None] = {}
        self.published_calls, self.meter = 0, Meter()

    def _manner(self, shopper: int) -> tuple[float, str]:
        """A shopper's temperature and seed. At temperature 0 there is nothing to draw."""
        temperature = self.roles.rules.temperatures[shopper]
        return temperature, f"{self.seed}/{shopper}" if temperature else ""

    def _judge(self, request: tuple[Listing, int]) -> Judgment | None:
        listing, shopper = request
        with suppress(FailedCall), self.meter.running():
            return self.roles.shopper.judge(self.query, listing, *self._manner(shopper))
        return None

    def _spend(self, request: tuple[Page, int]) -> float | None:
        page, shopper = request
        seen = [judgment for listing in page if (judgment := self.judgments.get((listing, shopper)))]
        with suppress(FailedCall), self.meter.running():
            return sum(map(self.roles.price, self.roles.shopper.buy(self.query, seen, *self._manner(shopper))))
        return None

    def judge(self, listings: Sequence[Listing], shoppers: Sequence[int]) -> None:
        wanted = dict.fromkeys((listing, shopper) for shopper in shoppers for listing in listings)
        new = [request for request in wanted if request not in self.judgments]
        self.judgments.update(zip(new, overlap(self._judge, new), strict=True))

    def shop(self, pages: Sequence[Page], shoppers: Sequence[int]) -> None:
        wanted = dict.fromkeys((page, shopper) for shopper in shoppers for page in pages if page)
        new = [request for request in wanted if request not in self.spends]
        self.spends.update(zip(new, overlap(self._spend, new), strict=True))

    def opinions(self, listing: Listing) -> list[Judgment]:
        return [judgment for shopper in self.shoppers if (judgment := self.judgments.get((listing, shopper)))]

    def consensus(self, listing: Listing) -> Judgment | None:
        """The shoppers' mean label, with the reason of the one who came nearest to it."""
        if not (opinions := self.opinions(listing)):
            return None
        label = fmean(opinion.label for opinion in opinions)
        return replace(min(opinions, key=lambda opinion: abs(opinion.label - label)), label=label)

    def score(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """Every shopper judges every result of every candidate, and then buys."""
        pages = [self.roles.results(candidate.text) for candidate in candidates]
        self.judge([listing for page in pages for listing in page], self.shoppers)
        self.shop(pages, self.shoppers)
        self.published_calls += sum(len(self.shoppers) * (len(page) + 1) for page in pages if page)
        return [self._scored(candidate, page) for candidate, page in zip(candidates, pages, strict=True)]

    def _scored(self, candidate: Candidate, page: Page) -> Candidate:
        judgments = [self.consensus(listing) for listing in page]
        labels = [judgment.label if judgment else None for judgment in judgments]
        spends = [spend for n in self.shoppers if (spend := self.spends.get((page, n))) is not None]
        visit = Visit(page, labels, fmean(spends or [0.0]), min(TOP, self.roles.rules.page_size))
        feedback = tuple(filter(None, judgments))
        fitness = self.roles.rules.fitness(visit) if feedback or not page else math.nan
        return replace(candidate, fitness=fitness, feedback=feedback)

    def cost(self) -> Cost:
        """For a shopper of one's own, whose model we cannot see, each question counts as a call."""
        answers, work = [*self.judgments.values(), *self.spends.values()], self.meter.work()
        products, calls = len({listing.id for listing, _ in self.judgments}), self.meter.calls() or len(answers)
        return Cost(products, calls, self.published_calls, 0, answers.count(None), work, work)
