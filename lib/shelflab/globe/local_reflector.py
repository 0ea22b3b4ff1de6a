"""The rule-based Reflector. It asks what the edits that gained rank had in common."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shelflab.globe.episode import Episode
from shelflab.globe.handbook import Behavior, Handbook
from shelflab.globe.local_editor import lines_of, nearness, rules_of
from shelflab.globe.local_rules import CONDITIONS, read, split_condition
from shelflab.globe.loop import Proposal
from shelflab.types import Field

# Ways to aim each field at the query, in the order in which they are tried.
AIMED: dict[Field, dict[str, str]] = {
    "title": {"Matching title": "Add wording about the shopper's query to the end of the title."},
    "features": {
        "Highlights": "Summarize what is said about the shopper's query in a new first bullet.",
        "Sorted features": "Sort the bullet points by relevance to the shopper's query.",
    },
    "description": {"Matching opening": "Open the description with the sentence about the shopper's query."},
}


def association(traits: Sequence[float], gains: Sequence[float]) -> float:
    """How far a trait goes with rising and not falling, as a z score: with shuffled gains, mean 0 and variance 1."""
    directions = np.sign(gains)
    if len(set(traits)) < 2 or len(set(directions)) < 2:
        return 0.0
    return float(np.corrcoef(traits, directions)[0, 1] * (len(gains) - 1) ** 0.5)


def _aiming_pays(episodes: Sequence[Episode]) -> float:
    """Did the edits that rose bring their listings nearer the query than the other edits did?"""
    edits = [e for e in episodes if e.revision.behaviors and e.slate.query]
    moves = [
        nearness(e.slate.query, e.revision.listing.text) - nearness(e.slate.query, e.slate.target.text) for e in edits
    ]
    return association(moves, [e.gain for e in edits])


def _best_condition(behavior: Behavior, episodes: Sequence[Episode]) -> tuple[str, float, float]:
    """The condition under which a behavior did best, the evidence for it, and the total gain where it did not hold."""
    used = [e for e in episodes if behavior.id in e.revision.behaviors]
    gains, found = [e.gain for e in used], []
    for condition, holds in CONDITIONS.items():
        held = [holds(e.slate.query, e.slate.target) for e in used]
        outside = sum(gain for gain, inside in zip(gains, held, strict=True) if not inside)
        found.append((condition, association(held, gains), outside))
    return max(found, key=lambda finding: finding[1])


def narrowed(behavior: Behavior, episodes: Sequence[Episode]) -> str:
    """The instruction, held to the condition under which it did best, however weak the evidence."""
    condition, _, _ = _best_condition(behavior, episodes)
    bare = [split_condition(line)[1] for line in lines_of(behavior)]
    return "\n".join(f"When {condition}, {line[0].lower()}{line[1:]}" for line in bare)


def _repairs(handbook: Handbook, episodes: Sequence[Episode], least: float) -> list[Proposal]:
    """A Modify for each behavior that loses rank outside some condition, the best supported first."""
    found = []
    for b in handbook.active:
        _, evidence, outside = _best_condition(b, episodes)
        if evidence >= least and outside < 0 and any(rule for _, rule in rules_of(b)):
            found.append((evidence, Proposal(b.name, narrowed(b, episodes), b.fields, b.conflicts, replaces=b.id)))
    return [proposal for _, proposal in sorted(found, key=lambda pair: -pair[0])]


def _untried(handbook: Handbook) -> list[Proposal]:
    """For each field, the first way of aiming it at the query that the handbook has never held."""
    known = {rule for behavior in handbook.behaviors for _, rule in rules_of(behavior)}
    new = [
        [Proposal(name, way, (field,)) for name, way in ways.items() if read(way, (field,)) not in known]
        for field, ways in AIMED.items()
    ]
    return [proposals[0] for proposals in new if proposals]


@dataclass(frozen=True)
class LocalReflector:
    """Aims the fields at the query once edits show that this pays, and narrows behaviors that lose rank."""

    add_evidence: float = 1.64  # the z score that chance passes one time in twenty
    modify_evidence: float = 2.4  # the same, for the best of six conditions
    modifies: int = 2

    def propose(self, handbook: Handbook, episodes: Sequence[Episode]) -> list[Proposal]:
        adds = _untried(handbook) if _aiming_pays(episodes) >= self.add_evidence else []
        return [*_repairs(handbook, episodes, self.modify_evidence)[: self.modifies], *adds]
