"""GLOBE's training loop, and evaluation with the handbook frozen."""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from shelflab.data.types import Listing, Slate
from shelflab.errors import ShelflabError
from shelflab.globe.curator import Proposal, credited, curate, retired
from shelflab.globe.episode import Draft, Editor, Episode, Ranker, judge, play
from shelflab.globe.handbook import Behavior, Handbook
from shelflab.models.parallel import overlap

MANY_FAILURES = 10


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
    credit: Callable[[Handbook, Sequence[Episode]], Handbook] = credited,
    retire: Callable[[Handbook, Handbook], Handbook] = retired,
) -> list[Step]:
    """Evolve a handbook. The defaults are the published method, and a variant replaces one of them."""
    steps = []
    for batch in batches:
        played = explore(batch, handbook, Curious(editor), ranker, guarded)
        episodes = feedback([episode for episode in played if not episode.failed])
        handbook = credit(handbook, episodes)
        proposals = reflector.propose(handbook, episodes)
        accepted = moderator.review(handbook, proposals, episodes)
        handbook = retire(curate(handbook, accepted), handbook)
        steps.append(Step(played, handbook, [p for p in proposals if p not in accepted]))
    return steps


def rerank(episodes: Sequence[Episode], ranker: Ranker) -> list[Episode]:
    """The same rewrites, in front of another ranker."""
    again = overlap(lambda e: e if e.failed else judge(e.slate, e.revision, ranker), episodes, "Reranking")
    return _mostly_sound(again)
