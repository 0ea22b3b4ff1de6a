"""A chat model as the rewriter."""

from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import shorten
from typing import Any

from pydantic import BaseModel, Field

from shelflab.models.chat import Chat
from shelflab.optagent.roles import Judgment
from shelflab.text import stems

TEMPERATURE = 0.7
LONGEST = 400  # characters

GOAL = """\
You improve searches in an online shop. A customer typed `query`. A good search fills the first page with products
that this customer would want to buy.

Keep the customer's intent and every requirement: the kind of product, who it is for, brand, character, size,
colour and material. Invent none. Correct misspellings, translate into the language of the listings (English,
unless you are shown otherwise), and use the words that sellers put in their titles. Write a short search with no
operators or quotation marks."""
WORD_MATCHING = """\
The shop's engine matches words against product listings. It does not understand "without" or "no", and will find
the very thing that was ruled out: use the sellers' word for its absence, if they have one."""
REWRITE = """\
Write six rewrites, the best first. Each must differ from the query and from the others in its words, and not just
their order: try synonyms, a more or less specific name, or another likely reading."""

CROSSOVER = """\
`first` and `second` are two rewrites that did well. Write three searches, the best first, that each join the most
useful words and ideas of both, and leave out whatever strays from the query. Each must differ from both."""

MUTATE = """\
`current` is a rewrite, and `feedback` is what shoppers said of products that were found, labelled from -1
(irrelevant) to 1 (fully relevant). Write three searches, the best first. Each adds, drops or replaces a word or two
of `current`, so that it finds more products like those they liked, and fewer like those they did not."""


class Three(BaseModel):
    searches: list[str] = Field(min_length=3, max_length=3)


class Six(BaseModel):
    searches: list[str] = Field(min_length=6, max_length=6)


def first_new(searches: Sequence[str], known: Sequence[str]) -> str:
    """The first search whose words are not those of a known one, or else the first."""
    old = set(map(stems, known))
    return next((search for search in searches if stems(search) not in old), searches[0])


@dataclass(frozen=True)
class ChatRewriter:
    """Asks for several searches at once, and takes the first that is new. Asked for one, a small model copies."""

    chat: Chat
    matches_words: bool = True  # whether the engine is known to, as BM25 does

    def _ask(self, task: str, form: type[Three | Six], seed: str, **data: object) -> list[str]:
        def usable(reply: Any) -> list[str]:
            return [text for text in reply.searches if 0 < len(text.strip()) <= LONGEST]

        task = "\n\n".join([GOAL, *[WORD_MATCHING] * self.matches_words, task])
        return usable(
            self.chat.ask(task, data, form, temperature=TEMPERATURE, sample=seed, check=lambda r: bool(usable(r)))
        )

    def rewrite(self, query: str, earlier: Sequence[str], seed: str) -> str:
        """The last part of a seed numbers the rewrite. One reply serves for five of them."""
        draw = f"{seed.rpartition('/')[0] or seed}/{len(earlier) // 5}"
        return first_new(self._ask(REWRITE, Six, draw, query=query), [query, *earlier])

    def crossover(self, query: str, first: str, second: str, seed: str) -> str:
        return first_new(self._ask(CROSSOVER, Three, seed, query=query, first=first, second=second), [first, second])

    def mutate(self, query: str, text: str, feedback: Sequence[Judgment], seed: str) -> str:
        said = [{"title": j.listing.title, "label": round(j.label, 1), "reason": j.reason} for j in feedback]
        if self.chat.endpoint.excerpt:  # a small model reads only the two best and the two worst, in brief
            order = sorted(feedback, key=lambda judgment: -judgment.label)
            ends = order[:2] + order[2:][-2:]
            said = [{"title": shorten(j.listing.title, 60, placeholder=""), "label": round(j.label)} for j in ends]
        return first_new(self._ask(MUTATE, Three, seed, query=query, current=text, feedback=said), [text])
