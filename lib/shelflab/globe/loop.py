"""GLOBE's training loop: play, credit, reflect, moderate, curate."""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Protocol

from shelflab.errors import ShelflabError
from shelflab.globe.episode import Draft, Editor, Episode, Ranker, judge, play
from shelflab.globe.handbook import Behavior, Handbook
from shelflab.models.local import vector
from shelflab.models.parallel import overlap
from shelflab.types import Field, Listing, Slate

SAME_MEANING = 0.9  # the cosine above which two instructions are taken to be one
MANY_FAILURES = 10


@dataclass(frozen=True)
class Proposal:
    """A Modify if it names the behavior that it `replaces`, and otherwise an Add."""

    name: str
    instruction: str
    fields: tuple[Field, ...]
    conflicts: tuple[str, ...] = ()
    replaces: str | None = None


Known = Behavior | Proposal


def counted(behavior: Behavior, episodes: Sequence[Episode]) -> Behavior:
    """Every behavior applied in an episode shares that episode's direction."""
    gains = [episode.gain for episode in episodes if behavior.id in episode.revision.behaviors]
    return replace(
        behavior,
        helpful=behavior.helpful + sum(gain > 0 for gain in gains),
        harmful=behavior.harmful + sum(gain < 0 for gain in gains),
        neutral=behavior.neutral + sum(gain == 0 for gain in gains),
    )


def credited(handbook: Handbook, episodes: Sequence[Episode]) -> Handbook:
    """Add a batch to every behavior's counts."""
    return handbook.updated(counted(behavior, episodes) for behavior in handbook.behaviors)


def retired(handbook: Handbook, before: Handbook, probation: int = 5) -> Handbook:
    """A behavior whose score is negative after its probation becomes inactive, unless it was just reworded.

    `before` is the handbook before the latest proposals were committed.
    """
    versions = {behavior.id: behavior.version for behavior in before.behaviors}
    failing = [b for b in handbook.behaviors if b.uses >= probation and b.score < 0 and b.version == versions.get(b.id)]
    return handbook.updated(replace(behavior, active=False) for behavior in failing)


def curate(handbook: Handbook, proposals: Sequence[Proposal]) -> Handbook:
    """The Curator: put proposals into the handbook. A modified behavior keeps its id and its counts."""
    for proposal in proposals:
        ids = {behavior.id for behavior in handbook.behaviors}
        if proposal.replaces is None:
            free = next(name for n in range(1, len(ids) + 2) if (name := f"B{n:03}") not in ids)
            old = Behavior(free, "", "", (), version=0)
        elif proposal.replaces in ids:
            old = handbook[proposal.replaces]
        else:
            continue
        conflicts = tuple(name for name in proposal.conflicts if name in ids and name != old.id)
        new = replace(old, name=proposal.name, instruction=proposal.instruction, fields=proposal.fields)
        handbook = handbook.updated([replace(new, conflicts=conflicts, version=old.version + 1)])
    return handbook


@dataclass(frozen=True)
class TwoStageModerator:
    """Rejects a proposal that is worded like a known behavior, or that `overlaps` says does the same job."""

    overlaps: Callable[[Proposal, Sequence[Known], Sequence[Episode]], bool]

    def review(self, handbook: Handbook, proposals: Sequence[Proposal], episodes: Sequence[Episode]) -> list[Proposal]:
        """A proposal is held against earlier proposals and every behavior but the one that it replaces."""
        distinct: dict[Proposal, list[Known]] = {}
        for proposal in proposals:
            known: list[Known] = [*(b for b in handbook.behaviors if b.id != proposal.replaces), *distinct]
            meaning = vector("moderator", proposal.instruction)
            if all(meaning @ vector("moderator", other.instruction) <= SAME_MEANING for other in known):
                distinct[proposal] = known
        fresh = overlap(lambda proposal: not self.overlaps(proposal, distinct[proposal], episodes), distinct)
        return list(compress(distinct, fresh))


class NoModerator:
    """The ablation: every proposal is accepted."""

    def review(self, handbook: Handbook, proposals: Sequence[Proposal], episodes: Sequence[Episode]) -> list[Proposal]:
        return list(proposals)


class Reflector(Protocol):
    def propose(self, handbook: Handbook, episodes: Sequence[Episode]) -> Sequence[Proposal]:
        """Adds and Modifies that a batch of training episodes suggests."""


class Moderator(Protocol):
    def review(self, handbook: Handbook, proposals: Sequence[Proposal], episodes: Sequence[Episode]) -> list[Proposal]:
        """The proposals that are not redundant."""


@dataclass(frozen=True)
class Step:
    """One batch of training, and the handbook after it."""

    episodes: list[Episode]
    handbook: Handbook
    rejected: Sequence[Proposal] = ()


@dataclass(frozen=True)
class Curious:
    """Any editor, with the behaviors in an order drawn from their records (Thompson sampling).

    An editor tends to take the first that it is offered. This way each behavior gets its turn, and good ones more.
    """

    editor: Editor

    def draft(self, query: str, listing: Listing, behaviors: Sequence[Behavior]) -> Draft:
        def luck(behavior: Behavior) -> float:
            chance = random.Random(f"{query}/{listing.id}/{behavior.id}")
            counts = behavior.helpful + 2, behavior.harmful, behavior.neutral  # hopeful, so that a new one is tried
            helpful, harmful, neutral = (chance.gammavariate(count + 1, 1) for count in counts)
            return (helpful - harmful) / (helpful + harmful + neutral)

        return self.editor.draft(query, listing, sorted(behaviors, key=luck, reverse=True))


def _mostly_sound(episodes: list[Episode]) -> list[Episode]:
    failed = sum(episode.failed for episode in episodes)
    if failed >= max(MANY_FAILURES, len(episodes) / 2):
        raise ShelflabError(
            f"Stopped: {failed} of {len(episodes)} episodes failed, because the ranking left out the target "
            "or a model gave no usable reply. Choose a stronger model."
        )
    return episodes


def evaluate(
    slates: Sequence[Slate], handbook: Handbook, editor: Editor, ranker: Ranker, guarded: bool = True
) -> list[Episode]:
    """Play every slate with the handbook fixed."""
    return _mostly_sound(overlap(lambda s: play(s, handbook, editor, ranker, guarded), slates, "Episodes"))


def train(
    batches: Iterable[Sequence[Slate]],
    handbook: Handbook,
    editor: Editor,
    ranker: Ranker,
    reflector: Reflector,
    moderator: Moderator,
    *,
    guarded: bool = True,
    explore: Callable[[Sequence[Slate], Handbook, Editor, Ranker, bool], list[Episode]] = evaluate,
    feedback: Callable[[list[Episode]], list[Episode]] = lambda episodes: episodes,
    retire: Callable[[Handbook, Handbook], Handbook] = retired,
) -> list[Step]:
    """Evolve a handbook. The defaults are the published method, and a variant replaces one of them."""
    steps = []
    for batch in batches:
        played = explore(batch, handbook, Curious(editor), ranker, guarded)
        episodes = feedback([episode for episode in played if not episode.failed])
        handbook = credited(handbook, episodes)
        proposals = reflector.propose(handbook, episodes)
        accepted = moderator.review(handbook, proposals, episodes)
        handbook = retire(curate(handbook, accepted), handbook)
        steps.append(Step(played, handbook, [p for p in proposals if p not in accepted]))
    return steps


def rerank(episodes: Sequence[Episode], ranker: Ranker) -> list[Episode]:
    """The same rewrites, in front of another ranker."""
    again = overlap(lambda e: e if e.failed else judge(e.slate, e.revision, ranker), episodes, "Reranking")
    return _mostly_sound(again)
