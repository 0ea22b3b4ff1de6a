"""The nouns that both papers share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from textwrap import shorten
from typing import Literal, get_args

Field = Literal["title", "features", "description"]
FIELDS: tuple[Field, ...] = get_args(Field)


@dataclass(frozen=True)
class Listing:
    """A product's page. An editor may change its title, features and description, and nothing else."""

    id: str
    title: str
    features: Sequence[str] = ()
    description: str = ""
    price: float | None = None
    brand: str = ""
    category: str = ""
    rating: float | None = None
    rating_count: int | None = None
    reviews: Sequence[str] = ()
    shipping: str = ""
    sponsored: bool = False
    image: str = ""

    def __post_init__(self) -> None:
        for name in ("features", "reviews"):  # tuples keep a listing hashable
            lines = getattr(self, name)
            object.__setattr__(self, name, tuple(lines.splitlines() if isinstance(lines, str) else lines))

    @property
    def text(self) -> str:
        """The three fields as a ranker reads them, top to bottom."""
        return "\n".join(filter(None, [self.title, *self.features, self.description]))

    def opening(self, characters: int | None) -> Listing:
        """With its features and description cut, at a word, to this many characters in all."""
        if characters is None:
            return self
        kept, room = [], characters
        for text in (*self.features, self.description):
            kept.append(text if len(text) <= room else shorten(text, room, placeholder="…") if room > 40 else "")
            room -= len(text)
        return replace(self, features=list(filter(None, kept[:-1])), description=kept[-1])

    def fields(self) -> dict[Field, str | Sequence[str]]:
        return {name: getattr(self, name) for name in FIELDS}


@dataclass(frozen=True)
class Query:
    """What a shopper typed, and the listing that it is meant for, if it names one."""

    text: str
    segment: str = ""
    listing_id: str | None = None
    language: str = ""


@dataclass(frozen=True)
class Dataset:
    """A catalogue, its queries, and any human labels, as `labels[query text][listing id] = gain` in [0, 1].

    `matches` gives the ids of exact matches for queries whose other results have no labels.
    """

    listings: Mapping[str, Listing]
    queries: Sequence[Query]
    labels: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    matches: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def exact(self, query: str) -> list[Listing]:
        """The listings that are known to be just what a query asks for."""
        labelled = [name for name, gain in self.labels.get(query, {}).items() if gain == 1]
        names = dict.fromkeys([*labelled, *self.matches.get(query, ())])
        return [self.listings[name] for name in names if name in self.listings]


@dataclass(frozen=True)
class Slate:
    """A query, its candidates, and the position of the target that an editor may rewrite."""

    query: str
    candidates: tuple[Listing, ...]
    position: int
    category: str = ""
    group: int = 0  # slates of similar queries share a group, which is split and resampled as one

    @property
    def target(self) -> Listing:
        return self.candidates[self.position]

    def showing(self, rewrite: Listing) -> tuple[Listing, ...]:
        """The same candidates in the same order, with `rewrite` in the target's place."""
        return (*self.candidates[: self.position], rewrite, *self.candidates[self.position + 1 :])
