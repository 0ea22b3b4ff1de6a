"""The faithfulness guard: a rewrite may neither claim more than its listing nor lose what a buyer needs."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from shelflab.data.types import FIELDS, Field, Listing
from shelflab.guard.entailment import supports
from shelflab.guard.losses import losses
from shelflab.guard.phrases import halved, new_phrases
from shelflab.guard.quantities import in_units_of, missing, promised
from shelflab.text import STOPWORDS, words

__all__ = ["enforce", "unsupported_claims"]

MOST_COPIES = 2  # of a word that one edit may add to a title


def _objections(before: Listing, after: Listing, field: Field, query: str) -> Iterator[str]:
    """The cheap checks come first, so that a caller who needs only one reason seldom waits for the model."""
    phrases, source = new_phrases(before, after, field), f"{before.brand}\n{before.text}"
    for phrase in phrases:
        yield from (f'states "{q.text}", which the listing does not' for q in missing(phrase, source))
        yield from (f'drops "up to" before "{q.text}"' for q in promised(phrase, source))
        yield from (f'uses only half of "{compound}"' for compound in halved(phrase, source))
    if field == "title":
        added = Counter(words(after.title)) - Counter(words(before.title))
        yield from (f'repeats "{w}"' for w, n in added.items() if n > MOST_COPIES and w not in STOPWORDS)
    yield from losses(before, after, field, query)
    for phrase in phrases:
        if not missing(phrase, source) and not supports(before, in_units_of(phrase, source)):
            yield f'"{phrase}" does not follow from the listing'


def _changed(before: Listing, after: Listing) -> list[Field]:
    return [field for field in FIELDS if getattr(before, field) != getattr(after, field)]


def unsupported_claims(before: Listing, after: Listing, query: str = "") -> list[str]:
    """Everything that is wrong with a rewrite made for `query`, in plain words. Empty when it is faithful."""
    found = (f"{field}: {why}" for field in _changed(before, after) for why in _objections(before, after, field, query))
    return list(dict.fromkeys(found))


def enforce(before: Listing, after: Listing, query: str = "") -> tuple[Listing, dict[Field, list[str]]]:
    """The rewrite with each offending field put back, and the first reason for each."""
    for field in _changed(before, after):
        if reason := next(_objections(before, after, field, query), None):
            # Check the rest again: putting this field back can lose text that was moved into it.
            kept, refused = enforce(before, replace(after, **{field: getattr(before, field)}), query)
            return kept, {field: [reason], **refused}
    return after, {}
