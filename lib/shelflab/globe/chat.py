"""A chat model as the Reflector, the Moderator's second stage, and Prompt Opt.'s reviser."""

from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import shorten

from pydantic import BaseModel
from pydantic import Field as Limits

from shelflab.data.types import FIELDS, Field
from shelflab.errors import FailedCall
from shelflab.globe.curator import Proposal
from shelflab.globe.episode import Episode, changed_fields
from shelflab.globe.handbook import Behavior, Handbook
from shelflab.globe.moderator import Known
from shelflab.models.chat import Chat
from shelflab.models.parallel import overlap
from shelflab.text import words

STUDY = """\
You study why some edits to product listings raised them in a shop's search, and others did not. Each edit shows the
shopper's `query`, the text before and after, and the words that it `added`. Those in `rose` gained places in the
ranking. Those in `did_not_rise` gained none, or lost some.

Read each edit beside its query, and compare the two groups. Write as the `lesson`, in one sentence, what the edits
that rose have in common that the others lack."""

GENERAL = "It must suit any product, so it names none and gives no example."

ADD = f"""{STUDY}

Then write a rule for a copywriter, who will be given a listing and a query, so as to repeat their success. The
`instruction` is one plain sentence of at most 20 words, which starts with a verb and says exactly what to write and
where. {GENERAL} If you are shown a `handbook`, the rule must be one that it lacks."""

REPAIR = f"""{STUDY}

The edits that did not rise followed the rule `failing`. Repair that rule, so that it keeps its purpose but learns
from the edits that rose. The new `instruction` is one plain sentence of at most 20 words, which starts with a verb
and says exactly what to write and where. {GENERAL}"""

MODERATE = """\
You keep a handbook of listing edits free of duplicates. Find the `existing` instruction that is closest to the
`proposal`, and say in a short sentence how the two differ. The proposal is `redundant` only if a copywriter who
followed it would write the same text as one who followed that instruction. A shared goal is not enough: another
field, another condition or another source for the words makes it distinct."""

REVISE = f"""{STUDY}

The copywriter followed `prompt`, and `earlier` gives the mean gain of each prompt tried so far. Write a better
`prompt`, in a few plain sentences, that teaches the lesson and keeps what works. {GENERAL}"""

DRAWS = 3  # Adds asked for after each batch: a small model finds the lesson in only some of its tries
TEMPERATURE = 0.7
LONGEST_RULE = 300  # characters
FEWEST_FAILURES = 2  # in a batch, before a behavior is repaired


class Rule(BaseModel):
    lesson: str
    instruction: str = Limits(max_length=LONGEST_RULE)
    name: str = Limits(description="two or three words")
    fields: list[Field] = Limits(min_length=1, max_length=3, description="those that the rule edits")


class RuleAmongOthers(Rule):
    conflicts: list[str] = Limits(description="the ids of behaviors that would undo it")


class Redundancy(BaseModel):
    difference: str
    redundant: bool


class Prompt(BaseModel):
    lesson: str
    prompt: str = Limits(max_length=2000)


def _story(episode: Episode, length: int) -> dict[str, object]:
    old, new = episode.slate.target, episode.revision.listing
    told: dict[str, object] = {"query": episode.slate.query}
    added: list[str] = []
    for name in (name for name in FIELDS if name in changed_fields(old, new)):
        before, after = (" / ".join(x.features) if name == "features" else getattr(x, name) for x in (old, new))
        told |= {f"{name}_before": shorten(before, length), f"{name}_after": shorten(after, length)}
        added += [word for word in words(after) if word not in words(before)]
    return told | {"added": shorten(" ".join(dict.fromkeys(added)), length), "gain": int(episode.gain)}


def failures(episodes: Sequence[Episode]) -> list[Episode]:
    """The edits that fell, or stayed put with room to rise; the worst first."""
    edits = [e for e in episodes if e.revision.behaviors and (e.gain < 0 or (e.gain == 0 and e.before))]
    return sorted(edits, key=lambda episode: episode.gain)


def contrast(episodes: Sequence[Episode], failed: Sequence[Episode], brief: bool) -> dict[str, object]:
    """The worst of `failed`, beside the batch's largest gains."""
    each, length = (4, 120) if brief else (10, 600)
    rose = sorted((episode for episode in episodes if episode.gain > 0), key=lambda episode: -episode.gain)
    groups = {"did_not_rise": failed, "rose": rose}
    return {name: [_story(episode, length) for episode in group[:each]] for name, group in groups.items()}


@dataclass(frozen=True)
class ChatReflector:
    """Draws a few Adds, and a Modify for the behavior that failed most.

    A model with an `excerpt` is not shown the handbook, since a small one would only copy from it.
    """

    chat: Chat

    def propose(self, handbook: Handbook, episodes: Sequence[Episode]) -> list[Proposal]:
        brief, failed = bool(self.chat.endpoint.excerpt), failures(episodes)
        known = {} if brief else {"handbook": {b.id: b.instruction for b in handbook.active}}
        evidence = contrast(episodes, failed, brief)
        asks: list[tuple[str, dict[str, object], int, Behavior | None]] = []
        if any(evidence.values()):
            asks += [(ADD, known | evidence, draw, None) for draw in range(DRAWS)]
        blamed = {b: [e for e in failed if b.id in e.revision.behaviors] for b in handbook.active if b.score <= 0}
        worst = max(blamed, key=lambda b: (-b.score, len(blamed[b])), default=None)
        if worst and len(blamed[worst]) >= FEWEST_FAILURES:
            data = known | contrast(episodes, blamed[worst], brief) | {"failing": worst.instruction}
            asks.append((REPAIR, data, 0, worst))
        return [proposal for proposal in overlap(lambda ask: self._ask(*ask), asks) if proposal]

    def _ask(self, task: str, data: dict[str, object], draw: int, old: Behavior | None) -> Proposal | None:
        form = RuleAmongOthers if "handbook" in data else Rule
        temperature = TEMPERATURE if self.chat.endpoint.takes_temperature else 0
        try:
            rule = self.chat.ask(task, data, form, temperature=temperature, sample=draw, check=_is_whole)
        except FailedCall:
            return None
        fields, conflicts = tuple(dict.fromkeys(rule.fields)), tuple(getattr(rule, "conflicts", ()))
        if old:
            return Proposal(old.name, rule.instruction, fields, conflicts or old.conflicts, replaces=old.id)
        return Proposal(rule.name, rule.instruction, fields, conflicts)


def _is_whole(rule: Rule) -> bool:
    """A grammar stops a text at its limit, perhaps in the middle of a word."""
    return 0 < len(rule.instruction.strip()) < LONGEST_RULE - 5


@dataclass(frozen=True)
class ChatOverlap:
    """The Moderator's second stage. A proposal that could not be checked is not let in."""

    chat: Chat

    def __call__(self, proposal: Proposal, known: Sequence[Known], episodes: Sequence[Episode]) -> bool:
        new, *existing = (f"{entry.instruction} ({', '.join(entry.fields)})" for entry in [proposal, *known])
        try:
            return self.chat.ask(MODERATE, {"existing": existing, "proposal": new}, Redundancy).redundant
        except FailedCall:
            return True


@dataclass(frozen=True)
class ChatReviser:
    """Prompt Opt.'s optimiser."""

    chat: Chat

    def __call__(self, prompt: str, episodes: Sequence[Episode], history: Sequence[tuple[str, float]]) -> str:
        earlier = [{"prompt": text, "mean_gain": round(score, 2)} for text, score in history]
        evidence = contrast(episodes, failures(episodes), brief=bool(self.chat.endpoint.excerpt))
        data = {"earlier": earlier, "prompt": prompt, **evidence}
        try:
            return self.chat.ask(REVISE, data, Prompt, check=lambda reply: bool(reply.prompt.strip())).prompt
        except FailedCall:
            return prompt
