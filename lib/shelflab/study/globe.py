"""What GLOBE's notebooks share: the episodes, and one way to train, cost and test a method."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import batched
from math import inf, nan
from typing import Any

import pandas as pd

from shelflab import cast, globe
from shelflab.data import splits
from shelflab.globe import SEED_HANDBOOK, Episode, Handbook, Step, sign_test
from shelflab.globe.loop import retired
from shelflab.globe.plus import Choosy
from shelflab.models.local import is_cut
from shelflab.models.work import Meter
from shelflab.profiles import Settings
from shelflab.study import inputs
from shelflab.study.compare import select
from shelflab.types import Listing, Slate


def episodes_of(settings: Settings) -> splits.Splits:
    developing = settings.query_split == "development"
    sizes = settings.test_episodes if developing else settings.dev_episodes, settings.test_episodes
    if settings.globe_data == "egeo" and not settings.queries:
        found = splits.split_egeo(*sizes)
    else:
        found = splits.split(inputs.dataset(settings.globe_data, settings), *sizes)
    return found.without_test(settings.dev_episodes) if developing else found


def frame(episodes: Sequence[Episode], **labels: object) -> pd.DataFrame:
    """Episodes as records: ids and numbers, with no text. A failed episode has no gain."""
    return pd.DataFrame(
        {"episode": n, "group": e.slate.group, "category": e.slate.category, "target": e.slate.target.id}
        | {"before": nan if e.before is None else float(e.before), "gain": float(e.gain)}
        | {"behaviors": " ".join(e.revision.behaviors), "refused": len(e.revision.refused)}
        | {"out_of_scope": len(e.revision.out_of_scope), "declined": len(e.revision.declined)}
        for n, e in enumerate(episodes)
    ).assign(**labels)


def cost(meter: Meter) -> dict[str, float]:
    return {"work": meter.work(), "calls": meter.calls(), "ranker_calls": meter.calls("ranker")}


class Unranked:
    """In a ranker's place, to get a method's edits and their cost apart from our measuring of them."""

    def rank(self, query: str, listings: Sequence[Listing]) -> range:
        return range(len(listings))


@dataclass(frozen=True)
class Bench:
    """The settings, roles and episodes: all that a method needs to be trained and tested."""

    settings: Settings
    roles: cast.GlobeRoles
    splits: splits.Splits

    @staticmethod
    def of(settings: Settings, **changes: object) -> Bench:
        """With the profile's roles in place of any that are set by import path, and the guard as in training."""
        guard = settings.guard and not settings.also_unguarded
        settings = inputs.baseline(settings, "globe").model_copy(update={"guard": guard} | changes)
        return Bench(settings, cast.globe_roles(settings), episodes_of(settings))

    @property
    def seeds(self) -> range:
        return range(self.settings.seed, self.settings.seed + self.settings.seeds)

    def with_roles(self, **roles: Any) -> Bench:
        return replace(self, roles=self.roles._replace(**roles))

    def with_own_roles(self, settings: Settings) -> Bench | None:
        """With the roles that `settings` give by import path, if there are any."""
        own = inputs.own_roles(settings, "globe")
        return replace(self, roles=cast.globe_roles(self.settings.model_copy(update=own))) if own else None

    def training(self, seed: int) -> list[Slate]:
        return splits.draw(self.splits.train, self.settings.batches * self.settings.batch_size, seed)

    def train(
        self, method: str, seed: int, budget: float = inf, start: Handbook = SEED_HANDBOOK, **changes: Any
    ) -> Run:
        """Call `globe.train`, counting its work. `changes` replace any of its roles or functions."""
        slates, size, meter, costs = self.training(seed), self.settings.batch_size, Meter(), []

        def batches() -> Iterator[Sequence[Slate]]:
            for batch in batched(slates, size, strict=False):
                yield batch
                costs.append(cost(meter))
                if meter.work() * (1 + 1 / len(costs)) > budget:  # one more batch would pass it
                    return

        usual = {"guarded": self.settings.guard, "retire": partial(retired, probation=self.settings.probation)}
        arguments: dict[str, Any] = self.roles._asdict() | usual | changes
        with meter.running():
            steps = globe.train(batches(), start, **arguments)
        last = max(1, sum(spent["work"] <= budget for spent in costs))  # a batch that passed the budget is not used
        return Run(self, method, seed, steps[last - 1].handbook, costs[last - 1], steps[:last], costs[:last])

    def restored(self, runs: pd.DataFrame, **labels: object) -> list[Run]:
        """The runs that have these labels, from their records."""
        rows = select(runs, **labels).to_dict("records")
        return [Run(self, row["method"], row["seed"], Handbook.from_json(row["handbook"])) for row in rows]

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
    """One method with one seed: its frozen handbook, what that cost, and each step with the cost so far."""

    bench: Bench
    method: str
    seed: int
    handbook: Handbook
    cost: dict[str, float] = field(default_factory=lambda: cost(Meter()))
    steps: Sequence[Step] = ()
    costs: Sequence[dict[str, float]] = ()

    def edits(self, slates: Sequence[Slate] = ()) -> list[Episode]:
        """The test episodes, or these `slates`, edited and not yet ranked."""
        bench = self.bench
        return globe.evaluate(
            slates or bench.splits.test, self.handbook, bench.roles.editor, Unranked(), bench.settings.guard
        )

    def test(self, slates: Sequence[Slate] = (), **labels: object) -> pd.DataFrame:
        """The records of those edits before the training ranker."""
        played = globe.rerank(self.edits(slates), self.bench.roles.ranker)
        return frame(played, method=self.method, seed=self.seed).assign(**labels)

    def ranked_by_all(self, edits: Sequence[Episode], **labels: object) -> pd.DataFrame:
        """The records of some edits before the training ranker, and before each held-out one that can be asked."""
        settings, frames = self.bench.settings, []
        for name in filter(settings.is_available, dict.fromkeys([settings.ranker, *settings.held_out_rankers])):
            shown = edits if name == settings.ranker else edits[: settings.held_out_episodes]
            frames.append(frame(globe.rerank(shown, cast.ranker(name, settings)), ranker=name))
        return pd.concat(frames).assign(method=self.method, seed=self.seed, **labels)

    def choosy(self) -> Run:
        """With GLOBE+'s editor, which consults the ranker and the guard."""
        editor = Choosy(self.bench.roles.editor, self.bench.roles.ranker)
        return replace(self, bench=self.bench.with_roles(editor=editor))

    def checkpoints(self) -> list[Run]:
        """This run as it stood after each batch."""
        return [replace(self, handbook=s.handbook, cost=c) for s, c in zip(self.steps, self.costs, strict=True)]

    def usage(self) -> pd.DataFrame:
        return sign_test.usage(SEED_HANDBOOK, self.steps).assign(method=self.method, seed=self.seed)

    def summary(self, **labels: object) -> dict[str, object]:
        sizes = {"behaviors": len(self.handbook.behaviors), "active": len(self.handbook.active)}
        names = {"method": self.method, "seed": self.seed}
        return {**names, **labels, **sizes, **self.cost, "handbook": self.handbook.to_json()}


def handbook_of(runs: pd.DataFrame, **labels: object) -> Handbook:
    return Handbook.from_json(select(runs, **labels).handbook.iloc[0])
