"""Stand-ins for the models and the data, with which the experiments can be rehearsed at no cost."""

import random
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, get_args

from shelflab.data import public
from shelflab.data.splits import SHARES, Splits, draw
from shelflab.data.types import FIELDS, Dataset, Listing, Slate
from shelflab.models import prompts
from shelflab.models.chat import Chat
from shelflab.models.endpoint import Endpoint
from shelflab.optagent import BM25
from shelflab.optagent.shoppers import Verdict
from shelflab.profiles import Settings

CHARACTERS_A_TOKEN = 4
IMAGE_TOKENS = 500
LISTING_CHARACTERS = 1250  # ESCI's mean, assumed of every real catalogue
QUERIES = {"sample": 100, "esci": 557}
TEST_QUERIES = {"sample": 60, "esci": 100, "etsy": 1000}
SENTENCE = "." * 160  # a reason or an instruction
WORDS = ("black", "cotton", "gift", "handmade", "kids", "large", "leather", "light", "set", "small", "steel", "wood")


@dataclass(frozen=True)
class Call:
    role: str
    model: str  # its name in the settings
    kind: str  # the name of the reply's type
    tokens_in: float
    tokens_out: float


def _edits(data: Mapping[str, Any], reply: Any, chance: random.Random) -> list[dict[str, object]]:
    """A new text for up to two fields, so that every edit must be ranked."""
    (edit,) = get_args(reply.model_fields["edits"].annotation)
    kinds = sorted(get_args(edit) or [edit], key=str)
    edits = []
    for kind in chance.sample(kinds, min(2, len(kinds))):
        (_, labels), (name, _) = kind.model_fields.items()
        old = data.get(name, "")
        text = f"{old if isinstance(old, str) else ' '.join(old)} {chance.random():.4f}"
        behavior = chance.choice(get_args(labels.annotation))
        edits.append({"behavior": behavior, name: text[-200 if name == "title" else 0 :]})
    return edits


def _value(name: str, data: Mapping[str, Any], chance: random.Random) -> object:
    """A typical value for one field of a reply."""
    match name:
        case "ranking":
            return chance.sample(range(1, len(data["products"]) + 1), len(data["products"]))
        case "instruction":
            return f"{chance.random()}{SENTENCE}"
        case "fields":
            return [chance.choice(FIELDS)]
        case "conflicts":
            return []
        case "closest":
            return data["existing"][0]
        case "prompt":
            return f"{chance.random()}{SENTENCE * 8}"
        case "verdict":
            return chance.choice(["same", "different"])
        case "label":
            return chance.choice([-1, 0, 1])
        case "numbers":
            return [1]
        case "text":
            return " ".join([data["query"], *chance.sample(WORDS, 2)])
    return SENTENCE


@dataclass
class StandIn(Chat):
    """Answers at once, and notes each request that the cache would not have held."""

    role: str
    name: str
    endpoint: Endpoint
    calls: dict[int, Call] = field(default_factory=dict)

    def ask(self, task: str, data: Mapping[str, Any], reply: Any, **options: Any) -> Any:
        text = prompts.fenced(data)
        request = f"{self.name} {task} {text} {options.get('temperature', 0)} {options.get('sample', 0)}"
        chance = random.Random(request)
        values = {
            n: _edits(data, reply, chance) if n == "edits" else _value(n, data, chance) for n in reply.model_fields
        }
        answer = reply(**values)
        tokens_in = len(task + prompts.RULE + text + prompts.FORM + SENTENCE) / CHARACTERS_A_TOKEN
        tokens_in += IMAGE_TOKENS * (self.endpoint.images and "image" in options)
        tokens_out = len(answer.model_dump_json()) / CHARACTERS_A_TOKEN
        self.calls.setdefault(hash(request), Call(self.role, self.name, reply.__name__, tokens_in, tokens_out))
        return answer

    def odds(self, question: str, data: Mapping[str, object]) -> float:
        return self.ask(question, data, Verdict).label


def _padded(listing: Listing) -> Listing:
    half = "." * ((LISTING_CHARACTERS - len(listing.text)) // 2)
    return replace(listing, features=(*listing.features, half), description=listing.description + half)


def dataset(name: str, settings: Settings) -> Dataset:
    """The bundled sample, with the queries that find something, and listings as long as the real ones."""
    data = public.sample()
    listings = list(data.listings.values())
    if name != "sample" or settings.catalogue:
        listings = [_padded(listing) for listing in listings]
    engine = BM25(listings)
    queries = [query for query in data.queries if query.segment != "need" and engine.search(query.text, 1)]
    return Dataset({listing.id: listing for listing in listings}, queries)


def episodes(settings: Settings, shrunk: float) -> Splits:
    """Slates with as many episodes to a query as the real ones have. E-GEO has one, as is assumed of other files."""
    listings = list(dataset(settings.globe_data, settings).listings.values())
    known = None if settings.queries else QUERIES.get(settings.globe_data)
    sizes = {
        "train": settings.batches * settings.batch_size,
        "dev": settings.dev_episodes,
        "test": settings.test_episodes,
    }

    def pool(side: str) -> list[Slate]:
        slates = []
        for n in range(max(1, round(known * SHARES[side] / shrunk)) if known else sizes[side]):
            candidates = tuple(random.Random(f"{side}{n}").sample(listings, 10))
            category = list(public.CATEGORIES)[n % len(public.CATEGORIES)]
            slates += [Slate(f"{side} query {n}", candidates, p, category, n) for p in range(10 if known else 1)]
        return slates

    return Splits(pool("train"), *(draw(pool(side), sizes[side], 0, balanced=True) for side in ("dev", "test")))
