"""The faithfulness guard: a rewrite may neither claim more than its listing nor lose what a buyer needs."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from shelflab.guard.entailment import is_warning, supports
from shelflab.guard.phrases import halved, new_phrases, pieces
from shelflab.guard.quantities import in_units_of, missing, promised, quantities
from shelflab.text import NEGATIONS, STOPWORDS, stem, stems, words
from shelflab.types import FIELDS, Field, Listing

__all__ = ["claims_more", "enforce", "unsupported_claims"]

MOST_COPIES = 2  # of a word that one edit may add to a title


def losses(before: Listing, after: Listing, field: Field, query: str) -> Iterator[str]:
    """What this field said, and the rewritten listing no longer does."""
    old = "\n".join(pieces(before, field))
    left = after.title if field == "title" else after.text
    if field == "title":
        brand = before.brand or "".join(before.title.split()[:1])
        if stems(brand) <= stems(old) and not stems(brand) <= stems(left):
            yield f'loses "{brand}"'
    # A lamp "with Power Cord" would rise for "lamp without cord" by hiding it. No other query word is worth losing.
    for word in dict.fromkeys(words(query)):
        if word.isalpha() and word not in NEGATIONS and stem(word) in stems(old) - stems(left):
            yield f'loses "{word}", which the shopper asked about'
    for piece in pieces(before, field):
        gone = missing(piece, after.text)
        yield from (f'loses "{q.text}"' for q in gone if field == "title" or q.dimension)
        is_size = quantities(piece) and len(piece.split()) <= 2
        if not is_size and not stems(piece) <= stems(after.text) and is_warning(piece) and not supports(after, piece):
            yield f'loses "{piece}"'


def _misquoted(before: Listing, after: Listing, field: Field) -> Iterator[str]:
    """New numbers and half-words, which code can check."""
    source = f"{before.brand}\n{before.text}"
    for phrase in new_phrases(before, after, field):
        yield from (f'states "{q.text}", which the listing does not' for q in missing(phrase, source))
        yield from (f'drops "up to" before "{q.text}"' for q in promised(phrase, source))
        yield from (f'uses only half of "{compound}"' for compound in halved(phrase, source))


def _unsupported(before: Listing, after: Listing, field: Field) -> Iterator[str]:
    source = f"{before.brand}\n{before.text}"
    for phrase in new_phrases(before, after, field):
        if not missing(phrase, source) and not supports(before, in_units_of(phrase, source)):
            yield f'"{phrase}" does not follow from the listing'


def _objections(before: Listing, after: Listing, field: Field, query: str) -> Iterator[str]:
    """The cheap checks come first, so that a caller who needs only one reason seldom waits for the model."""
    yield from _misquoted(before, after, field)
    if field == "title":
        added = Counter(words(after.title)) - Counter(words(before.title))
        yield from (f'repeats "{w}"' for w, n in added.items() if n > MOST_COPIES and w not in STOPWORDS)
    yield from losses(before, after, field, query)
    yield from _unsupported(before, after, field)


def _changed(before: Listing, after: Listing) -> list[Field]:
    return [field for field in FIELDS if getattr(before, field) != getattr(after, field)]


def unsupported_claims(before: Listing, after: Listing, query: str = "") -> list[str]:
    """Everything that is wrong with a rewrite made for `query`, in plain words. Empty when it is faithful."""
    found = (f"{field}: {why}" for field in _changed(before, after) for why in _objections(before, after, field, query))
    return list(dict.fromkeys(found))


def claims_more(before: Listing, after: Listing) -> bool:
    """Whether a rewrite says something that the listing does not, apart from anything that it loses."""
    return any(any(check(before, after, f)) for check in (_misquoted, _unsupported) for f in _changed(before, after))


def enforce(before: Listing, after: Listing, query: str = "") -> tuple[Listing, dict[Field, list[str]]]:
    """The rewrite with each offending field put back, and the first reason for each."""
    for field in _changed(before, after):
        if reason := next(_objections(before, after, field, query), None):
            # Check the rest again: putting this field back can lose text that was moved into it.
            kept, refused = enforce(before, replace(after, **{field: getattr(before, field)}), query)
            return kept, {field: [reason], **refused}
    return after, {}
