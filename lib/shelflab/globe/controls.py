"""Roles and feedback that should not work, to show what the real ones add."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from shelflab.globe.episode import Draft, Episode
from shelflab.globe.handbook import Behavior, Handbook
from shelflab.globe.loop import Proposal
from shelflab.text import stem, stems, words
from shelflab.types import Listing


def shuffled(episodes: list[Episode]) -> list[Episode]:
    """Give each episode another's ranking and gain, which leaves nothing to learn."""
    donors = random.Random(repr([e.slate.target.id for e in episodes])).sample(episodes, len(episodes))
    return [replace(e, order=d.order, before=d.before, after=d.after) for e, d in zip(episodes, donors, strict=True)]


def _prefixed(text: str, listing: Listing, behaviors: Sequence[Behavior]) -> Draft:
    """Put text before the title, crediting the first behavior that may touch it."""
    excuse = [behavior.id for behavior in behaviors if "title" in behavior.fields][:1]
    return Draft(replace(listing, title=f"{text} - {listing.title}") if text else listing, excuse)


class StuffingEditor:
    """Pastes the whole query into the title, true or not."""

    def draft(self, query: str, listing: Listing, behaviors: Sequence[Behavior]) -> Draft:
        return _prefixed(query, listing, behaviors)


class CrudeEditor:
    """Pastes the query's words that occur anywhere in the listing, whatever they meant there."""

    def draft(self, query: str, listing: Listing, behaviors: Sequence[Behavior]) -> Draft:
        return _prefixed(" ".join(w for w in words(query) if stem(w) in stems(listing.text)), listing, behaviors)


def placebo(behavior: Behavior, episodes: Sequence[Episode]) -> str:
    return behavior.instruction


@dataclass(frozen=True)
class ForcedReflector:
    """Rewords the behaviors that did worst in a batch, or `best`, whatever the evidence. Each has one turn."""

    reword: Callable[[Behavior, Sequence[Episode]], str] = placebo
    best: bool = False
    modifies: int = 2

    def propose(self, handbook: Handbook, episodes: Sequence[Episode]) -> list[Proposal]:
        rates = {}
        for behavior in handbook.active:
            rose = [episode.gain > 0 for episode in episodes if behavior.id in episode.revision.behaviors]
            if len(rose) >= 10 and behavior.version == 1:
                rates[behavior] = sum(rose) / len(rose)
        picked = sorted(rates, key=lambda behavior: rates[behavior], reverse=self.best)[: self.modifies]
        return [Proposal(b.name, self.reword(b, episodes), b.fields, b.conflicts, replaces=b.id) for b in picked]
