"""Rankers: a chat model that orders the whole list, and a small model that scores each listing alone."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from shelflab.models import ledger
from shelflab.models.chat import Chat
from shelflab.models.local import SCORERS
from shelflab.types import Listing

RANK = """You are the ranking stage of a shopping assistant. Order the products by how well each meets the
shopper's request, as you would when recommending them. Weigh every stated need and constraint, including
what the shopper does not want. Judge only by what each listing says; the order in which they are shown
means nothing. Give every product's id exactly once, best first."""


class Ranking(BaseModel):
    ranking: list[int]


@dataclass(frozen=True)
class ChatRanker:
    """Listwise. Repeated and invented ids are dropped, and a left-out rival counts as last."""

    chat: Chat
    sample: int = 0

    def rank(self, query: str, listings: Sequence[Listing]) -> list[int]:
        products = [{"id": n + 1, **listing.fields()} for n, listing in enumerate(listings)]
        ids = range(1, len(listings) + 1)
        given = self.chat.ask(
            RANK,
            {"request": query, "products": products},
            Ranking,
            sample=self.sample,
            check=lambda reply: any(n in ids for n in reply.ranking),
        ).ranking
        if sorted(given) != list(ids):
            ledger.note(self.chat.role, self.chat.endpoint.model, repaired=1)
        return [n - 1 for n in dict.fromkeys(given) if n in ids]


@dataclass(frozen=True)
class LocalRanker:
    """Scores each listing alone with a pretrained model. A tie goes to the earlier candidate."""

    model: str = "cross-encoder"

    def rank(self, query: str, listings: Sequence[Listing]) -> list[int]:
        scores = [SCORERS[self.model]("ranker", query, listing.text) for listing in listings]
        return sorted(range(len(listings)), key=lambda n: -scores[n])
