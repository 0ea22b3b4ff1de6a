"""A rewriter with no chat model: spelling, negation, expansion from retrieved titles, and recombination."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from random import Random
from statistics import fmean

from scipy.special import softmax

from shelflab.optagent.lexicon import Lexicon, encode, sold_without
from shelflab.optagent.roles import Judgment, SearchEngine
from shelflab.text import WITHOUT, content, split_negation, stem, stems, words

TITLES = 20  # results read for related words
FOCUS = 0.05  # a title this much further from the query, by cosine, counts e times less
RELATED = 12
LIKED = 6


@dataclass(frozen=True)
class Reading:
    """A query understood: the words to search for, those ruled out, and related words with their weights."""

    wanted: list[str]
    unwanted: list[str]
    related: dict[str, float]

    def written(self, *parts: Sequence[str]) -> str:
        """These words as a query. Any that were ruled out go last, after "without", so the sense is kept."""
        chosen = content(" ".join(word for part in parts for word in part))
        absent = [word for word in chosen if word in self.unwanted]
        present = [word for word in chosen if word not in absent and not (self.unwanted and word in WITHOUT)]
        return " ".join([*present, "without", *absent] if absent else present)


def _draw(weights: dict[str, float], size: int, chance: Random) -> list[str]:
    """Words drawn without replacement, each in proportion to its weight."""
    return sorted(weights, key=lambda word: chance.expovariate(weights[word]))[:size]


def _telling(titles: Sequence[str], merits: Sequence[float], taken: Sequence[str], size: int) -> dict[str, float]:
    """The new words that most speak for good titles, best first. A word in one title alone says little."""
    old = stems(" ".join(taken))
    uses: defaultdict[str, list[tuple[str, float]]] = defaultdict(list)
    for title, merit in zip(titles, merits, strict=True):
        for word in content(title):
            if stem(word) not in old and word not in WITHOUT and len(word) > 2 and word.isalpha():
                uses[stem(word)].append((word, merit))
    weights = {seen[0][0]: sum(merit for _, merit in seen) * (1 - 0.9 / len(seen)) for seen in uses.values()}
    return {word: weights[word] for word in sorted(weights, key=lambda w: -weights[w])[:size] if weights[word] > 1e-9}


def _nearest(meaning: str, titles: Sequence[str], taken: Sequence[str], size: int) -> dict[str, float]:
    """The telling words of the titles that are nearest in meaning to a text in any language."""
    shares = softmax(encode(titles) @ encode([meaning])[0] / FOCUS).tolist() if titles else []
    return _telling(titles, shares, taken, size)


class LocalRewriter:
    def __init__(self, lexicon: Lexicon, engine: SearchEngine) -> None:
        self.lexicon, self.engine = lexicon, engine
        self.read = lru_cache(maxsize=4096)(self._read)

    def _titles(self, search: Sequence[str], size: int = TITLES) -> list[str]:
        return [listing.title for listing in self.engine.search(" ".join(search), size)]

    def cleaned(self, query: str) -> Reading:
        """Respelt, with the sellers' word for lacking a thing in place of the thing."""
        spelt = [part for word in words(query) for part in self.lexicon.respell(word)]
        wanted, unwanted = split_negation(spelt)
        wanted += self.lexicon.absences(unwanted)
        advertised = [word for word in unwanted if sold_without(word, self._titles(spelt))]
        return Reading(wanted + advertised, [word for word in unwanted if word not in wanted], {})

    def _read(self, query: str) -> Reading:
        if self.lexicon.is_foreign(query):
            return self._translate(query)
        clean = self.cleaned(query)
        banned = stems(" ".join(clean.unwanted)) - stems(" ".join(clean.wanted))
        titles = [title for title in self._titles(clean.wanted) if not banned & stems(title)]
        meaning = " ".join(word for word in clean.wanted if word not in clean.unwanted)
        return replace(clean, related=_nearest(meaning, titles, clean.wanted + clean.unwanted, RELATED))

    def _translate(self, query: str) -> Reading:
        """Rough translations of the query find some titles, and the nearest of those lend it their words."""
        known = [word for word in split_negation(words(query))[0] if self.lexicon.knows(word)]
        leads = [*known, *self.lexicon.translate(query, 8)]
        titles = list(dict.fromkeys(title for word in leads for title in self._titles([word], 6)))
        found = _nearest(query, titles, known, 2 + RELATED)
        return Reading([*known, *list(found)[:2]], [], dict(list(found.items())[2:]))

    def rewrite(self, query: str, earlier: Sequence[str], seed: str) -> str:
        """First the query cleaned up, and after that the same with up to three related words."""
        reading, chance = self.read(query), Random(f"{query}/{seed}")
        used = {stems(text) - WITHOUT for text in ["", query, *earlier]}
        text = reading.written(reading.wanted)
        for _ in range(20):
            if stems(text) - WITHOUT not in used:
                break
            text = reading.written(reading.wanted, _draw(reading.related, chance.randint(1, 3), chance))
        return text or query

    def crossover(self, query: str, first: str, second: str, seed: str) -> str:
        """The words that both parents have, and each of the others with probability 0.6."""
        chance, shared = Random(f"{query}/{seed}"), stems(first) & stems(second)
        pool = content(f"{first} {second}")
        for _ in range(5):
            text = self.read(query).written([w for w in pool if stem(w) in shared or chance.random() < 0.6])
            if text and stems(text) not in (stems(first), stems(second)):
                return text
        return first

    def mutate(self, query: str, text: str, feedback: Sequence[Judgment], seed: str) -> str:
        """Add a word or two from the titles that shoppers liked best, or one time in four drop a word."""
        reading, chance, kept = self.read(query), Random(f"{query}/{seed}"), content(text)
        if len(kept) > 2 and chance.random() < 0.25:
            kept.remove(chance.choice(kept))
            return reading.written(kept)
        usual = fmean([judgment.label for judgment in feedback] or [0])
        titles, merits = [j.listing.title for j in feedback], [j.label - usual for j in feedback]
        liked = _telling(titles, merits, [*kept, *reading.unwanted], LIKED)
        return reading.written(kept, _draw(liked or reading.related, chance.randint(1, 2), chance)) or text


class PlainRule(LocalRewriter):
    """Its only rewrite is the query cleaned up."""

    def rewrite(self, query: str, earlier: Sequence[str], seed: str) -> str:
        clean = self.cleaned(query)
        text = clean.written(clean.wanted)
        return text if stems(text) and stems(text) != stems(query) else query
