"""The rule-based editor. It only moves, copies or deletes a listing's own text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from shelflab.globe.episode import Draft, Episode
from shelflab.globe.handbook import Behavior
from shelflab.globe.local_rules import CONDITIONS, PRODUCT, QUERY, Rule, read, split_condition
from shelflab.globe.loop import Known, Proposal
from shelflab.models.local import vector
from shelflab.text import sentences, stems, words
from shelflab.types import Listing

ON_TOPIC = 0.3  # the least nearness at which a text is about a topic, if they share no word
SURELY_ON_TOPIC = 0.45  # deleting a text takes more
SHORT = 12  # the most words in a clause that may join the title


@lru_cache(maxsize=500_000)
def nearness(topic: str, text: str) -> float:
    """Closeness in meaning, with a bonus for the share of the topic's words that the text holds."""
    shared = len(stems(topic) & stems(text)) / max(1, len(stems(topic)))
    return float(vector("editor", topic) @ vector("editor", text)) + 0.3 * shared


def _about(topic: str, texts: Iterable[str]) -> list[str]:
    """The texts that are about a topic, the nearest first."""
    found = [text for text in texts if stems(topic) & stems(text) or nearness(topic, text) >= ON_TOPIC]
    return sorted(found, key=lambda text: -nearness(topic, text))


def _clauses(listing: Listing) -> list[str]:
    """The sentences of the bullets and the description, split at semicolons only, so that a "not" stays in place."""
    whole = sentences("\n".join([*listing.features, listing.description]))
    return list(dict.fromkeys(clause.rstrip(".!") for sentence in whole for clause in sentence.split("; ")))


def _title(operation: str, topic: str, listing: Listing, limit: int) -> str | None:
    """With one short clause at its end or, to lead, after the product's name. A title takes only one."""
    title, clauses = listing.title, [clause for clause in _clauses(listing) if len(clause.split()) <= SHORT]
    if not title or any(f", {clause}," in f"{title}," for clause in clauses):
        return None
    fresh = [c for c in clauses if not stems(c) & stems(title) and len(f"{title}, {c}") <= limit]
    if not (best := _about(topic, fresh)):
        return None
    name, comma, rest = title.partition(", ") if operation == "lead" else (title, "", "")
    return f"{name}, {best[0]}{comma}{rest}"


def _quoted(query: str, listing: Listing, limit: int) -> str | None:
    """The title, and then the query's longest phrase that the listing has word for word and the title lacks."""
    typed, text = words(query), f" {' '.join(words(listing.text))} "
    for phrase in (typed[n : n + size] for size in (4, 3, 2) for n in range(len(typed) - size + 1)):
        title = f"{listing.title}, {' '.join(map(str.capitalize, phrase))}"
        fresh = stems(phrase[-1]) and not stems(" ".join(phrase)) & stems(listing.title)
        if fresh and f" {' '.join(phrase)} " in text and len(title) <= limit:
            return title
    return None


def _arranged(operation: str, topic: str, parts: Sequence[str], listing: Listing) -> list[str]:
    """A field's bullets or sentences after an operation, or none if it finds nothing to work with."""
    if operation == "sort":
        return sorted(parts, key=lambda part: -nearness(topic, part))
    if operation == "drop":
        kept = [part for part in parts if nearness(topic, part) < SURELY_ON_TOPIC]
        return kept if len(kept) < len(parts) else []
    best = _about(topic, _clauses(listing))[:2] if operation == "highlight" else _about(topic, parts)[:1]
    first = "; ".join(best)
    return [first, *(part for part in parts if first not in (part, part.rstrip(".!")))] if first else []


@lru_cache(maxsize=200_000)
def apply(rule: Rule, query: str, listing: Listing, title_limit: int) -> str | tuple[str, ...] | None:
    """The field as the rule would have it, which may be as it is. None if the rule finds nothing to work with."""
    topic = {QUERY: query, PRODUCT: listing.title}.get(rule.topic, rule.topic)
    if not topic.strip():
        return None
    if rule.operation == "quote":
        return _quoted(topic, listing, title_limit)
    if rule.field == "title":
        return _title(rule.operation, topic, listing, title_limit)
    if rule.field == "features":
        return tuple(_arranged(rule.operation, topic, listing.features, listing)) or None
    old = sentences(listing.description)
    new = _arranged(rule.operation, topic, old, listing)
    prose = "\n" not in listing.description and all(part[-1] in ".!?" for part in new)
    return (listing.description if new == old else (" " if prose else "\n").join(new)) or None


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
