"""What a rewrite may not lose: the brand, the title's numbers, the query's words, and any warning or limit."""

from collections.abc import Iterator

from shelflab.data.types import Field, Listing
from shelflab.guard.entailment import is_warning, supports
from shelflab.guard.phrases import pieces
from shelflab.guard.quantities import missing, quantities
from shelflab.text import NEGATIONS, stem, stems, words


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
