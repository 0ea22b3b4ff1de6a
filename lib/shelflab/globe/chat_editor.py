"""A chat model as the editor."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from operator import or_
from typing import Any, Literal

from pydantic import BaseModel, Field, create_model

from shelflab.globe.episode import Draft
from shelflab.globe.handbook import Behavior
from shelflab.models.chat import Chat
from shelflab.models.prompts import one_line
from shelflab.text import words
from shelflab.types import FIELDS, Listing

MOST_EDITS = 3
SHORTLIST = 3  # the behaviors that a model with an `excerpt` is shown
ECHO = 5  # this many words in a row from an instruction are an echo of the prompt

EDIT = """\
You are a copywriter. You edit a product listing so that it ranks higher when a shopper searches for `query`.

Choose the behavior in the `handbook` that will help most, and carry out its instruction. Make a second or third
edit only if it adds something, and never use two behaviors that conflict. Leave out all that you do not change.

A seller must be glad to publish your text. A title starts with the brand, names the product once, and goes on to
its model, size, colour and quantity. It reads as one well-formed title of about 15 words."""

FAITHFUL = """\
Say only what the listing already says about this product. If the shopper wants something that the listing does
not promise, leave that out. Keep the title's model, size and quantity."""

# What an edit of each field holds. A model that sees only an excerpt cannot rewrite the rest, so it adds to it.
WHOLE = {"title": "the new title", "features": "every bullet point, one to a line", "description": "all of it"}
OPENING = {
    "title": "the new title",
    "features": "a new first bullet point of at most 10 words",
    "description": "a new first sentence of at most 10 words",
}


def brand_first(listing: Listing) -> str:
    """A pattern for the title's grammar: if the old title names the brand, the new one opens with it."""
    named = re.fullmatch(r'[^"\\]+', listing.brand) and re.search(rf"(?i)\b{re.escape(listing.brand)}\b", listing.title)
    return "^" + re.sub(r"[][(){}.*+?^$|]", r"\\\g<0>", named[0]) + r"[^\x00-\x1f]*$" if named else ""


def reply_form(listing: Listing, offered: Mapping[str, Behavior], whole: bool, pattern: str = "") -> type[BaseModel]:
    """Up to three edits. Each pairs a field with a behavior that may touch it, so none can overstep its scope."""
    choices = {field: tuple(sorted(label for label, b in offered.items() if field in b.fields)) for field in FIELDS}
    if not whole and choices["features"] and choices["description"]:  # one opening is enough
        del choices["description" if listing.features else "features"]
    return _form(tuple(choices.items()), whole, pattern)


@lru_cache(maxsize=256)  # building a class takes longer than sending a request
def _form(choices: tuple[tuple[str, tuple[str, ...]], ...], whole: bool, pattern: str) -> type[BaseModel]:
    kinds = []
    for field, labels in choices:
        if labels:
            rules: dict[str, Any] = {"pattern": pattern} if pattern and field == "title" else {}
            longest = 400 if field == "title" or not whole else 8000
            text = Field(description=(WHOLE if whole else OPENING)[field], max_length=longest, json_schema_extra=rules)
            behavior = Field(description="its id" if whole else "its instruction")
            parts: dict[str, Any] = {"behavior": (Literal[labels], behavior), field: (str, text)}
            kinds.append(create_model(field.capitalize(), **parts))
    edits: Any = list[reduce(or_, kinds)]  # type: ignore[misc]
    return create_model("Edits", edits=(edits, Field(min_length=int(not whole), max_length=MOST_EDITS)))


def _runs(text: str) -> set[tuple[str, ...]]:
    found = words(text)
    return {tuple(found[n : n + ECHO]) for n in range(len(found) - ECHO + 1)}


def is_garbled(text: str, listing: Listing) -> bool:
    """True for a text with no words, with control characters, or with one word over and over."""
    loops = any(len(set(run)) == 1 for run in _runs(text) - _runs(listing.text))
    return loops or not words(text) or not all(part.isprintable() for part in text.split())


def is_echo(text: str, query: str, listing: Listing, behaviors: Sequence[Behavior]) -> bool:
    """True for a text that is only the query, that quotes an instruction, or that gives an order to edit."""
    said, own = words(text), words(f"{listing.text} {query}")
    told = _runs(" ".join([EDIT, FAITHFUL, *(behavior.instruction for behavior in behaviors)]))
    verbs = {word for behavior in behaviors for word in words(behavior.instruction)[:1]}
    orders = {*verbs.intersection(said[:1]), *{"title", "query"}.intersection(said)}.difference(own)
    return said == words(query) or bool(orders or told & (_runs(text) - _runs(listing.text)))


def _edited(listing: Listing, field: str, text: str, whole: bool) -> Listing:
    if field == "title":
        return replace(listing, title=text) if len(text) <= max(200, len(listing.title)) else listing
    if whole:
        return replace(listing, **{field: text})  # type: ignore[arg-type]
    if len(text) > 200 or text.rstrip(".…") in listing.text:  # it ran on, or only copied
        return listing
    if field == "features":
        return replace(listing, features=[text, *listing.features])
    return replace(listing, description=f"{text}{'.' * text[-1].isalnum()} {listing.description}".strip())


@dataclass(frozen=True)
class ChatEditor:
    """The paper's editor is not asked to stay `faithful`."""

    chat: Chat
    faithful: bool = True

    def request(
        self, query: str, listing: Listing, behaviors: Sequence[Behavior]
    ) -> tuple[str, dict[str, Any], dict[str, Behavior]]:
        """The task, the data, and each behavior under the label that a reply must give it."""
        task = f"{EDIT}\n\n{FAITHFUL}" if self.faithful else EDIT
        if not (excerpt := self.chat.endpoint.excerpt):
            shown = ("id", "instruction", "fields", "conflicts")
            handbook = [{name: getattr(behavior, name) for name in shown} for behavior in behaviors]
            texts = {str(name): text for name, text in listing.fields().items()}
            return task, {"handbook": handbook, **texts, "query": query}, {b.id: b for b in behaviors}
        # A small model follows an instruction far better when it has just written it out.
        offered = {one_line(b.instruction): b for b in behaviors[:SHORTLIST]}
        details = " ".join(replace(listing.opening(excerpt), title="").text.splitlines())
        return task, {"handbook": list(offered), "details": details, "title": listing.title, "query": query}, offered

    def draft(self, query: str, listing: Listing, behaviors: Sequence[Behavior]) -> Draft:
        if not (behaviors := [behavior for behavior in behaviors if behavior.fields]):
            return Draft(listing)
        task, data, offered = self.request(query, listing, behaviors)
        whole = not self.chat.endpoint.excerpt
        pattern = brand_first(listing) if self.chat.endpoint.embedded else ""
        reply: Any = self.chat.ask(task, data, reply_form(listing, offered, whole, pattern))
        edited, used = listing, dict[str, Behavior]()
        for (_, label), (field, text) in reply.edits:
            behavior = offered[label]
            if field in used or any(map(behavior.conflicts_with, used.values())):
                continue
            if is_garbled(text, listing) or is_echo(text, query, listing, list(offered.values())):
                continue
            if (new := _edited(edited, field, text.strip(), whole)) != edited:
                edited, used[field] = new, behavior
        return Draft(edited, [behavior.id for behavior in used.values()])
