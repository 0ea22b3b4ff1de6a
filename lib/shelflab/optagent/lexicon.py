"""What a catalogue's own words say about a query's: spelling, negation and translation."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from shelflab.models import local, pretrained
from shelflab.text import NEGATIONS, STOPWORDS, WITHOUT, content, stem, words
from shelflab.types import Listing

MOST_LISTINGS = 20_000  # an even sample of this many gives a larger catalogue's word frequencies
TITLE_WORDS = 1000  # a foreign query is translated into the commonest words of the titles


def sold_without(word: str, titles: Sequence[str]) -> bool:
    """Whether the titles that have this word mostly boast of its absence, as in "Non Ticking" or "BPA Free"."""
    having = [" ".join(words(title)) for title in titles if word in words(title)]
    absent = rf"\b(no|non|without) {re.escape(word)}\b|\b{re.escape(word)} free\b"
    return 2 * sum(bool(re.search(absent, title)) for title in having) > len(having)


def encode(texts: Sequence[str]) -> np.ndarray:
    return local.embed("rewriter", texts, pretrained.MULTILINGUAL)


class Lexicon:
    def __init__(self, listings: Sequence[Listing]) -> None:
        sample = listings[:: 1 + len(listings) // MOST_LISTINGS]
        self.in_titles = Counter(word for listing in listings for word in dict.fromkeys(words(listing.title)))
        self.counts = Counter(word for listing in sample for word in dict.fromkeys(words(listing.text)))
        self.counts.update(dict.fromkeys((word for word in self.in_titles if word not in self.counts), 1))
        self.stems = {stem(word) for word in self.counts}
        self.spellings = [word for word, _ in self.counts.most_common() if word.isalpha()]

    def knows(self, word: str) -> bool:
        return stem(word) in self.stems

    def is_foreign(self, query: str) -> bool:
        """Whether most of its words are unknown, and respelling does not put them all right."""
        typed = [word for word in content(query) if word.isalpha() and len(word) > 1]
        unknown = [word for word in typed if not self.knows(word)]
        return 2 * len(unknown) > len(typed) and any(self.respell(word) == [word] for word in unknown)

    def respell(self, word: str) -> list[str]:
        """An unknown word as the commonest word one slip away, or as two words, or two slips away if long."""
        if self.knows(word) or len(word) < 4 or not word.isalpha() or word in WITHOUT:
            return [word]
        halves = [[word[:n], word[n:]] for n in range(3, len(word) - 2)]
        split = max(halves, key=self._rarer_count, default=[word])
        parts = split if self._rarer_count(split) > 1 else []
        return self._near(word, 1) or parts or (self._near(word, 2) if len(word) >= 8 else []) or [word]

    def _rarer_count(self, parts: Sequence[str]) -> int:
        return min(self.counts[part] for part in parts)

    def _near(self, word: str, slips: int) -> list[str]:
        match = process.extractOne(word, self.spellings, scorer=OSA.distance, score_cutoff=slips)
        return [match[0]] if match else []

    def absences(self, unwanted: Sequence[str]) -> list[str]:
        """The sellers' words for lacking something, such as "cordless" and "unscented"."""
        roots = dict.fromkeys(root for word in unwanted for root in (word, word.removesuffix("s"), stem(word)))
        shapes = ("{}less", "un{}ed", "un{}d", "non{}", "{}free")
        return [form for root in roots for shape in shapes if (form := shape.format(root)) in self.counts]

    @cached_property
    def _title_words(self) -> list[str]:
        common = [word for word, count in self.in_titles.most_common() if count > 1 and word.isalpha()]
        return [word for word in common if len(word) > 2 and word not in STOPWORDS | NEGATIONS][:TITLE_WORDS]

    def translate(self, text: str, count: int) -> list[str]:
        """The title words nearest in meaning to a text in any language."""
        if not self._title_words:
            return []
        nearness = encode(self._title_words) @ encode([text])[0]
        return [self._title_words[n] for n in np.argsort(-nearness, kind="stable")[:count]]
