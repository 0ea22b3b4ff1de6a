"""A chat model as the Reflector, the Moderator's second stage, and Prompt Opt.'s reviser."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from textwrap import shorten
from typing import Any, Literal

from pydantic import BaseModel, create_model
from pydantic import Field as Limits

from shelflab.errors import FailedCall
from shelflab.globe.episode import Episode
from shelflab.globe.handbook import Behavior, Handbook
from shelflab.globe.loop import Known, Proposal
from shelflab.models.chat import Chat
from shelflab.models.parallel import overlap
from shelflab.models.prompts import one_line
from shelflab.text import words
from shelflab.types import FIELDS, Field

STUDY = """\
You study why some edits to product listings raised them in a shop's search, and others did not. Each edit shows the
words that it `added`, and the `query` that the shopper typed. Those in `rose` gained places in the ranking. Those in
`did_not_rise` gained none, or lost some.

For each edit that rose, compare the added words with its query. Do the same for the others. Then write as the
`lesson`, in one sentence, what the edits that rose have in common that the others lack."""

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
You keep a handbook of rules for editing product listings free of duplicates. Copy, as `closest`, the `existing`
rule whose meaning is nearest to the `proposal`. As `only_in_proposal`, give in a few words what the proposal asks
for that this rule does not, or "nothing". Then give the `verdict`: "same" if the two rules ask for the same thing in
other words, or "different" if the proposal asks for something more."""

REVISE = f"""{STUDY}

The copywriter followed `prompt`, and `earlier` gives the mean gain of each prompt tried so far. Write a better
`prompt`, in a few plain sentences, that teaches the lesson and keeps what works. {GENERAL}"""

TEMPERATURE = 0.7
LONGEST_RULE = 300  # characters
FEWEST_FAILURES = 2  # in a batch, before a behavior is repaired


class Study(BaseModel):
    comparison: str = Limits(description="how the added words relate to the queries, in one sentence")
    lesson: str


class Rule(Study):
    instruction: str = Limits(max_length=LONGEST_RULE)
    name: str = Limits(description="two or three words")


class ScopedRule(Rule):
    fields: list[Field] = Limits(min_length=1, max_length=3)
    conflicts: list[str] = Limits(description="the ids of behaviors that would undo it")


class Prompt(Study):
    prompt: str = Limits(max_length=2000)


def _story(episode: Episode, brief: bool) -> dict[str, object]:
    """An edit as the Reflector reads it. A `brief` one shows, of the listing, only the start of its title."""
    told: dict[str, object] = {}
    added: list[str] = []
    length = 70 if brief else 600
    for name in filter(episode.changed.__contains__, FIELDS):
        both = episode.slate.target, episode.revision.listing
        before, after = (" / ".join(x.features) if name == "features" else getattr(x, name) for x in both)
        told |= {} if brief else {f"old_{name}": before[:length], f"new_{name}": after[:length]}
        added += [word for word in words(after) if word not in words(before)]
    told = told or {"title": episode.revision.listing.title[:length]}
    news = shorten(" ".join(dict.fromkeys(added)), 2 * length)
    return told | {"query": episode.slate.query, "added": news, "gain": int(episode.gain)}


def failures(episodes: Sequence[Episode]) -> list[Episode]:
    """The edits that fell, or stayed put with room to rise; the worst first."""
    edits = [e for e in episodes if e.revision.behaviors and (e.gain < 0 or (e.gain == 0 and e.before))]
    return sorted(edits, key=lambda episode: episode.gain)


def contrast(episodes: Sequence[Episode], failed: Sequence[Episode], brief: bool) -> dict:
    """The worst of `failed`, beside the batch's largest gains."""
    rose = sorted((episode for episode in episodes if episode.gain > 0), key=lambda episode: -episode.gain)
    groups = {"did_not_rise": failed, "rose": rose}
    return {name: [_story(e, brief) for e in group[: 4 if brief else 10]] for name, group in groups.items()}


@dataclass(frozen=True)
class ChatReflector:
    """Draws a few Adds, and a Modify for the behavior that failed most.

    A small model, one with an `excerpt`, is not shown the handbook, since it would only copy from it. Its Adds are
    for the title: it confuses the fields, and bullets written to its rules are lists of keywords.
    """

    chat: Chat
    draws: int = 3  # Adds asked for after each batch: a small model finds the lesson in only some of its tries
    repairs: bool = True

    def propose(self, handbook: Handbook, episodes: Sequence[Episode]) -> list[Proposal]:
        brief, failed = bool(self.chat.endpoint.excerpt), failures(episodes)
        known = {} if brief else {"handbook": {b.id: b.instruction for b in handbook.active}}
        evidence = contrast(episodes, failed, brief)
        asks: list[tuple[str, dict, int, Behavior | None]] = []
        if any(evidence.values()):
            asks += [(ADD, known | evidence, draw, None) for draw in range(self.draws)]
        blamed = {b: [e for e in failed if b.id in e.revision.behaviors] for b in handbook.active if b.score <= 0}
        worst = max(blamed, key=lambda b: (-b.score, len(blamed[b])), default=None)
        if self.repairs and worst and len(blamed[worst]) >= FEWEST_FAILURES:
            data = known | contrast(episodes, blamed[worst], brief) | {"failing": worst.instruction}
            asks.append((REPAIR, data, 0, worst))

        def ask(task: str, data: dict, draw: int, old: Behavior | None) -> Proposal | None:
            warmth = TEMPERATURE * self.chat.endpoint.takes_temperature
            try:
                form = Rule if brief else ScopedRule
                rule = self.chat.ask(
                    task, data, form, temperature=warmth, sample=draw, check=partial(is_usable, episodes)
                )
            except FailedCall:
                return None
            scope, conflicts = (old.fields, old.conflicts) if old else (FIELDS[:1], ())
            if isinstance(rule, ScopedRule):
                scope, conflicts = tuple(dict.fromkeys(rule.fields)), tuple(rule.conflicts)
            return Proposal(old.name if old else rule.name, rule.instruction, scope, conflicts, old.id if old else None)

        return [proposal for proposal in overlap(lambda request: ask(*request), asks) if proposal]


def quotes(text: str, episodes: Sequence[Episode]) -> bool:
    """Whether a text holds a query of the batch, or a brand or the opening of a title. A rule must be general."""
    said = f" {' '.join(words(text))} "
    named = [(e.slate.query, e.slate.target.brand, " ".join(words(e.slate.target.title)[:3])) for e in episodes]
    runs = (words(name) for names in named for name in names)
    return any(f" {' '.join(run)} " in said for run in runs if len(run) > 1)


def is_usable(episodes: Sequence[Episode], rule: Rule) -> bool:
    """A grammar stops a text at its limit, perhaps in the middle of a word, so a rule must end before that."""
    whole = 0 < len(rule.instruction.strip()) < LONGEST_RULE - 5
    return whole and not quotes(f"{rule.name} {rule.instruction}", episodes)


@dataclass(frozen=True)
class ChatOverlap:
    """The Moderator's second stage. A proposal that could not be checked is not let in."""

    chat: Chat

    def __call__(self, proposal: Proposal, known: Sequence[Known], episodes: Sequence[Episode]) -> bool:
        rivals = [one_line(entry.instruction) for entry in known if set(entry.fields) >= set(proposal.fields)]
        if not rivals:
            return False
        closest: Any = Literal[tuple(rivals)], Limits(description="copied")
        verdict: Any = Literal["same", "different"]
        form = create_model("Redundancy", closest=closest, only_in_proposal=str, verdict=verdict)
        try:
            reply = self.chat.ask(MODERATE, {"existing": rivals, "proposal": proposal.instruction}, form)
            return dict(reply)["verdict"] == "same"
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

        def usable(reply: Prompt) -> bool:
            return bool(reply.prompt.strip()) and not quotes(reply.prompt, episodes)

        try:
            return self.chat.ask(REVISE, data, Prompt, check=usable).prompt
        except FailedCall:
            return prompt
