"""GLOBE+: other functions for the same loop, which rank fewer slates and give each behavior its own credit."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from shelflab.errors import FailedCall
from shelflab.globe.episode import Editor, Episode, Ranker, Revision, edit
from shelflab.globe.handbook import SEED_HANDBOOK, Behavior, Handbook
from shelflab.globe.loop import counted
from shelflab.models.parallel import overlap
from shelflab.types import Slate

CROWD = 4  # edits in one shared slate
PROOF = 0.5  # standard errors from zero
SHRINKAGE = 10.0  # as if each behavior had this many extra uses that gained nothing


def crowds(slates: Sequence[Slate], size: int = CROWD) -> list[list[Slate]]:
    """Episodes gathered by query, at most `size` together."""
    queries = defaultdict(list)
    for slate in slates:
        queries[slate.query].append(slate)
    return [own[start : start + size] for own in queries.values() for start in range(0, len(own), size)]


def _ranked_together(crowd: Sequence[Slate], revisions: Sequence[Revision], ranker: Ranker) -> list[Episode]:
    """Rank one slate with several rewrites in it. Each gains the unedited rivals that it passes."""
    query, candidates = crowd[0].query, crowd[0].candidates
    edited = {s.position: r.listing for s, r in zip(crowd, revisions, strict=True) if r.listing != s.target}
    old = new = tuple(ranker.rank(query, candidates))
    if edited:
        new = tuple(ranker.rank(query, [edited.get(n, listing) for n, listing in enumerate(candidates)]))

    def episode(slate: Slate, revision: Revision) -> Episode:
        if slate.position not in old or slate.position not in new:
            return Episode(slate, revision)
        was, now = (len(set(order[: order.index(slate.position)]) - edited.keys()) for order in (old, new))
        before = old.index(slate.position)
        return Episode(slate, revision, old, before, before - (was - now if slate.position in edited else 0))

    return list(map(episode, crowd, revisions))


@dataclass(frozen=True)
class Crowded:
    """Play a batch with up to `size` edits in each ranked slate, where the published loop ranks one at a time."""

    size: int = CROWD

    def __call__(
        self, slates: Sequence[Slate], handbook: Handbook, editor: Editor, ranker: Ranker, guarded: bool
    ) -> list[Episode]:
        def revise(slate: Slate) -> Revision:
            return edit(slate.query, slate.target, handbook, editor, guarded)

        def play(crowd: list[Slate]) -> list[Episode]:
            try:
                return _ranked_together(crowd, overlap(revise, crowd), ranker)
            except FailedCall:
                return [Episode(slate, Revision(slate.target)) for slate in crowd]

        return [episode for episodes in overlap(play, crowds(slates, self.size)) for episode in episodes]


@dataclass(frozen=True)
class Effect:
    """What an instruction adds to the gain where it is applied. An untried one could be anything."""

    mean: float = 0.0
    error: float = 1.0
    uses: int = 0


def regress(applied: Sequence[set[str]], gains: Sequence[float]) -> defaultdict[str, Effect]:
    """Ridge regression of episodes' gains on the instructions applied in them."""
    names, y = sorted(set().union(*applied)), np.array(gains)
    if not names:
        return defaultdict(Effect)
    x = np.array([[name in used for name in names] for used in applied], dtype=float)
    inverse = np.linalg.inv(x.T @ x + SHRINKAGE * np.eye(len(names)))
    means = inverse @ x.T @ y
    errors = np.sqrt(np.diag(inverse)) * np.std(y - x @ means)
    effects = map(Effect, means.round(6).tolist(), errors.tolist(), x.sum(axis=0).astype(int).tolist())
    return defaultdict(Effect, zip(names, effects, strict=True))


@dataclass
class Regression:
    """Credit from all the episodes so far, in place of shared credit. One instance serves one run."""

    reverts: bool = True
    applied: list[set[str]] = field(default_factory=list)
    gains: list[float] = field(default_factory=list)
    chances: Counter[str] = field(default_factory=Counter)  # the episodes for which a wording was in force
    wordings: defaultdict[str, list[Behavior]] = field(default_factory=lambda: defaultdict(list))

    def __call__(self, handbook: Handbook, episodes: Sequence[Episode]) -> Handbook:
        """Give each behavior its best wording so far. It is active while it might plausibly help."""
        self.applied += [{handbook[name].instruction for name in e.revision.behaviors} for e in episodes]
        self.gains += [episode.gain for episode in episodes]
        effects = regress(self.applied, self.gains)

        def total(wording: Behavior) -> float:
            """What it adds to the average episode, counting those that it passes over."""
            effect = effects[wording.instruction]
            return effect.mean * effect.uses / max(1, self.chances[wording.instruction])

        judged = []
        for now in handbook.behaviors:
            self.chances[now.instruction] += len(episodes)
            self.wordings[now.id].append(now)
            best = max(reversed(self.wordings[now.id]), key=total) if self.reverts else now
            if best.instruction != now.instruction:
                now = replace(now, instruction=best.instruction, fields=best.fields, version=now.version + 1)
            effect = effects[now.instruction]
            judged.append(replace(counted(now, episodes), effect=effect.mean, active=effect.mean + effect.error >= 0))
        return handbook.updated(judged)

    def proven(self, handbook: Handbook) -> Handbook:
        """The handbook to freeze. A starting behavior stays unless it harmed; any other must be seen to help."""
        effects, trusted = regress(self.applied, self.gains), {b.instruction for b in SEED_HANDBOOK.behaviors}

        def stays(wording: str) -> bool:
            effect = effects[wording]
            return effect.mean >= -PROOF * effect.error if wording in trusted else effect.mean > PROOF * effect.error

        return handbook.updated(replace(b, active=stays(b.instruction)) for b in self(handbook, []).behaviors)


def variant(shared: int = CROWD, reverts: bool = True) -> dict[str, Any]:
    """The keyword arguments that turn one call of `globe.train` into GLOBE+."""
    credit = Regression(reverts)
    return {"explore": Crowded(shared), "credit": credit, "retire": lambda book, _: book, "freeze": credit.proven}
