"""The local editor. It never asks the ranker."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from shelflab.data.types import Listing
from shelflab.globe.curator import Proposal
from shelflab.globe.episode import Draft, Episode
from shelflab.globe.handbook import Behavior
from shelflab.globe.local.operations import apply
from shelflab.globe.local.rules import CONDITIONS, Rule, read, split_condition
from shelflab.globe.moderator import Known


def lines_of(behavior: Known) -> list[str]:
    return [line.strip() for line in behavior.instruction.splitlines() if line.strip()]


def rules_of(behavior: Known) -> list[tuple[str, Rule | None]]:
    """The condition and the rule of each line of its instruction."""
    return [(split_condition(line)[0], read(line, tuple(behavior.fields))) for line in lines_of(behavior)]


@dataclass(frozen=True)
class LocalEditor:
    """Gives each field to the first behavior that finds something to work with, so it uses three at most."""

    title_limit: int = 200

    def draft(self, query: str, listing: Listing, behaviors: Sequence[Behavior]) -> Draft:
        settled: dict[str, Any] = {}
        used: dict[str, Behavior] = {}
        for behavior in behaviors:
            if any(map(behavior.conflicts_with, used.values())):
                continue
            for condition, rule in reversed(rules_of(behavior)):  # in a prompt, a later line overrules an earlier
                if not rule or rule.field in settled or (condition and not CONDITIONS[condition](query, listing)):
                    continue
                if new := apply(rule, query, listing, self.title_limit):
                    settled[rule.field] = new
                    if new != getattr(listing, rule.field):
                        used[behavior.id] = behavior
        declined = [behavior.id for behavior in behaviors if not all(rule for _, rule in rules_of(behavior))]
        return Draft(replace(listing, **settled), list(used), declined)


def same_edits(proposal: Proposal, known: Sequence[Known], episodes: Sequence[Episode]) -> bool:
    """The Moderator's second stage: does something known make the proposal's edit on most listings?"""

    def edits(entry: Known) -> set[tuple[int, Listing]]:
        alone = [Behavior("", "", entry.instruction, entry.fields)]
        slates = [episode.slate for episode in episodes[:40]]
        drafts = [LocalEditor().draft(slate.query, slate.target, alone) for slate in slates]
        return {(n, draft.listing) for n, draft in enumerate(drafts) if draft.behaviors}

    new = edits(proposal)
    rivals = (entry for entry in known if set(entry.fields) & set(proposal.fields))
    return any(len(new & edits(entry)) > 0.6 * len(new) for entry in rivals)
