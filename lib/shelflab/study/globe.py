"""What GLOBE's notebooks share: the episodes, a way to count a method's calls, and the main table."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from math import inf, nan
from typing import Any

import pandas as pd

from shelflab import cast, globe
from shelflab.data import splits
from shelflab.globe import SEED_HANDBOOK, Episode, Handbook, Step, plus
from shelflab.globe.loop import retired
from shelflab.globe.rankers import Counted
from shelflab.models.local import is_cut
from shelflab.profiles import Settings
from shelflab.stats import Estimate, bootstrap, columns
from shelflab.study import inputs, published
from shelflab.study.compare import difference, mean, select, values
from shelflab.study.records import Records
from shelflab.types import Slate

METHODS = ["prompt_opt", "best_single_edit", "static", "no_moderator", "globe", "globe_plus"]
BUDGETS = (0.25, 0.5, 1.0)  # shares of GLOBE's ranker calls


def episodes_of(settings: Settings) -> splits.Splits:
    developing = settings.query_split == "development"
    sizes = settings.test_episodes if developing else settings.dev_episodes, settings.test_episodes
    if settings.globe_data == "egeo" and not settings.queries:
        found = splits.split_egeo(*sizes)
    else:
        found = splits.split(inputs.dataset(settings.globe_data, settings), *sizes)
    return found.without_test(settings.dev_episodes) if developing else found


def frame(episodes: Sequence[Episode]) -> pd.DataFrame:
    """Episodes as records: ids and numbers, with no text. A failed episode has no gain."""
    return pd.DataFrame(
        {"episode": n, "group": e.slate.group, "category": e.slate.category, "target": e.slate.target.id}
        | {"before": nan if e.before is None else float(e.before), "gain": float(e.gain)}
        | {"behaviors": " ".join(e.revision.behaviors), "refused": len(e.revision.refused)}
        | {"out_of_scope": len(e.revision.out_of_scope), "declined": len(e.revision.declined)}
        for n, e in enumerate(episodes)
    )


def batches(
    slates: Sequence[Slate], size: int, spent: Callable[[], int], budget: float, shared: int = 1
) -> Iterator[list[Slate]]:
    """Batches of `size`, cut short so that the ranker calls cannot pass `budget` even if every listing is edited.

    Up to `shared` edits for one query take one call.
    """
    ranked: set[str] = set()
    for start in range(0, len(slates), size):
        batch, room, targets = [], budget - spent(), Counter[str]()
        for slate in slates[start : start + size]:
            room -= (slate.query not in ranked) + (targets[slate.query] % shared == 0)
            if room >= 0:
                batch.append(slate)
                ranked.add(slate.query)
                targets[slate.query] += 1
        if batch:
            yield batch
        if room < 0:
            return


@dataclass(frozen=True)
class Bench:
    """The settings, roles and episodes: all that a method needs to be trained and tested."""

    settings: Settings
    roles: cast.GlobeRoles
    splits: splits.Splits

    @staticmethod
    def of(settings: Settings, **changes: object) -> "Bench":
        """With the profile's roles in place of any that are set by import path."""
        settings = inputs.baseline(settings, "globe").model_copy(update=changes)
        return Bench(settings, cast.globe_roles(settings), episodes_of(settings))

    @property
    def seeds(self) -> range:
        return range(self.settings.seed, self.settings.seed + self.settings.seeds)

    def training(self, seed: int, by_query: bool = False) -> list[Slate]:
        """A seed's training episodes. On part of a budget, playing each query's together saves unedited rankings."""
        slates = splits.draw(self.splits.train, self.settings.batches * self.settings.batch_size, seed)
        return [slate for together in plus.crowds(slates) for slate in together] if by_query else slates

    def train(
        self,
        method: str,
        seed: int,
        budget: float = inf,
        slates: Sequence[Slate] = (),
        start: Handbook = SEED_HANDBOOK,
        **changes: Any,
    ) -> "Run":
        """Call `globe.train`, counting its ranker calls. `changes` replace any of its roles or functions."""
        settings, ranker = self.settings, Counted(self.roles.ranker)
        slates = slates or self.training(seed, by_query=budget < inf)
        shared = changes["explore"].size if "explore" in changes else 1
        feed = batches(slates, settings.batch_size, lambda: len(ranker.slates), budget, shared)
        usual = {"ranker": ranker, "guarded": settings.guard, "retire": partial(retired, probation=settings.probation)}
        arguments: dict[str, Any] = self.roles._asdict() | usual | changes
        steps = globe.train(feed, start, **arguments)
        return Run(self, method, seed, steps[-1].handbook if steps else start, steps, len(ranker.slates))

    def play(self, handbook: Handbook, slates: Sequence[Slate]) -> list[Episode]:
        return globe.evaluate(slates, handbook, self.roles.editor, self.roles.ranker, self.settings.guard)

    def describe(self) -> pd.DataFrame:
        """What is known of each episode before any method plays it. Queries are numbered, not quoted."""
        sides = {"train": self.training(self.settings.seed), "dev": self.splits.dev, "test": self.splits.test}
        slates = pd.DataFrame(
            {"side": side, "episode": n, "query": s.query, "group": s.group, "category": s.category}
            | {"target": s.target.id, "cut": is_cut(s.target)}
            for side, own in sides.items()
            for n, s in enumerate(own)
        )
        return slates.assign(query=pd.factorize(slates["query"])[0])


@dataclass(frozen=True)
class Run:
    """One method with one seed: its frozen handbook, the steps that led to it, and their ranker calls."""

    bench: Bench
    method: str
    seed: int
    handbook: Handbook
    steps: list[Step] = field(default_factory=list)
    calls: int = 0

    def test(self, slates: Sequence[Slate] = (), **labels: object) -> pd.DataFrame:
        """The records of playing the test episodes, or these `slates`."""
        played = self.bench.play(self.handbook, slates or self.bench.splits.test)
        return frame(played).assign(method=self.method, seed=self.seed, **labels)

    def test_everywhere(self) -> pd.DataFrame:
        """On the training ranker and then, with the same edits, on each held-out ranker that can be asked."""
        settings, played = self.bench.settings, self.bench.play(self.handbook, self.bench.splits.test)
        frames = [frame(played).assign(ranker=settings.ranker)]
        for name in settings.held_out_rankers:
            if name != settings.ranker and settings.is_available(name):
                again = globe.rerank(played[: settings.held_out_episodes], cast.ranker(name, settings))
                frames.append(frame(again).assign(ranker=name))
        return pd.concat(frames).assign(method=self.method, seed=self.seed)

    def summary(self, **labels: object) -> dict[str, object]:
        sizes = {"behaviors": len(self.handbook.behaviors), "active": len(self.handbook.active)}
        costs = {"ranker_calls": self.calls, "handbook": self.handbook.to_json()}
        return {"method": self.method, "seed": self.seed} | labels | sizes | costs


def handbook_of(runs: pd.DataFrame, **labels: object) -> Handbook:
    return Handbook.from_json(select(runs, **labels).handbook.iloc[0])


def unevenness(rows: pd.DataFrame, *methods: str) -> Estimate:
    """CV, the variance of the mean gain between categories; or, for two methods, the first's minus the second's."""
    gains = pd.concat([values(rows, "mrg", method=m).rename(m) for m in methods] or [values(rows, "mrg")], axis=1)
    gains = gains.dropna().join(rows.groupby(["group", "episode"]).category.first())

    def variance(drawn: pd.DataFrame) -> float:
        first, *second = drawn.groupby("category").mean().var(ddof=0)
        return first - sum(second)

    return bootstrap(gains, variance) if methods else bootstrap(gains, variance, draws=400)


def four_metrics(rows: pd.DataFrame) -> dict[str, float]:
    """Mean rank gain, success rate, downside risk and category variance, with their intervals."""
    gain = mean(rows, "mrg")
    others = columns("sr", mean(rows, "sr")) | columns("dsr", mean(rows, "dsr")) | columns("cv", unevenness(rows))
    return gain.columns("mrg") | others | {"n": gain.n, "failed": int(rows.gain.isna().sum())}


def main_table(records: Records, settings: Settings) -> pd.DataFrame:
    """Each method on each ranker, with its paired gain over the static handbook and over GLOBE."""
    queries, rows = select(records["slates"], side="test").set_index("episode")["query"], []
    for ranker in dict.fromkeys([settings.ranker, *settings.held_out_rankers]):
        ranked = select(records["episodes"], ranker=ranker)
        for method in dict.fromkeys([*METHODS, *records["runs"].method]):
            row = {"method": method, "ranker": ranker, "held_out": ranker != settings.ranker}
            own, sizes = select(ranked, method=method), select(records["runs"], method=method)
            if own.empty:
                rows.append(row | {"status": "not tested"})
                continue
            row |= four_metrics(own) | {"queries": queries[own.episode].nunique()}
            row |= sizes[["behaviors", "active", "ranker_calls"]].mean().to_dict()
            row |= {"refused": (own.refused > 0).mean()}
            for other in ("static", "globe"):
                row |= columns(f"over_{other}", difference(ranked, "mrg", method, other))
            paper = published.GLOBE.mrg.get(method) if ranker == settings.ranker else None
            rows.append(row | {"published_mrg": paper, "status": "tested"})
    return pd.DataFrame(rows)


def training_of(records: Records, part: str, method: str = "globe") -> pd.DataFrame:
    """One method's rows of a part that follows training. Rows that name no method are GLOBE's."""
    return select(records[part].assign(method=records[part].get("method", "globe")), method=method)
