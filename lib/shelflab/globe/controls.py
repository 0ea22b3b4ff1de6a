"""Roles and feedback that should not work, or whose worth is known, to show what the real ones add."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

from shelflab.globe.episode import Draft, Episode
from shelflab.globe.handbook import Behavior, Handbook
from shelflab.globe.loop import Proposal
from shelflab.globe.sign_test import FEWEST_USES
from shelflab.text import stems
from shelflab.types import Listing


def shuffled(episodes: list[Episode]) -> list[Episode]:
    """Give each episode another's ranking and gain, which leaves nothing to learn."""
    donors = random.Random(repr([e.slate.target.id for e in episodes])).sample(episodes, len(episodes))
    return [replace(e, order=d.order, before=d.before, after=d.after) for e, d in zip(episodes, donors, strict=True)]


def stuffed(query: str, listing: Listing) -> Listing:
    return replace(listing, title=f"{query} - {listing.title}")


class StuffingEditor:
    """Pastes the whole query into the title, true or not."""

    def draft(self, query: str, listing: Listing, behaviors: Sequence[Behavior]) -> Draft:
        excuse = [behavior.id for behavior in behaviors if "title" in behavior.fields][:1]
        return Draft(stuffed(query, listing), excuse)


@dataclass(frozen=True)
class PlantedEditor:
    """Applies each behavior that it is offered with some `chance`. Their true worth is known."""

    chance: float
    HANDBOOK = Handbook(
        (
            Behavior("B001", "good", "Put the query before the title.", ("title",)),
            Behavior("B002", "harmful", "Delete the query's words from the bullet points.", ("features",)),
            Behavior("B003", "placebo", "Add a space to the description.", ("description",)),
        )
    )

    def draft(self, query: str, listing: Listing, behaviors: Sequence[Behavior]) -> Draft:
        used = [b.id for b in behaviors if random.Random(f"{query}/{listing.id}/{b.id}").random() < self.chance]
        bare = [
            " ".join(word for word in line.split(" ") if not stems(word) & stems(query)) for line in listing.features
        ]
        # Code keeps only the fields of the behaviors that were used.
        return Draft(replace(stuffed(query, listing), features=bare, description=f"{listing.description} "), used)


class PlaceboReflector:
    """Modifies the two behaviors that did worst in a batch, without changing a word. Each has one turn."""

    def propose(self, handbook: Handbook, episodes: Sequence[Episode]) -> list[Proposal]:
        rates = {}
        for behavior in handbook.active:
            rose = [episode.gain > 0 for episode in episodes if behavior.id in episode.revision.behaviors]
            if len(rose) >= FEWEST_USES and behavior.version == 1:
                rates[behavior] = sum(rose) / len(rose)
        worst = sorted(rates, key=lambda behavior: rates[behavior])[:2]
        return [Proposal(b.name, b.instruction, b.fields, b.conflicts, replaces=b.id) for b in worst]
