"""A search engine of the user's own, held to what the methods expect of one."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

from shelflab.data.types import Listing
from shelflab.errors import ShelflabError


class OwnEngine:
    """Asks the engine each query once, for `depth` results, and one query at a time. It may return listings or ids."""

    def __init__(self, name: str, build: Callable[..., Any], listings: Sequence[Listing], depth: int) -> None:
        self.name, self.depth = name, depth
        self.listings = {listing.id: listing for listing in listings}
        self.pages: dict[str, list[Listing]] = {}
        self.turn = threading.Lock()
        try:
            self.engine = build(listings)
        except Exception as error:
            raise ShelflabError(f"The engine {name} could not start: {error!r}") from error

    def search(self, query: str, size: int) -> list[Listing]:
        with self.turn:
            if query not in self.pages:
                self.pages[query] = self._ask(query)
        return self.pages[query][:size]

    def _ask(self, query: str) -> list[Listing]:
        try:
            found = list(self.engine.search(query, self.depth))
        except Exception as error:
            raise ShelflabError(f"The engine {self.name} failed on {query!r}: {error!r}") from error
        ids = [result.id if isinstance(result, Listing) else str(result) for result in found]
        if unknown := [name for name in ids if name not in self.listings]:
            raise ShelflabError(
                f"The engine {self.name} returned {unknown[0][:80]!r} for {query!r}, which is no id in the catalogue. "
                f"Return listings, or ids like {next(iter(self.listings))!r}, and export every product that it finds."
            )
        return [self.listings[name] for name in dict.fromkeys(ids)]
