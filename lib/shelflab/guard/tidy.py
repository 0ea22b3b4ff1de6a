"""What a seller would not publish, whoever wrote it and whether or not it is true."""

import re
from collections import Counter
from itertools import pairwise

from shelflab.text import NEGATIONS, STOPWORDS, WITHOUT, sentences, split_negation, stem, stems, words
from shelflab.types import Field, Listing

LONGEST_OPENING = 20  # words
MARKUP = re.compile(r"[<>\[\]{}\\\x00-\x1f]")


def wanted(query: str, title: str) -> frozenset[str]:
    """The stems that the shopper typed and the title lacks. "Stemless" has "stem", and "Poly Gel" has "polygel"."""
    starts = [first + second for first, second in pairwise([*words(title), ""])]
    lacking = stems(query) - stems(title) - NEGATIONS
    return frozenset(word for word in lacking if len(word) < 4 or not any(s.startswith(word[:7]) for s in starts))


def _uses(text: str) -> Counter[str]:
    return Counter(stem(word) for word in words(text) if word not in STOPWORDS)


def _purposes(text: str) -> set[str]:
    return {stem(word) for before, word in pairwise(words(text)) if before == "for"}


def _speaks_to(opening: str, query: str) -> bool:
    """Whether a short text holds at least half of the words of one of the queries, which "; " separates."""
    shares = (2 * len(stems(one) & stems(opening)) >= len(stems(one) - NEGATIONS) for one in query.split("; "))
    return len(opening.split()) <= LONGEST_OPENING and any(shares)


def opens_on(listing: Listing, query: str) -> bool:
    """Whether the listing already has an opening such as ours, so that a second run adds no other."""
    firsts = [*listing.features[:1], *listing.description.splitlines()[:1], *sentences(listing.description)[:1]]
    return any(_speaks_to(first, query) for first in firsts)


def fault(listing: Listing, name: Field, text: str, query: str, limit: int = 200) -> str:
    """Why a new title or opening will not do, or "" if it will."""
    old = listing.title if name == "title" else ""
    repeated, new = set(_uses(text) - (_uses(old) | Counter(stems(text)))), stems(text) - stems(old)
    ruled_out = stems(" ".join(word for one in query.split("; ") for word in split_negation(words(one))[1]))
    faults: dict[str, object] = {
        "it repeats a word": repeated if name == "title" else repeated & stems(query),
        "it advertises what the shopper ruled out": new & ruled_out and not new & {"free", *NEGATIONS, *WITHOUT},
        "it adds markup": Counter(MARKUP.findall(text)) - Counter(MARKUP.findall(old)),
    }
    if name == "title":
        faults |= {
            f"it grew past {limit} characters": len(text) > max(limit, len(old)),
            "it drops words of the title": stems(old) - stems(text),
            "it no longer starts with the brand": listing.brand
            and old.startswith(listing.brand) > text.startswith(listing.brand),
            'it adds a "for" that the shopper did not type': _purposes(text) - _purposes(old) - _purposes(query),
            "it adds none of the shopper's words": not wanted(query, old) & stems(text),
        }
    else:
        faults |= {
            "it is long, or not about the query": not _speaks_to(text, query),
            "it names none of the listing's own details": not stems(text)
            & stems(listing.text) - stems(f"{listing.title} {query}"),
            "it only repeats the listing": any(stems(text) <= stems(part) for part in sentences(listing.text)),
        }
    return next((reason for reason, found in faults.items() if found), "")
