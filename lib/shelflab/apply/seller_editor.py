"""A chat model as the editor of a listing that will really be published.

Asked for a whole title, a small model drops words, and hangs the new ones on the end: "Moccasin, Slate, 9 Slippers".
So here it rewrites only the product's name, and code puts that back into the title.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile
from typing import Literal

from pydantic import BaseModel, Field, create_model

from shelflab.apply.tidy import wanted
from shelflab.data.types import Listing
from shelflab.globe import Behavior, Draft
from shelflab.models.chat import Chat
from shelflab.text import STOPWORDS, sentences, stem, stems, words

LONGEST_NAME = 3  # words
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
You write the first bullet point of a shop's listing for a shopper's `query`, following the `rule`. It is a plain
phrase of 6 to 12 words, with no praise. Leave out any word of the query that is not true of this product. Examples:

query: womens rain boots; details: Natural rubber. Soft cotton lining keeps feet warm.
{"opening": "Women's rain boots in natural rubber with a cotton lining"}
query: gym bag men; details: Separate pocket for shoes. Padded strap.
{"opening": "Gym bag with a separate pocket for shoes"}
query: leather wallet slim; details: Made of waxed canvas. Only 8 mm thick, holds six cards.
{"opening": "Slim wallet that holds six cards"}"""


class Opening(BaseModel):
    opening: str = Field(max_length=140)


def names_in(title: str) -> list[str]:
    """Every short run of whole words in a title."""
    found = re.finditer(rf"(?<![^\s,(|])(?=([\w'-]+(?: [\w'-]+){{0,{LONGEST_NAME - 1}}}))", title)
    runs = [match[1].split() for match in found]
    return list(dict.fromkeys(" ".join(run[:n]) for run in runs for n in range(1, len(run) + 1)))


def renamed(title: str, name: str, new_name: str) -> str:
    """The title with a longer name, less any words at its ends that the title has elsewhere."""
    before, after = re.split(rf"(?<![\w'-]){re.escape(name)}(?![\w'-])", title, maxsplit=1)
    elsewhere, parts = stems(f"{before} {after}") - stems(name), new_name.split()
    for _ in ("start", "end"):
        parts = list(dropwhile(lambda word: stems(word) <= elsewhere and word not in name.split(), parts))[::-1]
    if name[0].isupper():
        parts = [word.capitalize() if word.islower() and word not in STOPWORDS else word for word in parts]
    return before + " ".join(parts) + after


@dataclass(frozen=True)
class SellerEditor:
    chat: Chat

    def drafts(self, query: str, listing: Listing, behavior: Behavior) -> list[str]:
        """New titles if the behavior is for the title, or else an opening."""
        lacking, data = wanted(query, listing.title), {"rule": behavior.instruction, "title": listing.title}
        if behavior.fields != ("title",):
            return [self.chat.ask(OPENING, data | {"details": self._details(query, listing), "query": query}, Opening).opening]
        if not (names := names_in(listing.title[:300])):
            return []
        missing = [word for word in dict.fromkeys(words(query)) if stem(word) in lacking]
        name = Literal[tuple(names)], Field(description="copied")  # type: ignore[misc]
        form = create_model("Names", name=name, new_names=(list[str], Field(min_length=1, max_length=2)))
        reply = dict(self.chat.ask(TITLE, data | {"query": query, "missing": missing}, form))
        return [renamed(listing.title, reply["name"], new_name) for new_name in reply["new_names"]]

    def _details(self, query: str, listing: Listing) -> str:
        """A model that sees only an excerpt gets first the sentences with the shopper's words."""
        parts = sorted(sentences(replace(listing, title="").text), key=lambda part: -len(stems(part) & wanted(query, listing.title)))
        return " ".join(Listing("", "", parts).opening(self.chat.endpoint.excerpt).features)
