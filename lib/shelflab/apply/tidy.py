"""What a seller would not publish, whoever wrote it and whether or not it is true."""

import re
from collections import Counter

from shelflab.data.types import Listing
from shelflab.text import NEGATIONS, STOPWORDS, sentences, stem, stems, words

LONGEST_OPENING = 16  # words
MARKUP = re.compile(r"[<>\[\]{}\\]")


def wanted(query: str, title: str) -> frozenset[str]:
    """The stems that the shopper typed and the title lacks."""
    return stems(query) - stems(title) - NEGATIONS


def _uses(text: str) -> Counter[str]:
    return Counter(stem(word) for word in words(text) if word not in STOPWORDS)


def title_fault(old: str, new: str, query: str, limit: int) -> str:
    """Why a new title will not do, or "" if it will."""
    repeated = _uses(new) - (_uses(old) | Counter(stems(new)))
    faults = {
        f"it grew past {limit} characters": len(new) > max(limit, len(old)),
        "it drops words of the title": stems(old) - stems(new),
        "it changes how the title starts": words(new)[:1] != words(old)[:1],
        "it repeats a word": repeated,
        "it adds none of the shopper's words": not wanted(query, old) & stems(new),
        "it adds markup": Counter(MARKUP.findall(new)) - Counter(MARKUP.findall(old)) or "\n" in new,
    }
    return next((fault for fault, found in faults.items() if found), "")


def opening_fault(listing: Listing, opening: str, query: str) -> str:
    """Why a new first bullet or sentence will not do, or "" if it will."""
    faults = {
        f"it has more than {LONGEST_OPENING} words": len(opening.split()) > LONGEST_OPENING,
        "it adds none of the shopper's words": not wanted(query, listing.title) & stems(opening),
        "it only repeats the listing": any(stems(opening) <= stems(part) for part in sentences(listing.text)),
        "it repeats a word": max(_uses(opening).values(), default=0) > 1,
        "it adds markup": MARKUP.search(opening),
    }
    return next((fault for fault, found in faults.items() if found), "")


def opens_on(listing: Listing, query: str) -> bool:
    """Whether the listing already has an opening such as ours, so that a second run adds no other."""
    firsts = [*listing.features[:1], *listing.description.splitlines()[:1], *sentences(listing.description)[:1]]
    return any(len(first.split()) <= LONGEST_OPENING and wanted(query, listing.title) & stems(first) for first in firsts)
