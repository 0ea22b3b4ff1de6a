"""Which listing is each query for?"""

from collections.abc import Callable, Sequence
from contextlib import suppress

from shelflab.data.columns import Row
from shelflab.data.readers import query_of
from shelflab.errors import FailedCall
from shelflab.globe import LocalRanker
from shelflab.models.parallel import overlap
from shelflab.optagent import Shopper
from shelflab.types import Listing

FOUND = 10  # results that are read
MOST_REFUSED = 3  # before the judge gives up on a query

Wanted = dict[str, list[str]]  # each listing's queries


def by_name(rows: Sequence[Row], ids: Sequence[str]) -> tuple[Wanted, list[str]]:
    """The queries that name a listing, and those that do not."""
    named: Wanted = {}
    known, queries = set(ids), [query_of(row) for row in rows]
    for row, query in zip(rows, queries, strict=True):
        if query.listing_id in known:
            named.setdefault(str(query.listing_id), []).append(query.text)
        elif query.listing_id:
            row.fail(
                f"the catalogue has no listing {query.listing_id!r}; its ids look like {ids[0]!r}. "
                "Correct it, or leave it empty to have the query matched by search."
            )
    return named, list(dict.fromkeys(query.text for query in queries if not query.listing_id))


def _fits(judge: Shopper, query: str, listing: Listing) -> bool:
    """The title is judged alone too, since a gift card's description may name all that the shop sells."""
    bare = Listing(listing.id, listing.title)
    return judge.judge(query, listing, 0, "").label > 0.5 and judge.judge(query, bare, 0, "").label > -0.5


def accepted(search: Callable[[str, int], Sequence[Listing]], judge: Shopper, most: int, query: str) -> list[str]:
    """The ids of up to `most` results that the judge calls fully relevant, asked in the cross-encoder's order."""
    page, liked = search(query, FOUND + most - 1), list[str]()
    for asked, place in enumerate(LocalRanker().rank(query, page)):
        if len(liked) == most or asked - len(liked) == MOST_REFUSED:
            break
        with suppress(FailedCall):
            liked += [page[place].id] * _fits(judge, query, page[place])
    return liked


def assign(
    named: Wanted, unnamed: Sequence[str], match: Callable[[str], list[str]], live: Sequence[str]
) -> tuple[Wanted, list[str]]:
    """The distinct queries of each live listing that has any, in catalogue order; and the queries that match none."""
    wanted, unmatched = {name: [*named.get(name, [])] for name in live}, []
    for query, names in zip(unnamed, overlap(match, unnamed, "Matching queries"), strict=True):
        unmatched += [] if names else [query]
        for name in names:
            wanted[name].append(query)
    return {name: list(dict.fromkeys(texts)) for name, texts in wanted.items() if texts}, unmatched
