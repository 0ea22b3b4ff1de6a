"""A chat model as the editor of a listing that will really be published.

Asked for a whole title, a small model drops words, and hangs the new ones on the end: "Moccasin, Slate, 9 Slippers".
So here it rewrites only the product's name, and code puts that back into the title.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import chain, pairwise
from typing import Any, Literal

from pydantic import BaseModel, Field, create_model

from shelflab.globe.handbook import Behavior
from shelflab.guard.entailment import chance
from shelflab.guard.phrases import BREAK
from shelflab.guard.tidy import wanted
from shelflab.models.chat import Chat
from shelflab.text import NEGATIONS, STOPWORDS, sentences, stem, stems, words
from shelflab.types import Listing

LONGEST_NAME = 3  # words
SURE = 0.9  # the least probability that a name says what the product is
TITLE = """\
You improve the title of a shop's listing for a shopper's `query`, following the `rule`. Copy from the title the
noun that says what the product is, as `name`. Then write one or two `new_names`. Each holds the name and one or
more `missing` words, and is good English. The first takes every word that may be true, and the second only the
surest. Never add a brand or a misspelt word. Examples:

title: Fenwick Women's Harbor Wellington, Olive, 7 M US; query: womens rain boots; missing: rain, boots
{"name": "Wellington", "new_names": ["Wellington Rain Boots", "Wellington Boots"]}
title: Gale GX-20 Leaf Blower, 20V, Tool Only; query: cordless blower for yard; missing: cordless, yard
{"name": "Leaf Blower", "new_names": ["Cordless Leaf Blower for Yard", "Cordless Leaf Blower"]}
title: Tovik Arena Duffel 40L Black; query: gym bag men; missing: gym, bag, men
{"name": "Duffel", "new_names": ["Duffel Gym Bag for Men", "Duffel Bag"]}
title: Ketta Glass Kettle 1.5 L - Auto Shut-Off; query: electric kettle without plastic; missing: electric, plastic
{"name": "Kettle", "new_names": ["Electric Kettle without Plastic", "Electric Kettle"]}"""
OPENING = """\
You write a new first sentence for a shop's listing, following the `rule`. It has 8 to 14 words of good English and
no praise. Leave out any word of the shopper's `query` that the listing does not bear out. Examples:

query: womens rain boots; details: Natural rubber. Soft cotton lining keeps feet warm.
{"opening": "These women's rain boots are made of natural rubber, with a cotton lining."}
query: gym bag men; details: Separate pocket for shoes. Padded strap.
{"opening": "This gym bag has a separate pocket for shoes."}
query: leather wallet slim; details: Made of waxed canvas. Only 8 mm thick, holds six cards.
{"opening": "This slim wallet is 8 mm thick and holds six cards."}"""


class Opening(BaseModel):
    opening: str = Field(pattern=r"^Th(is|ese) [^\x00-\x1f]*$", max_length=140)  # or it only echoes the query


def names_in(title: str) -> list[str]:
    """Every short run of whole words in a title."""
    found = re.finditer(rf"(?<![^\s,(|])(?=([\w'-]+(?: [\w'-]+){{0,{LONGEST_NAME - 1}}}))", title)
    runs = [match[1].split() for match in found]
    return list(dict.fromkeys(" ".join(run[:n]) for run in runs for n in range(1, len(run) + 1)))


def names_a_kind(name: str, listing: Listing) -> bool:
    """Whether the product is one of these. No word may be put into a book's title, or into a model's name."""
    return chance(listing, f"a {name.lower()}") >= SURE


def renamed(title: str, name: str, new_name: str) -> list[str]:
    """The title with all that a new name inserts into the old one, and then with each insertion alone.

    Words go after the name only where it ends a clause. Elsewhere they are left out, but "without ..." ends the title.
    """
    before, after = re.split(rf"(?<![\w'-]){re.escape(name)}(?![\w'-])", title, maxsplit=1)
    old, new, inserted = name.split(), new_name.split(), {}
    for kind, place, _, start, end in SequenceMatcher(
        None, name.lower().split(), new_name.lower().split()
    ).get_opcodes():
        run = [word for word in new[start:end] if not stems(word) or not stems(word) <= stems(title) - NEGATIONS]
        while run and not stems(run[-1]) - NEGATIONS:  # "for" is left hanging if the title has "women" already
            run.pop()
        if kind == "insert" and run and all(stems(a) - NEGATIONS or stems(b) - NEGATIONS for a, b in pairwise(run)):
            inserted[place] = [w.capitalize() if name[0].isupper() and w.islower() and stems(w) else w for w in run]

    def holding(places: Collection[int]) -> str:
        parts = [[*(inserted[n] if n in places else []), *old[n : n + 1]] for n in range(len(old) + 1)]
        if parts[-1] and re.split(BREAK, after)[0].strip():  # they would cut into "Phantom LE", or "Fan with Remote"
            absent = f", {' '.join(parts[-1])}" if parts[-1][0].lower() in NEGATIONS else ""
            return before + " ".join(chain(*parts[:-1])) + after + absent
        return before + " ".join(chain(*parts)) + after

    return [holding(places) for places in (inserted, *([place] for place in inserted))]


@dataclass(frozen=True)
class SellerEditor:
    chat: Chat

    def drafts(self, query: str, listing: Listing, behavior: Behavior) -> list[str]:
        """New titles if the behavior is for the title, or else an opening."""
        lacking, data = wanted(query, listing.title), {"rule": behavior.instruction}
        if behavior.fields != ("title",):
            if len(STOPWORDS.intersection(w for w in words(listing.text) if len(w) > 2)) < 2:
                return []  # the sentence would be in English, and this listing is not, or has nothing to draw on
            data |= {"query": query, "details": self._details(query, listing)}  # shown the title, it only copies that
            return [self.chat.ask(OPENING, data, Opening).opening]
        if not (names := names_in(listing.title[:300])):
            return []
        missing = [word for word in dict.fromkeys(words(query)) if stem(word) in lacking]
        name: Any = Literal[tuple(names)], Field(description="copied")
        form = create_model("Names", name=name, new_names=(list[str], Field(min_length=1, max_length=2)))
        reply = dict(self.chat.ask(TITLE, data | {"title": listing.title, "query": query, "missing": missing}, form))
        if not names_a_kind(reply["name"], listing):
            return []
        return [title for new_name in reply["new_names"] for title in renamed(listing.title, reply["name"], new_name)]

    def _details(self, query: str, listing: Listing) -> str:
        """A model that sees only an excerpt gets first the sentences with the shopper's words."""
        parts = sorted(
            sentences(replace(listing, title="").text),
            key=lambda part: -len(stems(part) & wanted(query, listing.title)),
        )
        return " ".join(Listing("", "", parts).opening(self.chat.endpoint.excerpt).features)
