"""GLOBE+: test each proposal before it joins the handbook, and choose among drafts when the handbook is used."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from shelflab import guard
from shelflab.globe.chat import ChatReflector
from shelflab.globe.chat_editor import ChatEditor
from shelflab.globe.episode import Draft, Editor, Episode, Ranker, Revision, judge, play
from shelflab.globe.handbook import Behavior, Handbook
from shelflab.globe.loop import Proposal, Reflector, curate, evaluate
from shelflab.globe.seller_editor import SellerEditor
from shelflab.guard import tidy
from shelflab.models.parallel import overlap
from shelflab.types import Listing, Slate

DRAWS = 6  # Adds asked of a language model after each batch
HEATS = (0.25, 0.5, 1)  # the share of a batch's episodes that has been played when each heat ends


def lowest_quarter(
    slates: Sequence[Slate], handbook: Handbook, editor: Editor, ranker: Ranker, guarded: bool
) -> list[Episode]:
    """Play only the targets that rank lowest. They have room to rise, so their gains tell behaviors apart."""
    unedited = overlap(lambda slate: judge(slate, Revision(slate.target), ranker), slates)
    lowest = sorted(unedited, key=lambda episode: -(episode.before or 0))[: -(-len(slates) // 4)]
    return evaluate([episode.slate for episode in lowest], handbook, editor, ranker, guarded)


@dataclass(frozen=True)
class Race:
    """In the Moderator's place. Each proposal edits the batch's listings alone, so their gains are its own doing."""

    editor: Editor
    ranker: Ranker
    guarded: bool

    def _gain(self, proposal: Proposal, slate: Slate) -> float:
        alone = curate(Handbook(()), [replace(proposal, replaces=None)])
        return float(np.nan_to_num(play(slate, alone, self.editor, self.ranker, self.guarded).gain))

    def review(self, handbook: Handbook, proposals: Sequence[Proposal], episodes: Sequence[Episode]) -> list[Proposal]:
        """The worse half drop out after each heat. The winner gets in if it gained more than the handbook did."""
        totals, start = dict.fromkeys(proposals, 0.0), 0
        for end in (round(share * len(episodes)) for share in HEATS):
            heat = list(product(totals, (episode.slate for episode in episodes[start:end])))
            for (proposal, _), gain in zip(heat, overlap(lambda entry: self._gain(*entry), heat), strict=True):
                totals[proposal] += gain
            leaders = sorted(totals, key=totals.__getitem__, reverse=True)[: -(-len(totals) // 2)]
            totals, start = {proposal: totals[proposal] for proposal in leaders}, end
        return [proposal for proposal in list(totals)[:1] if totals[proposal] > sum(e.gain for e in episodes)]


def winner_alone(handbook: Handbook, before: Handbook) -> Handbook:
    """A proposal that won did so alone, so the behaviors that it beat are retired."""
    if handbook == before:
        return handbook
    return handbook.updated(replace(b, active=b not in before.behaviors) for b in handbook.behaviors)


def variant(editor: Editor, ranker: Ranker, reflector: Reflector, guarded: bool) -> dict[str, Any]:
    """The keyword arguments that turn a call of `globe.train` into GLOBE+."""
    reflector = replace(reflector, draws=DRAWS) if isinstance(reflector, ChatReflector) else reflector
    race = Race(editor, ranker, guarded)
    return {"explore": lowest_quarter, "reflector": reflector, "moderator": race, "retire": winner_alone}


@dataclass(frozen=True)
class Choosy:
    """GLOBE+'s editor when the guard is on. Of several drafts, it hands in the ranker's favourite that is faithful.

    That may be the listing as it was. A language model's titles are drafted as `optimize` drafts them.
    """

    editor: Editor
    ranker: Ranker

    def drafts(self, query: str, listing: Listing, behavior: Behavior) -> list[Listing]:
        if not (isinstance(self.editor, ChatEditor) and "title" in behavior.fields):
            return [self.editor.draft(query, listing, [behavior]).listing]
        if not tidy.wanted(query, listing.title):
            return []
        titles = SellerEditor(self.editor.chat).drafts(query, listing, replace(behavior, fields=("title",)))
        return [replace(listing, title=title) for title in titles if not tidy.fault(listing, "title", title, query)]

    def draft(self, query: str, listing: Listing, behaviors: Sequence[Behavior]) -> Draft:
        made_by = {version: b.id for b in behaviors[:2] for version in self.drafts(query, listing, b)}
        versions = list(dict.fromkeys([listing, *made_by]))
        for place in self.ranker.rank(query, versions) if len(versions) > 1 else []:
            if place == 0:
                break
            if not guard.enforce(listing, versions[place], query)[1]:
                return Draft(versions[place], [made_by[versions[place]]])
        return Draft(listing)
