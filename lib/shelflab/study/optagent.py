"""What OptAgent's notebooks share: the queries, one way to measure any method's answer, and the tables' rows."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import lru_cache

import numpy as np
import pandas as pd

from shelflab import cast
from shelflab.errors import ShelflabError
from shelflab.models.cache import digest
from shelflab.models.parallel import overlap
from shelflab.optagent import Candidate, Cost, Evolution, Panel, Roles, Shopper
from shelflab.optagent.metrics import DEPTH, human_scores
from shelflab.optagent.roles import TOP
from shelflab.profiles import Settings
from shelflab.stats import DRAWS, FEWEST_GROUPS, Estimate, bootstrap, columns
from shelflab.study import inputs
from shelflab.study.compare import difference, mean
from shelflab.study.records import Records, in_stages
from shelflab.text import counted
from shelflab.types import Dataset, Query

DEVELOPMENT = 50  # of ESCI's 150 labelled queries
STAGE = 50  # trials that run together, and are stored together
MOST_EMPTY = 1 / 3  # of the queries may find nothing as typed: misspelt and foreign ones often do
METHODS = [
    "original",
    "single_rewrite",
    "best_of_n",
    "best_of_n_matched",
    "rule",
    "rerank",
    "optagent_one_shopper",
    "optagent",
    "optagent_plus",
]
MEASURES = ["fitness", "held_out_fitness", "ndcg10", "ndcg10_labelled"]
COSTS = ["products_judged", "judge_calls", "published_calls", "rewriter_calls", "failed_calls", "judge_work", "work"]
# ESCI's exact, substitute, complement and irrelevant, on the shoppers' scale. The 1 of 0, 1, 2 is partly relevant.
FULLY_RELEVANT, PARTLY_RELEVANT = 0.5, 0.05
Row = dict[str, object]


def chosen_queries(data: Dataset, settings: Settings) -> list[Query]:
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
    """One query and one seed. Every method's answer is scored by the same fresh shoppers.

    The held-out judge scores its top ten.
    """

    query: str
    seed: int
    roles: Roles
    judge: Shopper | None
    labels: Mapping[str, float]

    def __post_init__(self) -> None:
        self.fresh = Panel(self.query, self.roles, f"fresh {self.seed}")
        alone = replace(self.roles.rules, temperatures=(0.0,), page_size=min(TOP, self.roles.rules.page_size))
        self.held_out = None
        if self.judge is not None:
            self.held_out = Panel(self.query, replace(self.roles, shopper=self.judge, rules=alone))
        self.measure = lru_cache(None)(self._measure)

    def _measure(self, text: str) -> Row:
        fitness, held_out = (
            p.score([Candidate(text)])[0].fitness if p else math.nan for p in (self.fresh, self.held_out)
        )
        return {"fitness": fitness, "held_out_fitness": held_out, **self.by_people(text), "changed": text != self.query}

    def by_people(self, text: str) -> dict[str, float]:
        return human_scores([listing.id for listing in self.roles.results(text, DEPTH)], self.labels)

    def with_rules(self, **changes: object) -> Roles:
        return replace(self.roles, rules=replace(self.roles.rules, **changes))  # type: ignore[arg-type]

    def row(self, method: str, answer: Candidate, cost: Cost, **more: object) -> Row:
        return {"method": method, **more, **self.measure(answer.text), "own_fitness": answer.fitness, **asdict(cost)}

    def outcome(self, method: str, result: Evolution) -> Row:
        return self.row(method, result.best, result.cost)


@dataclass(frozen=True)
class Bench:
    """The settings, queries and roles: all that a method needs to be tested."""

    settings: Settings
    data: Dataset
    queries: Sequence[Query]
    roles: Roles
    judge: Shopper | None

    @staticmethod
    def of(settings: Settings) -> Bench:
        """With the profile's roles. It stops, before any model is asked, if the catalogue cannot answer the queries."""
        data = inputs.dataset(settings.optagent_data, settings)
        queries = chosen_queries(data, settings)
        roles = cast.roles(inputs.baseline(settings, "optagent"), data.listings.values())
        empty = [query.text for query in queries if not roles.engine.search(query.text, 1)]
        if len(empty) == len(queries) or len(empty) > max(2, MOST_EMPTY * len(queries)):
            raise ShelflabError(
                f"{len(empty)} of {len(queries)} queries, such as {empty[0]!r}, retrieve nothing. "
                "Give a catalogue that sells what they ask for, with -p catalogue FILE."
            )
        return Bench(settings, data, queries, roles, cast.held_out_judge(settings))

    def first(self, count: int) -> Bench:
        return replace(self, queries=self.queries[:count])

    def each(self, work: Callable[[Trial], Iterable[Row]], seeds: int = 0) -> pd.DataFrame:
        """The rows that `work` yields for every query and seed. A query is recorded by its number alone."""

        def one(job: tuple[int, int]) -> list[Row]:
            number, seed = job
            query = self.queries[number]
            trial = Trial(query.text, seed, self.roles, self.judge, self.data.labels.get(query.text, {}))
            keys = {"query": number, "seed": seed, "segment": query.segment, "language": query.language}
            return [keys | row for row in work(trial)]

        def stage(start: int) -> Records:
            found = overlap(one, jobs[start : start + STAGE], f"Queries from {start + 1} of {len(jobs)}")
            return {"rows": pd.DataFrame([row for rows in found for row in rows])}

        first = self.settings.seed
        jobs = [(n, first + s) for s in range(seeds or self.settings.seeds) for n in range(len(self.queries))]
        return in_stages(stage, range(0, len(jobs), STAGE)).get("rows", pd.DataFrame())


def with_gains(rows: pd.DataFrame, comparison: Records) -> pd.DataFrame:
    """`rows` with each measure's gain over the query as typed, on the same engine, and whether nDCG@10 fell."""
    typed, rows = comparison["outcomes"].query("method == 'original'"), rows.reset_index(drop=True)
    before = rows[["query", "seed"]].merge(typed[["query", "seed", *MEASURES]], how="left")
    if "own_original" in comparison:
        keys = ["method", "query", "seed"]
        own = rows[keys].merge(comparison["own_original"][[*keys, *MEASURES]], how="left", indicator=True)
        before = own.where(own._merge == "both", before)
    rows = rows.join((rows[MEASURES] - before[MEASURES]).add_suffix("_gain"))
    return rows.assign(fell=(rows.ndcg10_gain < -1e-9).astype(float).where(rows.ndcg10_gain.notna()))


def outcomes(comparison: Records, *others: Records) -> pd.DataFrame:
    """Each method's final answer for every query and seed, with its gains."""
    rows = pd.concat([records["outcomes"] for records in (comparison, *others)])
    rows = rows.reindex(columns=rows.columns.union(COSTS, sort=False))  # 0.1.0's records lack some of the costs
    return with_gains(rows.drop_duplicates(["method", "query", "seed"]), comparison)


def paired_outcomes(comparison: Records, other: Records) -> pd.DataFrame:
    """The same, for only the queries and seeds that the other experiment ran."""
    rows = outcomes(comparison, other)
    return rows.merge(other["outcomes"][["query", "seed"]].drop_duplicates())


def summary(rows: pd.DataFrame, *labels: str) -> pd.DataFrame:
    """A table of gains and costs, with a row for each combination of labels."""
    table = []
    for key, part in rows.groupby(list(labels), sort=False):
        row = dict(zip(labels, key, strict=True)) | mean(part, "fitness").columns("fitness")
        for name in ("fitness_gain", "held_out_fitness_gain", "ndcg10_gain", "fell"):
            row |= columns(name, mean(part, name))
        row |= part.reindex(columns=[*MEASURES[1:], "unlabelled", "changed", *COSTS]).astype(float).mean().to_dict()
        table.append(row | {"n": part["query"].nunique()})
    return pd.DataFrame(table)


def changes(rows: pd.DataFrame, variants: Sequence[str]) -> pd.DataFrame:
    """Each variant's results, and its paired change from the first, which is the whole method."""
    table = summary(rows, "method").set_index("method").loc[list(variants)].reset_index(names="variant")
    for measure in ("fitness", "held_out_fitness", "ndcg10", "fell"):
        gaps = [difference(rows, measure, variant, variants[0]) for variant in variants]
        table = table.join(pd.DataFrame(columns(f"{measure}_change", gap) for gap in gaps))
    return table


def cautions(comparison: Records, settings: Settings) -> str:
    """What these data are too small or too bare to show, as a Markdown list."""
    rows = comparison["outcomes"]
    typed, listings = rows[rows.method == "original"].drop_duplicates("query"), comparison["catalogue"].listings[0]
    sizes, labelled, failed = typed.segment.value_counts(), typed.ndcg10.count(), rows.failed_calls.sum()
    few, unjudged = f"An interval needs {FEWEST_GROUPS} queries", typed.held_out_fitness.isna().all()
    notes = {
        f"This used {counted(len(typed), 'query')} and {counted(rows.seed.nunique(), 'seed')}.": True,
        f"{few}, so the means describe these queries and no more.": len(typed) < FEWEST_GROUPS,
        f"{few}, so a smaller segment of the queries gets none.": sizes.min() < FEWEST_GROUPS <= len(typed),
        f"The {listings} listings fit on one page, so a rewrite can only reorder them.": listings <= settings.page_size,
        "These data have no human labels, so nDCG@10 and agreement with people are not measured.": not labelled,
        f"Only {labelled} of the queries have human labels.": 0 < labelled < len(typed),
        "The held-out judge has no key or gave no answer, so its values are missing.": unjudged,
        f"{failed} model calls failed. They are left out, and not counted as irrelevant.": failed,
    }
    return "\n".join(f"- {note}" for note, applies in notes.items() if applies)


def _pearson(x: np.ndarray, y: np.ndarray) -> float:
    """It runs for every resample, and `np.corrcoef` takes four times as long."""
    if len(x) < 3 or not np.ptp(x) or not np.ptp(y):
        return np.nan
    x, y = x - x.mean(), y - y.mean()
    return float(x @ y / np.sqrt((x @ x) * (y @ y)))


def _beside_people(pairs: pd.DataFrame, *judges: str) -> pd.DataFrame:
    human = np.select([pairs.gain > FULLY_RELEVANT, pairs.gain >= PARTLY_RELEVANT], [1.0, 0.0], -1.0)
    return pairs.assign(human=human).dropna(subset=["gain", *judges]).set_index("query")[[*judges, "human"]]


def correlation(pairs: pd.DataFrame, judge: str, level: str, draws: int = DRAWS) -> Estimate:
    """Pearson's r between a judge and the human labels, by `pair` or by `query` (the mean over its page)."""
    both = _beside_people(pairs, judge)
    return bootstrap(both.groupby(level=0).mean() if level == "query" else both, _pearson, draws)


def five_minus_one(pairs: pd.DataFrame) -> Estimate:
    """How much better five shoppers' mean label correlates with people's than one shopper's does."""
    if pairs.empty:
        return Estimate(np.nan)
    both = _beside_people(pairs, "five_shoppers", "one_shopper")
    return bootstrap(both, lambda five, one, people: _pearson(five, people) - _pearson(one, people))


def review_effect(pairs: pd.DataFrame) -> pd.Series:
    """For each product that has ratings or reviews: how much higher its label is when they are shown."""
    reviewed = pairs[pairs.reviewed].set_index("query")
    return reviewed.five_shoppers - reviewed.reviews_hidden
