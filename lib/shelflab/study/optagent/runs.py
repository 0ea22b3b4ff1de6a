"""What OptAgent's experiments share: the queries, and one way to measure any method's answer."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import lru_cache

import pandas as pd

from shelflab.data.types import Dataset, Query
from shelflab.models.cache import digest
from shelflab.models.parallel import overlap
from shelflab.optagent import Candidate, Cost, Evolution, Panel, Roles, Shopper
from shelflab.optagent.metrics import human_scores
from shelflab.profiles import OptAgentSettings, Settings
from shelflab.study import inputs
from shelflab.study.optagent import cast

DEVELOPMENT = 50  # of ESCI's 150 labelled queries
Row = dict[str, object]


def chosen_queries(data: Dataset, settings: OptAgentSettings) -> list[Query]:
    """Up to `test_queries` queries, labelled ones first, taken from each segment in turn whatever the seed."""
    pool = sorted(data.queries, key=lambda query: digest(query.text))
    if settings.optagent_data == "esci" and not settings.queries:
        pool = [query for query in pool if query.text in data.labels]
        pool = pool[DEVELOPMENT:] if settings.query_split == "test" else pool[:DEVELOPMENT]
    elif settings.optagent_data == "sample" and not settings.queries:
        pool = [query for query in pool if query.segment != "need"]  # those long requests are GLOBE's
    turns: dict[Query, int] = {}
    taken: Counter[str] = Counter()
    for query in pool:
        turns[query] = taken[query.segment]
        taken[query.segment] += 1
    return sorted(pool, key=lambda query: (query.text not in data.labels, turns[query]))[: settings.test_queries]


@dataclass
class Trial:
    """One query and one seed. Every method's answer goes before the same fresh panel and held-out judge."""

    query: Query
    seed: int
    roles: Roles
    judge: Shopper | None
    labels: Mapping[str, float]

    def __post_init__(self) -> None:
        self.fresh = Panel(self.query.text, self.roles, f"fresh {self.seed}")
        alone = replace(self.roles.rules, temperatures=(0.0,))
        self.held_out = None
        if self.judge is not None:
            self.held_out = Panel(self.query.text, replace(self.roles, shopper=self.judge, rules=alone))
        self.measure = lru_cache(None)(self._measure)

    def _measure(self, text: str) -> Row:
        fitness, held_out = (
            p.score([Candidate(text)])[0].fitness if p else math.nan for p in (self.fresh, self.held_out)
        )
        scores = human_scores([listing.id for listing in self.roles.results(text, cast.DEPTH)], self.labels)
        return {"fitness": fitness, "held_out_fitness": held_out, **scores, "changed": text != self.query.text}

    def run(self, method: Callable[..., Evolution], roles: Roles | None = None, **options: object) -> Evolution:
        return method(self.query.text, roles or self.roles, self.seed, **options)

    def with_rules(self, **changes: object) -> Roles:
        return replace(self.roles, rules=replace(self.roles.rules, **changes))  # type: ignore[arg-type]

    def row(self, method: str, answer: Candidate, cost: Cost, **more: object) -> Row:
        return {"method": method, **more, **self.measure(answer.text), "own_fitness": answer.fitness, **asdict(cost)}

    def outcome(self, method: str, result: Evolution) -> Row:
        return self.row(method, result.best, result.cost)


@dataclass(frozen=True)
class Bench:
    settings: Settings
    data: Dataset
    queries: Sequence[Query]
    roles: Roles
    judge: Shopper | None

    def each(self, work: Callable[[Trial], Iterator[Row]], progress: str, seeds: int = 0) -> pd.DataFrame:
        """The rows that `work` yields for every query and seed. A query is recorded by its number alone."""

        def one(job: tuple[int, int]) -> list[Row]:
            number, seed = job
            query = self.queries[number]
            trial = Trial(query, seed, self.roles, self.judge, self.data.labels.get(query.text, {}))
            keys = {"query": number, "seed": seed, "segment": query.segment, "language": query.language}
            return [keys | row for row in work(trial)]

        first = self.settings.seed
        jobs = [(n, first + s) for s in range(seeds or self.settings.seeds) for n in range(len(self.queries))]
        return pd.DataFrame([row for rows in overlap(one, jobs, progress) for row in rows])


def bench(settings: Settings) -> Bench:
    """The queries and the baseline cast, once it is clear that the catalogue can answer them."""
    data = inputs.dataset(settings.optagent_data, settings)
    queries = chosen_queries(data, settings)
    roles = cast.roles(inputs.baseline(settings, "optagent"), data.listings.values())
    cast.check_retrieval([query.text for query in queries], roles.engine)
    return Bench(settings, data, queries, roles, cast.held_out_judge(settings))
