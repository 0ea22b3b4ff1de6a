"""A rewrite may mend a query's spelling and choose other words, but it must ask for the same thing."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rapidfuzz import process
from rapidfuzz.distance import OSA

from shelflab.models import local, runtime
from shelflab.models.pretrained import FLAN_LARGE, MINILM
from shelflab.optagent import Judgment, Rewriter
from shelflab.text import NEGATIONS, stem, stems, words

MORE_WORDS = 2  # than the shopper typed
CODE = re.compile(r"\w+ (?:[$£€¥]\d\S*|\d\S* ?[$£€¥])|\S*\d\S*")  # a price with the word before it, or any number


def respelled(query: str, suggestion: str, in_catalogue: Callable[[str], bool]) -> str:
    """The query, with each slip of the finger put right as the suggestion has it.

    A word in MiniLM's vocabulary is no slip, so "nike" stays as it is in a shop that sells bikes.
    """
    vocabulary = runtime.tokenizer(MINILM, local.WINDOW)

    def mended(match: re.Match[str]) -> str:
        word = match[0].lower()
        if in_catalogue(word) or vocabulary.token_to_id(word) is not None:
            return match[0]
        choices = [other for other in words(suggestion) if other[0] == word[0] and in_catalogue(other)]
        near = process.extractOne(word, choices, scorer=OSA.distance, score_cutoff=1 + (len(word) >= 8))
        return near[0] if near else match[0]

    return re.sub(r"(?<!\S)[^\W\d_]{4,}(?!\S)", mended, query)


def _implies(first: str, second: str) -> bool:
    yes, unclear, no = local.fit("guard", second, f"This product is {first}.", FLAN_LARGE)
    return yes > max(unclear, no)


def means_the_same(query: str, rewrite: str) -> bool:
    """Code compares numbers and length. A model is asked whether each of the two implies the other."""
    said = [stem(word) for word in words(rewrite)]
    if sorted(CODE.findall(query.lower())) != sorted(CODE.findall(rewrite.lower())):
        return False
    if not 0 < len(said) <= len(words(query)) + MORE_WORDS or len(set(said)) < len(said):
        return False
    new, gone = stems(rewrite) - stems(query), stems(query) - stems(rewrite)
    if gone <= NEGATIONS or (new and new <= NEGATIONS):  # it only adds keywords or shuffles them, and so reads badly
        return False
    return _implies(rewrite, query) and _implies(query, rewrite)


@dataclass(frozen=True)
class Faithful:
    """Any rewriter. Where it changes the meaning, the query takes the rewrite's place, and costs no judging."""

    rewriter: Rewriter

    def rewrite(self, query: str, earlier: Sequence[str], seed: str) -> str:
        return _kept(query, self.rewriter.rewrite(query, [text for text in earlier if text != query], seed))

    def crossover(self, query: str, first: str, second: str, seed: str) -> str:
        return _kept(query, self.rewriter.crossover(query, first, second, seed))

    def mutate(self, query: str, text: str, feedback: Sequence[Judgment], seed: str) -> str:
        return _kept(query, self.rewriter.mutate(query, text, feedback, seed))


def _kept(query: str, rewrite: str) -> str:
    return rewrite if means_the_same(query, rewrite) else query
