"""The local search engine."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise

import bm25s
import numpy as np

from shelflab.data.types import Listing
from shelflab.models.cache import digest
from shelflab.text import STOPWORDS, stem, words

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
