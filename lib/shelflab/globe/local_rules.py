"""From English instructions to the rules that the rule-based editor can carry out."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from shelflab.globe.handbook import SEED_HANDBOOK
from shelflab.text import STOPWORDS, stems, words
from shelflab.types import Field, Listing

# Two topics change with each episode. Any other, such as "warranty", is taken as written.
QUERY, PRODUCT = "the query", "the product"


@dataclass(frozen=True)
class Rule:
    """Do `operation` in `field` with the text about `topic`."""

    operation: str
    field: Field
    topic: str = QUERY


CONDITIONS: dict[str, Callable[[str, Listing], bool]] = {
    "the listing is long": lambda query, listing: len(listing.text) > 1000,
    "the listing is short": lambda query, listing: len(listing.text) <= 1000,
    "the title is long": lambda query, listing: len(listing.title) > 90,
    "the title is short": lambda query, listing: len(listing.title) <= 90,
    "the query is long": lambda query, listing: len(words(query)) > 4,
    "the query is short": lambda query, listing: 0 < len(words(query)) <= 4,
}

# The starting behaviors that can be done with a listing's own text. None of them looks at the query.
GENERAL = {
    "Keywords": Rule("append", "title", PRODUCT),
    "Statistics": Rule("lead", "features", "size, capacity and weight"),
    "Sources": Rule("lead", "description", "certified and tested to a standard"),
    "Authority": Rule("lead", "description", "warranty and guarantee"),
    "Technical terms": Rule("lead", "features", "materials and parts"),
}
STARTING = {behavior.instruction.lower(): GENERAL.get(behavior.name) for behavior in SEED_HANDBOOK.behaviors}

PUT = r"(put|move|place|add|copy|bring)\b"
PHRASINGS = {  # an instruction's operation is the first of these that matches
    "highlight": r"(summari[sz]e|highlight)\b",
    "quote": r"quote\b.*\bquery\b",
    "sort": r"(sort|reorder|(re)?arrange|order)\b.*\b(first|relevance|closeness)\b",
    "drop": r"(remove|delete|drop)\b",
    "lead": rf"(lead|open|start|begin)\b|{PUT}.*\b(first|top|front|start)\b",
    "append": rf"(append|add)\b|{PUT}.*\bend\b",
}
FIELD_WORDS: dict[Field, str] = {"title": "title", "features": "features?|bullets?", "description": "description"}
POSSIBLE = {
    "title": ("lead", "append", "quote"),
    "features": ("lead", "sort", "drop", "highlight"),
    "description": ("lead", "sort", "drop"),
}
# A negation, an exception, a condition that is not known, a second sentence or a second edit.
TOO_HARD = (
    r"\b(never|not|no|without|unless|except|least|unrelated|irrelevant|when|if)\b|n't\b|[.;] "
    rf"|\b(and|then) ({'|'.join(PHRASINGS.values())})"
)
NOT_A_TOPIC = stems(
    "title feature bullet point description listing own sentence phrase wording text "
    "first top front start end new said relevance closeness closest come among"
)


def split_condition(line: str) -> tuple[str, str]:
    """The known condition that opens a line, if any, and the rest of the line."""
    opening = re.match(rf"(?i)(?:when|if) ({'|'.join(CONDITIONS)}), ", line)
    return (opening[1].lower(), line[opening.end() :]) if opening else ("", line)


def _topic(text: str) -> str:
    if re.search(r"\b(quer(y|ies)|search(es|ed)?)\b", text):
        return QUERY
    return " ".join(word for word in words(text)[1:] if word not in STOPWORDS and not stems(word) <= NOT_A_TOPIC)


def understood(line: str, fields: tuple[Field, ...]) -> Rule | str:
    """The rule that a line states after its condition, or else why the editor cannot carry it out in `fields`."""
    text = split_condition(line)[1].lower().replace("’", "'")
    if text in STARTING:
        return rule if (rule := STARTING[text]) and rule.field in fields else "it needs new wording"
    operation = next((name for name, pattern in PHRASINGS.items() if re.match(pattern, text)), "")
    named = [name for name, pattern in FIELD_WORDS.items() if re.search(rf"\b({pattern})\b", text)] or fields
    if len(named) != 1 or named[0] not in fields:
        return f"it must name one field, from: {', '.join(fields)}"
    if re.search(TOO_HARD, text):
        return "it holds a negation, an unknown condition or a second edit"
    if operation not in POSSIBLE[named[0]]:
        verb, known = "".join(words(text)[:1]), ", ".join(POSSIBLE[named[0]])
        lack = "does not say by what" if verb in POSSIBLE[named[0]] else f"the editor can only {known}"
        return f'it was read as "{verb}" in the {named[0]}, but {lack}. Try "Sort the bullets by relevance to size"'
    if not (topic := _topic(text)) or (operation, topic) == ("drop", QUERY):
        return f'it was read as "{operation}" in the {named[0]}, but lacks a topic, such as the warranty'
    return Rule(operation, named[0], topic)


@lru_cache(maxsize=10_000)
def read(line: str, fields: tuple[Field, ...]) -> Rule | None:
    return rule if isinstance(rule := understood(line, fields), Rule) else None
