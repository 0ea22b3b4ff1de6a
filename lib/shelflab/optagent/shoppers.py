"""Simulated shoppers: a chat model and flan-t5; and the judges that score with one number."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Literal

import numpy as np
from pydantic import BaseModel
from scipy.special import softmax

from shelflab.models import local
from shelflab.models.chat import Chat
from shelflab.models.pretrained import FLAN
from shelflab.optagent.roles import Judgment, Shopper
from shelflab.types import Listing

LABELS = (1, 0, -1)
REVIEWS = 4

JUDGE = """\
You are a customer of an online shop. You typed `query` into its search box, and are now on the page of
`product`, one of the results. Decide how well it meets what you were looking for.

First work out what someone who types this query wants, reading through misspellings, other languages and the
names of brands, shows or characters. Note each requirement: the kind of product, who it is for, brand, size,
colour, material, price, delivery, and anything ruled out by a word such as "without". Then check the product
against them, using only what its page and picture show. Repeating the query's words proves nothing.

 1  fully relevant: the right kind of product, and it meets every stated requirement.
 0  partly relevant: it could serve instead, but misses a requirement or leaves an important one unclear.
-1  irrelevant: another kind of product, a mere accessory to the one you want, or it has what you ruled out.

Give your `reason` in one or two sentences that name what matches and what does not, and then the `label`."""

BUY = """\
You are a customer of an online shop. You searched for `query` and have looked at each of the `products`;
your own label (1 fully relevant, 0 partly, -1 irrelevant) and note are beside each.

Decide what you would really buy with your own money. Weigh how well each fits your need, then its price,
rating and delivery. Most customers buy one item, a few only if the need calls for several, and leave with
nothing when nothing is right. Give your `reason` in a sentence, then the `numbers` of the products that you
buy, or an empty list."""

FITS = "A shopper searched a shop for `query`. Is `product` what the shopper is looking for?"
SOFTENING = 4  # divides the log odds


class Verdict(BaseModel):
    reason: str
    label: Literal[-1, 0, 1]


class Basket(BaseModel):
    reason: str
    numbers: list[int]


def _shown(listing: Listing, *names: str) -> dict[str, object]:
    """The named fields, less those that the data lacks."""
    return {name: value for name in names if (value := getattr(listing, name)) not in (None, "", ())}


@dataclass(frozen=True)
class ChatShopper:
    chat: Chat

    def judge(self, query: str, listing: Listing, temperature: float, seed: str) -> Judgment:
        page = replace(listing.opening(self.chat.endpoint.excerpt), reviews=listing.reviews[:REVIEWS])
        names = ("title", "features", "description", "price", "rating", "rating_count", "reviews", "shipping")
        data = {"query": query, "product": _shown(page, *names)}
        verdict = self.chat.ask(JUDGE, data, Verdict, temperature=temperature, sample=seed, image=listing.image)
        return Judgment(listing, verdict.label, verdict.reason)

    def buy(self, query: str, page: Sequence[Judgment], temperature: float, seed: str) -> list[Listing]:
        if not page:
            return []
        products = [
            {"number": n, "label": seen.label, "note": seen.reason}
            | _shown(seen.listing, "title", "price", "rating", "shipping")
            for n, seen in enumerate(page, start=1)
        ]
        basket = self.chat.ask(
            BUY,
            {"query": query, "products": products},
            Basket,
            temperature=temperature,
            sample=seed,
            check=lambda reply: all(1 <= n <= len(page) for n in reply.numbers),
        )
        return [page[n - 1].listing for n in dict.fromkeys(basket.numbers)]


def glance(listing: Listing) -> str:
    """As much of a page as flan-t5 reads: its opening, then the start of the shipping terms and reviews."""
    price = [] if listing.price is None else [f"${listing.price:.2f}"]
    rating = [] if listing.rating is None else [f"Rated {listing.rating:g}"]
    opening = ". ".join([listing.title, *price, *rating, *listing.features, listing.description])
    service = ". ".join(filter(None, [listing.shipping, *listing.reviews[:REVIEWS]]))
    return opening[:260] + (f". {service[:80]}" if service else "")


@dataclass(frozen=True)
class LocalShopper:
    """One forward pass of flan-t5 gives the labels' probabilities, which each temperature then samples."""

    model: str = FLAN

    def chances(self, query: str, listing: Listing, temperature: float) -> Sequence[float]:
        logits = np.array(local.fit("shopper", query, glance(listing), self.model))
        return softmax(logits / max(temperature, 1e-6)).tolist()

    def judge(self, query: str, listing: Listing, temperature: float, seed: str) -> Judgment:
        chances = self.chances(query, listing, temperature)
        (label,) = Random(f"{query}/{listing.id}/{seed}").choices(LABELS, chances)
        return self._judgment(query, listing, label)

    def _judgment(self, query: str, listing: Listing, label: float) -> Judgment:
        yes, unclear, no = np.clip(self.chances(query, listing, 1), 1e-9, 1)
        reason = f"{yes:.0%} that it fits, {unclear:.0%} unclear, {no:.0%} that it does not"
        return Judgment(listing, label, reason, float(np.log(yes / no)))

    def buy(self, query: str, page: Sequence[Judgment], temperature: float, seed: str) -> list[Listing]:
        """The best fully relevant item, if there is one."""
        liked = [seen.listing for seen in page if seen.label > 0.5]
        return sorted(liked, key=lambda listing: -self.chances(query, listing, 1)[0])[:1]


class ExpectedShopper(LocalShopper):
    """Gives the mean of the labels that sampling would give."""

    def judge(self, query: str, listing: Listing, temperature: float, seed: str) -> Judgment:
        return self._judgment(query, listing, float(np.dot(self.chances(query, listing, temperature), LABELS)))


class CrossEncoderShopper(ExpectedShopper):
    """Its label is the cross-encoder's probability of relevance, stretched to [-1, 1], at any temperature."""

    def chances(self, query: str, listing: Listing, temperature: float) -> Sequence[float]:
        return softmax([local.cross_encode("held_out_judge", query, listing.text), -np.inf, 0]).tolist()


class YesNoJudge(ExpectedShopper):
    """The embedded model's log odds that a title is what the query asks for, as a label, at any temperature.

    It seldom says yes outright, so a plain probability would flatten the differences between most products.
    """

    def __init__(self, chat: Chat) -> None:
        self.chat = chat

    def chances(self, query: str, listing: Listing, temperature: float) -> Sequence[float]:
        odds = self.chat.odds(FITS, {"query": query, "product": listing.title[:300]})
        return softmax([odds / SOFTENING, -np.inf, 0]).tolist()


@dataclass(frozen=True)
class WithoutReviews:
    """Any shopper, with ratings and reviews hidden from it."""

    shopper: Shopper

    def judge(self, query: str, listing: Listing, temperature: float, seed: str) -> Judgment:
        bare = replace(listing, rating=None, rating_count=None, reviews=())
        return self.shopper.judge(query, bare, temperature, seed)

    def buy(self, query: str, page: Sequence[Judgment], temperature: float, seed: str) -> Sequence[Listing]:
        return self.shopper.buy(query, page, temperature, seed)
