"""The local Reflector: contrasts within a batch, written up as English instructions."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from statistics import fmean

import numpy as np

from shelflab.data.types import FIELDS, Field, Listing
from shelflab.globe.curator import Proposal
from shelflab.globe.episode import Episode
from shelflab.globe.handbook import Behavior, Handbook
from shelflab.globe.local.editor import rules_of
from shelflab.globe.local.operations import parts
from shelflab.globe.local.rules import CONDITIONS, QUERY, WORDINGS, Rule, coverage, read, write
from shelflab.guard import liftable_phrases
from shelflab.text import stem, stems, words

Finding = tuple[float, Rule]  # how strong the evidence is, as a t statistic, and the rule that it suggests


def _t(differences: Sequence[float]) -> float:
    values = np.array(differences)
    return float(values.mean() * len(values) ** 0.5 / (values.std() + 0.02)) if len(values) > 3 else 0.0


def _contrast(first: Sequence[float], second: Sequence[float]) -> float:
    """Welch's t, softened so that a few equal gains do not look like proof."""
    if min(len(first), len(second)) < 2:
        return 0.0
    noise = sum((np.var(gains) + 0.5) / len(gains) for gains in (first, second)) ** 0.5
    return float((np.mean(first) - np.mean(second)) / noise)


@lru_cache(maxsize=20_000)
def _stems(listing: Listing, field: Field) -> frozenset[str]:
    return stems(" ".join(parts(listing, field)))


def _trait(operation: str, field: Field, query: str, listing: Listing) -> float:
    """How far a listing already looks as this operation, aimed at the query, would leave it."""
    pieces = parts(listing, field)
    if operation == "trim":
        return len(stems(query) & _stems(listing, field)) / (5 + len(_stems(listing, field)))
    shown = {"lead": pieces[:1], "sort": pieces[: (len(pieces) + 1) // 2]}.get(operation, pieces)
    return coverage(query, " ".join(shown))


def _against_rivals(episodes: Sequence[Episode], trait: Callable[[str, Listing], float]) -> float:
    """Do the rivals above a target have more of a trait than the target has?"""
    beaten = [(e.slate.query, e.slate.target, rivals) for e in episodes if (rivals := e.rivals_above)]
    return _t([fmean(trait(query, r) for r in rivals) - trait(query, target) for query, target, rivals in beaten])


def _layout_findings(episodes: Sequence[Episode]) -> Iterator[Finding]:
    """Where the rivals put the query's words, and the targets do not."""
    for operation, field in WORDINGS:
        if operation != "drop":
            yield _against_rivals(episodes, partial(_trait, operation, field)), Rule(operation, field)


def _mentions(word: str, field: Field, query: str, listing: Listing) -> float:
    return float(stem(word) in _stems(listing, field) and stem(word) not in stems(query))


def _common_nouns(episodes: Sequence[Episode], most: int = 40) -> list[str]:
    """The words that end a phrase in the targets of the most query groups."""
    ends = {(e.slate.group, words(p)[-1]) for e in episodes for p in liftable_phrases(e.slate.target) if " " in p}
    spread = Counter(word for _, word in ends if word.isalpha() and len(word) > 3)
    return sorted(spread, key=lambda word: (-spread[word], word))[:most]


def _topic_findings(episodes: Sequence[Episode]) -> Iterator[Finding]:
    """Topics that mark the rivals, to bring forward, or the targets below them, to drop."""
    for word in _common_nouns(episodes):
        for field in FIELDS[1:]:
            t = _against_rivals(episodes, partial(_mentions, word, field))
            yield abs(t), Rule("lead" if t > 0 else "drop", field, word)


def _partings(behavior: Behavior, episodes: Sequence[Episode]) -> Iterator[tuple[str, list[float], list[float]]]:
    """Each condition, with a behavior's gains where it held and where it did not."""
    used = [episode for episode in episodes if behavior.id in episode.revision.behaviors]
    for condition, holds in CONDITIONS.items():
        inside = [e.gain for e in used if holds(e.slate.query, e.slate.target)]
        yield condition, inside, [e.gain for e in used if not holds(e.slate.query, e.slate.target)]


def narrowed(behavior: Behavior, episodes: Sequence[Episode]) -> str:
    """The instruction, held to the condition under which it did best, however weak the evidence."""
    condition, _, _ = max(_partings(behavior, episodes), key=lambda parting: _contrast(*parting[1:]))
    return "\n".join(write(replace(rule, condition=condition)) for rule in rules_of(behavior) if rule)


def _repair(behavior: Behavior, rule: Rule, episodes: Sequence[Episode]) -> Finding:
    """The condition that best parts a behavior's rises from its falls, if listings lose rank outside it."""
    findings = [(0.0, rule)]
    lagging = behavior.helpful < 4 * behavior.harmful  # a good record is not changed on weak evidence
    for condition, inside, outside in _partings(behavior, episodes):
        if sum(outside) < 0 and (lagging or _t(outside) < -1.5):
            findings.append((_contrast(inside, outside), replace(rule, condition=condition)))
    return max(findings, key=lambda finding: finding[0])


def _competes(first: Rule, second: Rule) -> bool:
    """Two rules conflict when they want different text in the same place."""
    place = {"lead": "front", "sort": "front", "append": "end", "trim": "all", "highlight": "new"}
    same_place = first.field == second.field and place.get(first.operation, "") == place.get(second.operation)
    return same_place and first.topic != second.topic


@dataclass(frozen=True)
class LocalReflector:
    """Proposes the strongest findings of a batch that the handbook does not already hold."""

    adds: int = 3
    modifies: int = 2
    evidence: float = 2.0  # the least t statistic for an Add; a repair needs half of it

    def _strongest(self, findings: Sequence[Finding], most: int, least: float) -> list[Finding]:
        sayable = [(t, r) for t, r in findings if t >= least and read(write(r), (r.field,)) == r]
        return sorted(sayable, key=lambda finding: -finding[0])[:most]

    def propose(self, handbook: Handbook, episodes: Sequence[Episode]) -> list[Proposal]:
        held = {b: rules[0] for b in handbook.behaviors if len(rules := rules_of(b)) == 1 and rules[0]}
        known = {replace(rule, condition="") for rule in held.values()}
        news = [(t, r) for t, r in [*_layout_findings(episodes), *_topic_findings(episodes)] if r not in known]
        repairs = {_repair(b, rule, episodes): b for b, rule in held.items() if b.active}
        proposals = []
        for finding in self._strongest(list(repairs), self.modifies, self.evidence / 2):
            old = repairs[finding]
            proposals.append(Proposal(old.name, write(finding[1]), old.fields, old.conflicts, replaces=old.id))
        for _, rule in self._strongest(news, self.adds, self.evidence):
            name = f"{rule.operation.capitalize()} {rule.field}: {'query' if rule.topic == QUERY else rule.topic}"
            conflicts = tuple(b.id for b, other in held.items() if _competes(rule, other))
            proposals.append(Proposal(name, write(rule), (rule.field,), conflicts))
        return proposals
