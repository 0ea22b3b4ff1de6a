"""Search engines: the built-in BM25, and a user's own."""

import re
import threading
import unicodedata
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import bm25s
import numpy as np

from shelflab.errors import ShelflabError
from shelflab.models.cache import digest
from shelflab.text import STOPWORDS, stem, words
from shelflab.types import Listing

ACCENTS = re.compile("[\u0300-\u036f]")
UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff]+")  # Chinese and Japanese put no spaces between words


def terms(text: str, is_query: bool = False) -> list[str]:
    """The stems of a text, without accents. Chinese and Japanese are cut into pairs of characters."""
    found = []
    if not text.isascii():
        text = unicodedata.normalize("NFC", ACCENTS.sub("", unicodedata.normalize("NFKD", text.replace("™", " "))))
        for run in UNSPACED.findall(text):
            pairs = [first + second for first, second in pairwise(run)]
            found += (pairs or [run]) if is_query else [*pairs, *run]
        text = UNSPACED.sub(" ", text)
    said = words(text)
    # A lone letter may be a name, as in "vitamin a", so it counts together with the word before it.
    found += [f"{stem(word)} {end}" for word, end in pairwise(said) if end in ("a", "i") and word not in STOPWORDS]
    return found + [stem(word) for word in said if word not in STOPWORDS]


class BM25:
    """Keyword search over each listing's title, features and description."""

    def __init__(self, listings: Sequence[Listing]) -> None:
        # Ties go by this order. Ids may follow age or popularity, so it is the order of their hashes.
        self.listings = sorted(listings, key=lambda listing: digest(listing.id))
        documents = [terms(listing.text) for listing in self.listings]
        self.index = bm25s.BM25()
        if any(documents):
            self.index.index(documents, show_progress=False)
        self.vocabulary = {term for document in documents for term in document}

    def search(self, query: str, size: int) -> list[Listing]:
        known = [term for term in terms(query, is_query=True) if term in self.vocabulary]
        if not known:
            return []
        scores = self.index.get_scores(known)
        matches = np.flatnonzero(scores > 0)
        return [self.listings[n] for n in matches[np.argsort(-scores[matches], kind="stable")[:size]]]


class OwnEngine:
    """Asks the engine each query once, for `depth` results, and one query at a time. It may return listings or ids."""

    def __init__(self, name: str, build: Callable[..., Any], listings: Sequence[Listing], depth: int) -> None:
        self.name, self.depth = name, depth
        self.listings = {listing.id: listing for listing in listings}
        self.pages: dict[str, list[Listing]] = {}
        self.turn = threading.Lock()
        try:
            self.engine = build(listings)
        except Exception as error:
            raise ShelflabError(f"The engine {name} could not start: {error!r}") from error

    def search(self, query: str, size: int) -> list[Listing]:
        with self.turn:
            if query not in self.pages:
                self.pages[query] = self._ask(query)
        return self.pages[query][:size]

    def _ask(self, query: str) -> list[Listing]:
        try:
            found = list(self.engine.search(query, self.depth))
        except Exception as error:
            raise ShelflabError(f"The engine {self.name} failed on {query!r}: {error!r}") from error
        ids = [result.id if isinstance(result, Listing) else str(result) for result in found]
        if unknown := [name for name in ids if name not in self.listings]:
            raise ShelflabError(
                f"The engine {self.name} returned {unknown[0][:80]!r} for {query!r}, which is no id in the catalogue. "
                f"Return listings, or ids like {next(iter(self.listings))!r}, and export every product that it finds."
            )
        return [self.listings[name] for name in dict.fromkeys(ids)]
