"""An edit that will be published must pass a stricter test than the guard's, since the ranker favours false ones."""

import re
from itertools import groupby

from shelflab import guard
from shelflab.guard.entailment import chance
from shelflab.guard.phrases import clauses, new_phrases
from shelflab.guard.tidy import wanted
from shelflab.text import NEGATIONS, stems, words
from shelflab.types import Field, Listing

SURE = 0.9  # the least probability of the shopper's words, and of each part of an opening
SURER = 0.95  # of the shopper's words, where the listing does not use them


def borrowed(title: str, text: str, query: str) -> list[str]:
    """The runs of words that a text takes from the query and not from the title, such as "without a cord"."""
    lacking, runs = wanted(query, title), []
    for is_new, group in groupby(words(text), lambda word: stems(word) <= lacking | NEGATIONS):
        run = list(group)
        meaning = [n for n, word in enumerate(run) if stems(word)]
        if is_new and lacking & stems(" ".join(run)):
            start = meaning[0] - (run[: meaning[0]][-1:] in (["for"], ["with"]))
            runs.append(" ".join(run[start : meaning[-1] + 1]))
    return runs


def _describes(run: str, text: str) -> bool:
    """Whether a run denies something, or stands before another word, as "clear" does in "Clear Skillet"."""
    if NEGATIONS & stems(run):
        return True
    found = (re.search(rf"\b{re.escape(run)} (\S+)", " ".join(words(clause))) for clause in clauses(text))
    return not run.startswith("for ") and any(match and stems(match[1]) for match in found)


def objection(before: Listing, after: Listing, field: Field, text: str, query: str) -> str:
    """Why a new title or opening may be false, or "". One wrong word is easily missed in a long phrase that is
    otherwise true, so the shopper's words are also asked about alone. One word that the listing never uses may name
    the product or say whom it is for, but not describe it: the model takes a pan with a glass lid to be "clear".
    """
    own = stems(f"{before.brand} {before.text}") | NEGATIONS
    bars = {run: SURE if stems(run) <= own else SURER for run in borrowed(before.title, text, query)}
    for phrase in [*bars, *(new_phrases(before, after, field) if field != "title" else [])]:
        stray = any(len(word) < 3 and word.isalpha() for word in stems(phrase) - own)  # probably a typing slip
        invented = bars.get(phrase) == SURER and (len(stems(phrase) - own) > 1 or _describes(phrase, text))
        if stray or invented or chance(before, phrase) < bars.get(phrase, SURE):
            return f'the listing does not clearly say "{phrase}"'
    return "; ".join(guard.enforce(before, after, query)[1].get(field, []))
