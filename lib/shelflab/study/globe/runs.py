"""Train one method with one seed, counting its ranker calls, and score the handbook that results."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import inf
from typing import Any

import pandas as pd

from shelflab.data.splits import Splits, draw
from shelflab.data.types import Slate
from shelflab.globe import SEED_HANDBOOK, Episode, Handbook, Step, evaluate, plus, rerank, train
from shelflab.globe.chat import ChatReflector, ChatReviser
from shelflab.globe.curator import retired
from shelflab.globe.metrics import frame
from shelflab.globe.prompt_opt import LineReviser, as_handbook, optimise_prompt
from shelflab.globe.rankers import Counted
from shelflab.models.local import is_cut
from shelflab.profiles import Settings
from shelflab.study import inputs
from shelflab.study.globe import cast

BUDGETS = (0.25, 0.5, 1.0)  # shares of GLOBE's ranker calls
PLUS_IDEAS = ("crowds", "regression", "reverting")


@dataclass(frozen=True)
class Run:
    steps: list[Step]
    handbook: Handbook
    calls: int = 0

    def summary(self, **labels: object) -> dict[str, object]:
        sizes = {"behaviors": len(self.handbook.behaviors), "active": len(self.handbook.active)}
        return labels | sizes | {"ranker_calls": self.calls, "handbook": self.handbook.to_json()}


def batches(
    slates: Sequence[Slate], size: int, spent: Callable[[], int], budget: float, crowd: int = 1
) -> Iterator[list[Slate]]:
    """Batches of `size`, cut short so that the calls cannot pass `budget` even if every listing is edited."""
    ranked: set[str] = set()
    for start in range(0, len(slates), size):
        batch, room, targets = [], budget - spent(), Counter[str]()
        for slate in slates[start : start + size]:
            room -= (slate.query not in ranked) + (targets[slate.query] % crowd == 0)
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
    """A cast, its episodes and the settings: all that a method needs to be trained and tested."""

    settings: Settings
    roles: cast.Cast
    splits: Splits

    @staticmethod
    def of(settings: Settings) -> "Bench":
        settings = inputs.baseline(settings, "globe")
        return Bench(settings, cast.roles(settings), cast.episodes(settings))

    def recast(self, **roles: Any) -> "Bench":
        return replace(self, roles=replace(self.roles, **roles))

    @property
    def seeds(self) -> range:
        return range(self.settings.seed, self.settings.seed + self.settings.seeds)

    def training(self, seed: int) -> list[Slate]:
        return draw(self.splits.train, self.settings.batches * self.settings.batch_size, seed)

    def by_query(self, seed: int) -> list[Slate]:
        """The same episodes, with each query's together. On part of a budget, that saves unedited rankings."""
        return [slate for crowd in plus.crowds(self.training(seed)) for slate in crowd]

    def train(
        self,
        slates: Sequence[Slate],
        budget: float = inf,
        crowd: int = 1,
        start: Handbook = SEED_HANDBOOK,
        **variant: Any,
    ) -> Run:
        """GLOBE's loop with this cast, and with the settings' batch size, probation and guard."""
        roles, ranker, settings = self.roles, Counted(self.roles.ranker), self.settings
        feed = batches(slates, settings.batch_size, lambda: len(ranker.slates), budget, crowd)
        variant.setdefault("retire", partial(retired, probation=settings.probation))
        variant.setdefault("guarded", settings.guard)
        steps = train(feed, start, roles.editor, ranker, roles.reflector, roles.moderator, **variant)
        return Run(steps, steps[-1].handbook if steps else start, len(ranker.slates))

    def globe(self, seed: int, budget: float = inf, **variant: Any) -> Run:
        return self.train(self.training(seed) if budget == inf else self.by_query(seed), budget, **variant)

    def globe_plus(self, seed: int, budget: float = inf, without: str = "") -> Run:
        """On the same episodes as GLOBE, so that it makes no more editor calls."""
        slates = self.by_query(seed)
        explore = plus.Crowded(1 if without == "crowds" else plus.CROWD)
        if without == "regression":
            return self.train(slates, budget, explore.size, explore=explore)
        credit = plus.Regression(reverts=without != "reverting")
        run = self.train(slates, budget, explore.size, explore=explore, credit=credit, retire=lambda book, _: book)
        return replace(run, handbook=credit.proven(run.handbook, SEED_HANDBOOK))

    def prompt_opt(self, seed: int, budget: float) -> Run:
        """It starts from the seed behaviors' text. Half of each round goes to validation."""
        reflector, ranker = self.roles.reflector, Counted(self.roles.ranker)
        revise = ChatReviser(reflector.chat) if isinstance(reflector, ChatReflector) else LineReviser(reflector)
        size = max(1, self.settings.batch_size // 2)
        validation, slates = self.splits.dev[:size], self.training(seed)
        feed = batches(slates, size, lambda: len(ranker.slates), budget - size)
        prompt = "\n".join(behavior.instruction for behavior in SEED_HANDBOOK.behaviors)
        steps = optimise_prompt(feed, validation, prompt, self.roles.editor, ranker, revise, self.settings.guard)
        return Run(steps, steps[-1].handbook if steps else as_handbook(prompt), len(ranker.slates))

    def best_single_edit(self) -> Run:
        """The seed behavior that does best alone on the development episodes."""
        ranker = Counted(self.roles.ranker)
        alone = [Handbook((behavior,)) for behavior in SEED_HANDBOOK.behaviors]
        best = max(alone, key=lambda h: frame(self.recast(ranker=ranker).play(h, self.splits.dev)).gain.mean())
        return Run([], best, len(ranker.slates))

    def play(self, handbook: Handbook, slates: Sequence[Slate]) -> list[Episode]:
        return evaluate(slates, handbook, self.roles.editor, self.roles.ranker, self.settings.guard)

    def test(self, handbook: Handbook, **labels: object) -> pd.DataFrame:
        return frame(self.play(handbook, self.splits.test)).assign(**labels)

    def test_everywhere(self, handbook: Handbook, **labels: object) -> pd.DataFrame:
        """On the training ranker and then, with the same rewrites, on each held-out ranker that has its key."""
        settings, episodes = self.settings, self.play(handbook, self.splits.test)
        frames = [frame(episodes).assign(ranker=settings.ranker)]
        for name in settings.held_out_rankers:
            if name != settings.ranker and inputs.is_available(name, settings):
                again = rerank(episodes[: settings.held_out_episodes], cast.ranker(name, settings))
                frames.append(frame(again).assign(ranker=name))
        return pd.concat(frames).assign(**labels)


def describe(bench: Bench) -> pd.DataFrame:
    """What is known of each episode before any method plays it. Queries are numbered, not quoted."""
    sides = {"train": bench.training(bench.settings.seed), "dev": bench.splits.dev, "test": bench.splits.test}
    rows = [
        {"side": side, "episode": n, "query": s.query, "group": s.group, "category": s.category}
        | {"target": s.target.id, "cut": is_cut(s.target)}
        for side, slates in sides.items()
        for n, s in enumerate(slates)
    ]
    slates = pd.DataFrame(rows)
    return slates.assign(query=pd.factorize(slates["query"])[0])
