"""Cut a listing into pieces, and find the phrases in a rewrite that are new."""

import re
from difflib import SequenceMatcher

from shelflab.text import NEGATIONS, sentences, stem, stems, words
from shelflab.types import Field, Listing

BREAK = re.compile(r",(?!\d)|[|;()\[\]—]|:(?!\d)|\s[-–]+\s")
COMPOUND = re.compile(r"([^\W\d]+)-([^\W\d]+)")


def clauses(text: str) -> list[str]:
    return [part.strip(" .") for part in BREAK.split(text) if words(part)]


def pieces(listing: Listing, field: Field) -> list[str]:
    """The title's clauses, or another field's sentences."""
    if field == "title":
        return clauses(listing.title)
    return sentences("\n".join(listing.features) if field == "features" else listing.description)


def _in_context(parts: list[str]) -> list[tuple[str, str]]:
    """Each piece, beside the last heading or question before it: "Not included:" changes what follows."""
    context, found = "", []
    for part in parts:
        found.append((context, " ".join(words(part))))
        context = part if part.endswith((":", "?")) else context
    return found


def _news(clause: str, old: list[str]) -> str:
    """Of a clause that only adds words to an old one: those words, with the word that they describe.

    In a long phrase that is otherwise true, the model overlooks one false word, and it doubts any brand's name.
    """
    parts = clause.split()
    for own in old:
        changes = SequenceMatcher(None, own.lower().split(), clause.lower().split(), autojunk=False).get_opcodes()
        spans = [(start, end) for kind, _, _, start, end in changes if kind == "insert"]
        if spans and all(kind in ("equal", "insert") for kind, *_ in changes):
            start, end = spans[0][0], spans[-1][1]
            trails = end == len(parts) or not stems(parts[start]) - NEGATIONS or not parts[end].isalpha()
            return " ".join(parts[max(0, start - 1) : end] if trails else parts[start : end + 1])
    return clause


def new_phrases(before: Listing, after: Listing, field: Field) -> list[str]:
    """The clauses of every piece that a field did not have before. Text that has moved here from elsewhere is new."""
    old, new = set(_in_context(pieces(before, field))), pieces(after, field)
    fresh = [piece for piece, placed in zip(new, _in_context(new), strict=True) if placed not in old]
    if field == "title":  # an old clause that is now only punctuated differently says nothing new
        title = f" {' '.join(words(after.title))} "
        kept = [f" {text} " for _, text in old if f" {text} " in title]
        fresh = [piece for piece in fresh if not any(f" {' '.join(words(piece))} " in text for text in kept)]
        return list(dict.fromkeys(_news(piece, pieces(before, field)) for piece in fresh))
    return list(dict.fromkeys(clause for piece in fresh for clause in clauses(piece)))


def halved(phrase: str, source: str) -> list[str]:
    """The compounds, such as "walnut-look", of which the phrase takes a first half that stands nowhere else."""
    said, elsewhere = stems(phrase), stems(COMPOUND.sub(" ", source))
    found = COMPOUND.findall(source)
    whole = {stem(first.lower()) for first, second in found if stems(second) <= said}
    return [f"{first}-{second}" for first, second in found if stem(first.lower()) in said - elsewhere - whole]
