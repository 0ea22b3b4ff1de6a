"""A chat model as the rewriter."""

from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import shorten

from pydantic import BaseModel

from shelflab.models.chat import Chat
from shelflab.optagent.roles import Judgment

TEMPERATURE = 0.7
LONGEST = 400  # characters

GOAL = """\
You improve searches in an online shop. A customer typed `query`. A good search fills the first page with products
that this customer would want to buy.

Keep the customer's intent and every requirement: the kind of product, who it is for, brand, character, size,
colour and material. Invent none. Correct misspellings, translate into the language of the listings (English,
unless you are shown otherwise), and use the words that sellers put in their titles. Write a short search with no
operators or quotation marks, as `text`."""
WORD_MATCHING = """\
The shop's engine matches words against product listings. It does not understand "without" or "no", and will find
the very thing that was ruled out: use the sellers' word for its absence, if they have one."""
REWRITE = """\
Write the rewrite that you expect to work best. If `earlier` lists rewrites, yours must differ from each in
its words and not just their order: try synonyms, a more or less specific name, or another likely reading."""

CROSSOVER = """\
`first` and `second` are two rewrites that did well. Write one search that joins the most useful words and
ideas of both, and leaves out whatever strays from the query. It should differ from both."""

MUTATE = """\
`current` is a rewrite, and `feedback` is what shoppers said of products that were found, labelled from -1
(irrelevant) to 1 (fully relevant). Make one small change to `current`: add, drop or replace a word or two,
so that it finds more products like those they liked, and fewer like those they did not."""


class Search(BaseModel):
    text: str


@dataclass(frozen=True)
class ChatRewriter:
    chat: Chat
    matches_words: bool = True  # whether the engine is known to, as BM25 does

    def _ask(self, task: str, seed: str, **data: object) -> str:
        def usable(reply: Search) -> bool:
            return 0 < len(reply.text.strip()) <= LONGEST

        task = "\n\n".join([GOAL, *[WORD_MATCHING] * self.matches_words, task])
        return self.chat.ask(task, data, Search, temperature=TEMPERATURE, sample=seed, check=usable).text

    def rewrite(self, query: str, earlier: Sequence[str], seed: str) -> str:
        return self._ask(REWRITE, seed, query=query, earlier=list(earlier))

    def crossover(self, query: str, first: str, second: str, seed: str) -> str:
        return self._ask(CROSSOVER, seed, query=query, first=first, second=second)

    def mutate(self, query: str, text: str, feedback: Sequence[Judgment], seed: str) -> str:
        said = [{"title": j.listing.title, "label": round(j.label, 1), "reason": j.reason} for j in feedback]
        if self.chat.endpoint.excerpt:  # a small model reads only the two best and the two worst, in brief
            order = sorted(feedback, key=lambda judgment: -judgment.label)
            ends = order[:2] + order[2:][-2:]
            said = [{"title": shorten(j.listing.title, 60, placeholder=""), "label": round(j.label)} for j in ends]
        return self._ask(MUTATE, seed, query=query, current=text, feedback=said)
